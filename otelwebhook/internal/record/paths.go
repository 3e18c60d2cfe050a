package record

import (
	"regexp"
	"strings"
)

// minToken is the length of the shortest token: 128 bits in hex.
const minToken = 32

var token = regexp.MustCompile(`(?i)[0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// WithoutTokens returns a path or a route with "REDACTED" for each segment that holds 32
// or more hex digits in a row, or a UUID. Some frameworks authenticate their caller by one.
func WithoutTokens(path string) string {
	if !mayHoldToken(path) {
		return path
	}
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		if mayHoldToken(segment) && token.MatchString(segment) {
			segments[i] = "REDACTED"
		}
	}
	return strings.Join(segments, "/")
}

// mayHoldToken spares nearly every call the regular expression.
func mayHoldToken(text string) bool {
	run := 0
	for i := 0; i < len(text) && run < minToken; i++ {
		if c := text[i]; c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'f' || c == '-' {
			run++
		} else {
			run = 0
		}
	}
	return run == minToken
}
