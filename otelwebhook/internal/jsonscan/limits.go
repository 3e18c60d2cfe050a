package jsonscan

import (
	"iter"
	"unicode/utf8"
)

// Kubernetes' decoders take whatever memory their input asks for, such as 2 kB for an
// empty container. Nothing past these limits reaches them.
const (
	// MaxDecoded bounds the text.
	MaxDecoded = 4 << 20
	// MaxElements and maxMembers bound what all of its arrays and all of its objects hold.
	MaxElements = 5_000
	maxMembers  = 20_000
)

// Affordable reports whether JSON, which need not be valid, may be given to a decoder.
func Affordable(text []byte) bool {
	// A decoder replaces each invalid byte with three.
	if len(text) > MaxDecoded || len(text) > MaxDecoded/4 && !utf8.Valid(text) {
		return false
	}
	values, members := 0, 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = closingQuote(text, i+1)
		case ':':
			members++
		case ',', '[', '{':
			values++
		}
	}
	return members <= maxMembers && values-members <= MaxElements
}

// Scalars yields each number in text and the inside of each string, and whether it is
// a string. They are slices of text.
func Scalars(text []byte) iter.Seq2[[]byte, bool] {
	return func(yield func([]byte, bool) bool) {
		for i, more := 0, true; more && i < len(text); i++ {
			switch c := text[i]; {
			case c == '"':
				start := i + 1
				i = closingQuote(text, start)
				more = yield(text[start:i], true)
			case c == '-' || c >= '0' && c <= '9':
				cursor := Cursor{data: text, at: i}
				more = yield(cursor.number(), false)
				i = cursor.at - 1
			}
		}
	}
}

// closingQuote returns the index of the quote that ends the string in which i lies, or len(text).
func closingQuote(text []byte, i int) int {
	for i = nextSpecial(text, i); i < len(text) && text[i] != '"'; i = nextSpecial(text, min(i+1, len(text))) {
		if text[i] == '\\' {
			i++
		}
	}
	return i
}
