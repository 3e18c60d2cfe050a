package jsonscan

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Cursor walks JSON that is whole in memory. Each method skips leading space and
// reports whether what follows is valid JSON of the kind that it wants. After a
// false from any but Word, the Cursor is of no further use.
type Cursor struct {
	data    []byte
	at      int
	tooDeep bool
}

// maxNesting bounds the recursion.
const maxNesting = 200

// NewCursor returns a Cursor at the start of text.
func NewCursor(text []byte) Cursor { return Cursor{data: text} }

// TooDeep reports whether c has given up on text that may be valid.
func (c *Cursor) TooDeep() bool { return c.tooDeep }

// Rest returns what has not been consumed, from the next value on.
func (c *Cursor) Rest() []byte {
	c.Peek()
	return c.data[c.at:]
}

// Consumed returns how many bytes lie behind c.
func (c *Cursor) Consumed() int { return c.at }

// Peek returns the next byte that is not space, or zero at the end.
func (c *Cursor) Peek() byte {
	for ; c.at < len(c.data); c.at++ {
		if b := c.data[c.at]; b > ' ' || b != ' ' && b != '\n' && b != '\r' && b != '\t' {
			return b
		}
	}
	return 0
}

// AtEnd reports whether only space is left.
func (c *Cursor) AtEnd() bool { return c.Peek() == 0 && c.at == len(c.data) }

func (c *Cursor) take(b byte) bool {
	if c.Peek() != b {
		return false
	}
	c.at++
	return true
}

// Word consumes w, if that comes next.
func (c *Cursor) Word(w string) bool {
	c.Peek()
	if rest := c.data[c.at:]; len(rest) < len(w) || string(rest[:len(w)]) != w {
		return false
	}
	c.at += len(w)
	return true
}

// Object calls member, which must consume the value, with each key as written.
func (c *Cursor) Object(member func(key []byte) bool) bool {
	return c.list('{', '}', func() bool {
		key, _, ok := c.rawString()
		return ok && c.take(':') && member(key)
	})
}

// Array calls element, which must consume it, for each element.
func (c *Cursor) Array(element func() bool) bool { return c.list('[', ']', element) }

func (c *Cursor) list(opening, closing byte, element func() bool) bool {
	if !c.take(opening) {
		return false
	}
	if c.take(closing) {
		return true
	}
	for element() {
		if !c.take(',') {
			return c.take(closing)
		}
	}
	return false
}

// Value consumes any value, and returns it as it is written, or nil if it is not valid.
func (c *Cursor) Value() []byte {
	c.Peek()
	start := c.at
	if !c.skipValue(0) {
		return nil
	}
	return c.data[start:c.at]
}

// UncheckedValue is Value for text that is known to be valid. It is several times as fast.
func (c *Cursor) UncheckedValue() []byte {
	if first := c.Peek(); first != '"' && first != '{' && first != '[' {
		return c.Value()
	}
	rest := c.data[c.at:]
	size := ValueSize(rest)
	if size == 0 {
		return nil
	}
	c.at += size
	return rest[:size]
}

func (c *Cursor) skipValue(depth int) bool {
	if depth > maxNesting {
		c.tooDeep = true
		return false
	}
	switch c.Peek() {
	case '"':
		return c.SkipString()
	case '{':
		return c.Object(func([]byte) bool { return c.skipValue(depth + 1) })
	case '[':
		return c.Array(func() bool { return c.skipValue(depth + 1) })
	}
	return c.Word("true") || c.Word("false") || c.Word("null") || json.Valid(c.number())
}

// number consumes the bytes that a number is made of, in any order.
func (c *Cursor) number() []byte {
	c.Peek()
	start := c.at
	for c.at < len(c.data) && strings.IndexByte("0123456789+-.eE", c.data[c.at]) >= 0 {
		c.at++
	}
	return c.data[start:c.at]
}

// Int32 consumes a whole number that fits.
func (c *Cursor) Int32(into *int32) bool {
	raw := c.number()
	n, err := strconv.ParseInt(string(raw), 10, 32)
	*into = int32(n)
	return err == nil && json.Valid(raw)
}

// SkipString consumes a string.
func (c *Cursor) SkipString() bool {
	_, _, ok := c.rawString()
	return ok
}

// Exactly consumes a string that is written as want.
func (c *Cursor) Exactly(want string) bool {
	raw, _, ok := c.rawString()
	return ok && string(raw) == want
}

// Plain consumes a string that has no escapes.
func (c *Cursor) Plain(into *[]byte) bool {
	raw, escaped, ok := c.rawString()
	*into = raw
	return ok && !escaped
}

// Clipped consumes a string, and keeps as much of it as clip would: up to limit bytes.
func (c *Cursor) Clipped(into *[]byte, limit int) bool {
	raw, escaped, ok := c.rawString()
	if len(raw) > limit || escaped || !utf8.Valid(raw) {
		raw = appendUnquoted(make([]byte, 0, limit), raw)
	}
	*into = raw
	return ok
}

// Text is Clipped for a string.
func (c *Cursor) Text(into *string, limit int) bool {
	var raw []byte
	ok := c.Clipped(&raw, limit)
	*into = string(raw)
	return ok
}

// rawString consumes a string and returns what stands between its quotes.
func (c *Cursor) rawString() (raw []byte, escaped, ok bool) {
	if !c.take('"') {
		return nil, false, false
	}
	data := c.data
	for i := c.at; ; {
		i = nextSpecial(data, i)
		if i == len(data) || data[i] < ' ' {
			return nil, false, false
		}
		if data[i] == '"' {
			raw, c.at = data[c.at:i], i+1
			return raw, escaped, true
		}
		size := escapeSize(data[i:])
		if size == 0 {
			return nil, false, false
		}
		i, escaped = i+size, true
	}
}

// nextSpecial returns the index of the first quote, backslash or control
// character from i on, or len(data).
func nextSpecial(data []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; len(data)-i >= 8; i += 8 {
		// Subtracting sets a byte's high bit if it was below the subtrahend. A
		// borrow can mark later bytes wrongly, but never an earlier one.
		w := binary.LittleEndian.Uint64(data[i:])
		quotes, slashes := w^(ones*'"'), w^(ones*'\\')
		if found := ((quotes - ones) | (slashes - ones) | (w - ones*' ')) &^ w & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(data) && data[i] != '"' && data[i] != '\\' && data[i] >= ' ' {
		i++
	}
	return i
}

// escapeSize returns the length of the escape that p starts with, or zero if it
// is not a valid one.
func escapeSize(p []byte) int {
	if len(p) < 2 {
		return 0
	}
	switch p[1] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return 2
	case 'u':
		var unit [2]byte
		if len(p) >= 6 {
			if _, err := hex.Decode(unit[:], p[2:6]); err == nil {
				return 6
			}
		}
	}
	return 0
}
