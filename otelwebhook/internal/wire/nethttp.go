package wire

import (
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"
)

// This file deals with what net/http expects of its own, unwrapped body and
// ResponseWriter.

var maxBytesReaderType = reflect.TypeOf(http.MaxBytesReader(nil, nil, 0))

// forwardTooLarge makes the server close the connection if the handler limited
// r.Body with http.MaxBytesReader and the limit was hit. That reader asks for
// this through an unexported method, which no wrapped ResponseWriter can have,
// so a second one is run into its limit on the real writer.
func forwardTooLarge(w http.ResponseWriter, r *http.Request, status int) {
	if status < http.StatusBadRequest || r.ProtoMajor != 1 || reflect.TypeOf(r.Body) != maxBytesReaderType {
		return
	}
	// An empty read returns the reader's standing error and does nothing else.
	_, err := r.Body.Read(nil)
	if _, hit := err.(*http.MaxBytesError); hit { //nolint:errorlint // The reader does not wrap it.
		_, _ = http.MaxBytesReader(w, io.NopCloser(strings.NewReader(".")), 0).Read(make([]byte, 1))
	}
}

// maxDrained is how much of an unread HTTP/1 body net/http waits for before it
// sends the answer. With more outstanding it answers at once and hangs up.
const maxDrained = 256 << 10

// hangUpIfStalled makes that decision for net/http while the look-ahead waits for
// the sender. net/http would need the body's lock for it, which that read holds.
func hangUpIfStalled(w http.ResponseWriter, r *http.Request, body *Body) {
	if r.ProtoMajor == 1 && r.ContentLength >= maxDrained && body.isLooking() {
		w.Header().Set("Connection", "close")
	}
}

// BreakOff ends the look-ahead, and returns a copy of what it has read and the
// handler has not. Call it before a panic or a hijack, after which net/http uses
// the connection's buffer without waiting for a read that is under way.
func (b *Body) BreakOff(w http.ResponseWriter) (unread []byte) {
	if b.source == nil {
		return nil
	}
	b.stopLooking()
	interrupted := b.isLooking() && http.NewResponseController(w).SetReadDeadline(time.Now()) == nil
	b.mu.Lock()
	defer b.mu.Unlock()
	if interrupted {
		b.waitWhile(func() bool { return b.looking })
	}
	return slices.Clone(b.ahead)
}
