package jsonscan

import (
	"bytes"
	"strings"

	"github.com/otelwebhook/admission/otelwebhook/internal/clip"
	"github.com/otelwebhook/admission/otelwebhook/internal/fact"
)

// state is what the scanner expects next.
type state uint8

const (
	wantReview state = iota
	wantKeyOrEnd
	wantKey
	readingKey
	wantColon
	wantValue
	readingString
	readingLiteral
	skippingValue
	inList
	inSplitObject
	wantCommaOrEnd
	finished // the review has ended
	broken   // the body is not a JSON object
)

// Scanner is fed a review in pieces of any size and keeps its envelope.
// It is written here because JSON libraries pull their input or buffer a whole
// value, while a tee is pushed bytes and must pass megabytes in constant memory.
// It parses only the few objects that hold the envelope and skips the rest.
// The zero value is ready to use.
type Scanner struct {
	envelope

	state   state
	open    [maxDepth]place // the objects that the scanner is in
	depth   int
	place   place // of the value that is expected or being read
	skipper skipper
	lists   lists

	// The start of the current key, string or literal. It is long enough to fill
	// a field however the text is escaped, with a surrogate pair to spare.
	token    [(clip.MaxValue + 2) * maxEscape]byte
	tokenLen int
	unquoted [clip.MaxValue]byte

	offset int64 // bytes fed
	// orderedLength is the length of a body that the API server wrote, and else zero.
	orderedLength int64
}

const byteOrderMark = "\xef\xbb\xbf"

// Reset makes s ready for another body. The text arrays need no clearing.
func (s *Scanner) Reset() {
	clear(s.length[:])
	s.dropRequest()
	s.lists = lists{}
	s.state, s.depth, s.offset, s.orderedLength = wantReview, 0, 0, 0
}

// Done reports whether the review has ended, or the body has shown that it is none.
func (s *Scanner) Done() bool { return s.state >= finished }

// ExpectAPIServer says that the body has length bytes, and its fields in the API
// server's order. That lets the Scanner jump over the objects.
func (s *Scanner) ExpectAPIServer(length int64) { s.orderedLength = length }

// Fed returns how many bytes have been scanned.
func (s *Scanner) Fed() int64 { return s.offset }

// Identified reports whether the envelope has told all that names a call.
func (s *Scanner) Identified() bool { return s.identified() }

// Complete reports whether the body was a JSON object, and has been scanned to its end.
func (s *Scanner) Complete() bool { return s.state == finished }

// ObjectRange returns the offsets of request.object in the body. end is zero until it
// is known, and may lie past the object.
func (s *Scanner) ObjectRange() (start, end int64) { return s.objectStart, s.objectEnd }

// Feed scans the next piece of the body.
func (s *Scanner) Feed(p []byte) {
	uncopied := p
	for len(p) > 0 && !s.Done() {
		n := 1
		switch s.state {
		case inList:
			s.copyAnswerText(uncopied[:len(uncopied)-len(p)])
			n = s.readList(p)
			uncopied = p[n:]
		case inSplitObject:
			n = s.readSplitObject(p)
			uncopied = p[n:]
		case readingKey, readingString:
			n = s.readString(p)
		case skippingValue:
			n = s.skipValue(p)
		case readingLiteral:
			n = s.readLiteral(p)
		case wantKey, wantKeyOrEnd:
			n = s.readPlainMembers(p)
			if n == 0 {
				s.readPunctuation(p[0])
				n = 1
			}
		default:
			s.readPunctuation(p[0])
		}
		p = p[n:]
		s.offset += int64(n)
	}
	s.copyAnswerText(uncopied)
}

func (s *Scanner) skipValue(p []byte) int {
	if n := s.jumpToEnd(p); n > 0 {
		return n
	}
	n, ended := s.skipper.skip(p)
	if ended {
		s.state = wantCommaOrEnd
	}
	return n
}

// End tells the scanner that the body is complete.
func (s *Scanner) End() {
	if s.state != finished {
		s.state = broken
	}
}

// Review says what the body is, as far as it has been seen.
func (s *Scanner) Review() fact.Review {
	if s.state == broken {
		return fact.NotReview
	}
	if s.offset == 0 {
		return fact.Unread
	}
	return s.review()
}

// Request returns what has been seen of the envelope.
func (s *Scanner) Request() fact.Request {
	if review := s.Review(); !review.IsCall() {
		return fact.Request{Review: review}
	}
	return s.request()
}

func (s *Scanner) readPunctuation(c byte) {
	switch {
	case c == ' ' || c == '\n' || c == '\r' || c == '\t':
	case s.state == wantValue:
		s.startValue(c)
	case c == '"' && (s.state == wantKey || s.state == wantKeyOrEnd):
		s.startString(readingKey)
	case c == ':' && s.state == wantColon:
		s.state = wantValue
	case c == ',' && s.state == wantCommaOrEnd:
		s.state = wantKey
	case c == '}' && (s.state == wantCommaOrEnd || s.state == wantKeyOrEnd):
		s.state = wantCommaOrEnd
		s.depth--
		if s.depth == 0 {
			s.state = finished
		} else if s.open[s.depth] == inObject {
			s.objectEnd = s.offset + 1
		}
	case c == '{' && s.state == wantReview:
		s.enter(inReview)
	case s.state == wantReview && s.offset < int64(len(byteOrderMark)) && c == byteOrderMark[s.offset]:
	default:
		s.state = broken
	}
}

func (s *Scanner) enter(object place) {
	s.open[s.depth] = object
	s.depth++
	s.state = wantKeyOrEnd
	s.hasRequest = s.hasRequest || object == inRequest
	if object == inObject {
		s.objectStart, s.objectEnd = s.offset, 0
	}
}

func (s *Scanner) startValue(c byte) {
	switch {
	case c == '{' && s.place.isObject():
		s.enter(s.place)
	case c == '[' && s.copiesList(s.place):
		s.startList()
	case c == '{' || c == '[':
		s.state, s.skipper = skippingValue, skipper{depth: 1}
	case c == '"':
		s.startString(readingString)
	case strings.IndexByte("tfn-0123456789", c) >= 0:
		s.state, s.token[0], s.tokenLen = readingLiteral, c, 1
	default:
		s.state = broken
	}
}

func (s *Scanner) startString(as state) {
	s.state, s.skipper, s.tokenLen = as, skipper{inString: true}, 0
}

func (s *Scanner) keep(p []byte) { s.tokenLen += copy(s.token[s.tokenLen:], p) }

func (s *Scanner) readString(p []byte) int {
	var text []byte
	if s.tokenLen == 0 {
		text = plainString(p)
	}
	n := len(text) + len(`"`)
	if text == nil {
		var ended bool
		n, ended = s.skipper.skip(p)
		if !ended {
			s.keep(p)
			return n
		}
		s.keep(p[:n-1])
		text = appendUnquoted(s.unquoted[:0], s.token[:s.tokenLen])
	}
	if s.state == readingString {
		if s.place.isString() {
			s.set(s.place, text)
		}
		s.state = wantCommaOrEnd
		return n
	}
	s.place, s.state = s.open[s.depth-1].member(text), wantColon
	return n
}

func (s *Scanner) readLiteral(p []byte) int {
	n := bytes.IndexAny(p, ",} \n\r\t")
	if n < 0 {
		s.keep(p)
		return len(p)
	}
	s.keep(p[:n])
	s.state = wantCommaOrEnd
	literal := s.token[:s.tokenLen]
	isNull := string(literal) == "null"
	switch {
	case s.place == inRequest && isNull:
		s.dropRequest()
	case s.place == atDryRun && isNull:
		s.dryRun = fact.Absent
	case s.place == atDryRun && (string(literal) == "true" || string(literal) == "false"):
		s.dryRun = fact.FlagOf(literal[0] == 't')
	}
	return n
}
