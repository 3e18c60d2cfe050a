package wire

import (
	"bytes"
	"encoding/binary"
)

// skipper finds the end of one JSON string, object or array in a stream. It
// counts brackets instead of stacking them, so it needs no memory for depth and
// does not check that the value is well formed.
type skipper struct {
	depth    int
	inString bool
	escaped  bool // the next byte follows a backslash
}

// A mask has the high bit set in each byte of a word that it selects.
const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// longString is the number of words after which IndexByte repays its start-up.
const longString = 4

// equal returns the mask of the bytes of a word that are c. The word comes in two
// parts: its bytes without their high bits, and the mask of its ASCII bytes.
func equal(low, ascii uint64, c byte) uint64 {
	// Adding 0x7f sets the high bit of every byte but zero.
	return ascii &^ ((low ^ lowBits*uint64(c)) + lowBits*0x7f)
}

// count returns the number of bytes in mask.
func count(mask uint64) int { return int((mask >> 7) * lowBits >> 56) }

// skip consumes p up to and including the value's last byte. It returns the
// number of bytes consumed and whether the value has ended.
func (s *skipper) skip(p []byte) (n int, done bool) {
	for n < len(p) {
		n += s.skipWords(p[n:])
		for stop := min(n+8, len(p)); n < stop; n++ {
			if s.step(p[n]) {
				return n + 1, true
			}
		}
	}
	return n, false
}

// step consumes one byte and reports whether it ends the value.
func (s *skipper) step(c byte) bool {
	escaped := s.escaped
	s.escaped = c == '\\' && !escaped
	switch {
	case c == '"' && !escaped:
		s.inString = !s.inString
	case s.inString:
		return false
	case c == '{' || c == '[':
		s.depth++
	case c == '}' || c == ']':
		s.depth--
	}
	return s.depth == 0 && !s.inString
}

// skipWords does the work of step eight bytes at a time. It stops before any
// word in which the value might end, and returns the number of bytes consumed.
func (s *skipper) skipWords(p []byte) (n int) {
	var inString, escaped uint64 // masks: every byte, and the first byte
	if s.inString {
		inString = highBits
	}
	if s.escaped {
		escaped = 0x80
	}
	depth, plainWords := s.depth, 0
	for len(p)-n >= 8 {
		word := binary.LittleEndian.Uint64(p[n:])
		low, ascii := word&^highBits, highBits&^word
		quotes, slashes := equal(low, ascii&^escaped, '"'), equal(low, ascii&^escaped, '\\')
		if quotes|slashes|^inString&highBits == 0 {
			n, escaped = n+8, 0
			if plainWords++; plainWords > longString {
				n += plainRun(p[n:])
			}
			continue
		}
		plainWords = 0
		var escapesNextWord uint64
		for slashes != 0 {
			slash := slashes & -slashes
			quotes &^= slash << 8
			slashes &^= slash | slash<<8
			escapesNextWord = slash >> 63 << 7
		}
		// The product sums the quotes up to each byte: an odd sum flips the state.
		quoted := ((quotes>>7)*lowBits<<7 ^ inString) & highBits
		folded := low | lowBits*0x20 // makes [ a { and ] a }
		closes := count(equal(folded, ascii&^quoted, '}'))
		if closes >= depth && quoted != highBits {
			break
		}
		depth += count(equal(folded, ascii&^quoted, '{')) - closes
		inString = (quoted >> 63) * highBits
		escaped = escapesNextWord
		n += 8
	}
	s.depth, s.inString, s.escaped = depth, inString != 0, escaped != 0
	return n
}

// plainRun returns how many bytes of p, which starts inside a string and outside
// an escape, can be passed without changing any state.
func plainRun(p []byte) int {
	n := bytes.IndexByte(p, '"')
	if n < 0 {
		n = len(p)
	}
	// Backslashes at the end decide what the next byte means. Take them in
	// pairs, each of which is a whole escape, and leave an odd one.
	start := n
	for start > 0 && p[start-1] == '\\' {
		start--
	}
	return n - (n-start)%2
}
