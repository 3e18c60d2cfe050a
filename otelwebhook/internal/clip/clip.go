// Package clip makes strings safe to export. One invalid byte can cost an OTLP
// batch or every later Prometheus scrape, and the SDK limits no length.
package clip

import (
	"strings"
	"unicode/utf8"
)

// Limits on exported strings, in bytes.
const (
	MaxValue   = 256
	MaxMessage = 1024
)

// MaxSearched is how much of a denial's message is kept, to look for rules in.
const MaxSearched = 32 << 10

// Fits reports whether Value would return s as it is.
func Fits(s string) bool { return s == "" || len(s) <= MaxValue && utf8.ValidString(s) }

// Value returns s as valid UTF-8 of at most MaxValue bytes.
func Value(s string) string { return to(s, MaxValue) }

// Message returns s as valid UTF-8 of at most MaxMessage bytes.
func Message(s string) string { return to(s, MaxMessage) }

// Searched returns s as valid UTF-8 of at most MaxSearched bytes.
func Searched(s string) string { return to(s, MaxSearched) }

// to replaces each invalid byte with U+FFFD, as JSON decoders do, and cuts on a
// character boundary. A cut string is a copy, so it keeps no large one alive.
func to(s string, limit int) string {
	if len(s) <= limit && utf8.ValidString(s) {
		return s
	}
	var b strings.Builder
	b.Grow(min(len(s), limit))
	for _, r := range s {
		if b.Len()+utf8.RuneLen(r) > limit {
			break
		}
		b.WriteRune(r)
	}
	return b.String()
}
