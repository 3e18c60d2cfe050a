package clip

import (
	"strings"
	"testing"
)

func TestValue(t *testing.T) {
	a := func(n int) string { return strings.Repeat("a", n) }
	for name, tt := range map[string]struct{ in, want string }{
		"short":                  {"héllo", "héllo"},
		"at the limit":           {a(256), a(256)},
		"over the limit":         {a(257), a(256)},
		"character on the limit": {a(255) + "é", a(255)},
		"invalid bytes":          {"a\xff\xfeb", "a\ufffd\ufffdb"},
		"repair passes limit":    {a(255) + "\xff", a(255)},
	} {
		if got := Value(tt.in); got != tt.want {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
		if got, want := Fits(tt.in), tt.in == tt.want; got != want {
			t.Errorf("%s: Fits = %t, want %t", name, got, want)
		}
	}
	if got := Message(strings.Repeat("€", 400)); got != strings.Repeat("€", 341) {
		t.Errorf("Message kept %d bytes, want 1023", len(got))
	}
}
