package wire

import (
	"io"
	"net/http"
	"reflect"
	"strings"
	"time"
)

// This file makes up for two things that net/http does only for its own,
// unwrapped body and ResponseWriter.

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

// Abandon takes a last look at a body that the handler is done with. It breaks
// off a read that is still waiting for the sender, where that would hold back the
// answer: net/http needs the body's lock to see that it is too large to wait for.
func (b *Body) Abandon(w http.ResponseWriter, r *http.Request) {
	b.Identify()
	b.mu.Lock()
	b.enough = true
	stalled := b.looking
	b.mu.Unlock()
	if stalled && r.ProtoMajor == 1 && r.ContentLength >= maxDrained {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now())
	}
}
