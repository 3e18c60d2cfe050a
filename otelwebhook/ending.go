package otelwebhook

import (
	"context"
	"errors"
	"math"
	"net/http"
	"reflect"
	"time"

	"github.com/otelwebhook/admission/otelwebhook/internal/verdict"
)

const (
	// closeGrace is how long net/http is given, after it has cancelled a context,
	// to say that the connection or stream has closed as well.
	closeGrace = 100 * time.Millisecond
	// lastMoment is the end of the budget in which there is no time to ask that.
	lastMoment = 20 * time.Millisecond
)

// endingAt returns how an admission call has ended if the caller is gone by now,
// and otherwise the handler's own ending. It needs c.mu, and may let go of it
// for a while.
func (c *call) endingAt(now time.Time, own verdict.Ending) verdict.Ending {
	if !c.body.IsAdmission() {
		return own
	}
	left := time.Duration(math.MaxInt64)
	if c.budget > 0 {
		left = c.budget - now.Sub(c.start)
	}
	// An answer that is still in net/http's buffer is lost to a passed write deadline.
	writeDeadline := c.writer.Sent().Deadline
	unsendable := c.returned && !writeDeadline.IsZero() && now.After(writeDeadline)
	err := c.ctx.Err()
	switch {
	case left <= 0, unsendable, err != nil && left < lastMoment:
		return verdict.TimedOut
	case err == nil:
		return own
	}

	// A context also ends when the server shuts down, or at a deadline that other
	// middleware has set. The caller is then still there, and gets the answer.
	closed := closeNotify(c.target)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		if closed != nil && len(closed) == 0 {
			return own
		}
		return verdict.TimedOut // as under http.TimeoutHandler, which has answered instead
	case closed != nil && !c.signalled(closed, min(closeGrace, left/2)):
		return own
	case left <= timeoutSlack(c.budget):
		return verdict.TimedOut
	case !writeDeadline.IsZero() && writeDeadline.Sub(now) <= closeGrace: // HTTP/2 resets the stream then.
		return verdict.TimedOut
	}
	return verdict.CallerLeft
}

// timeoutSlack is how much too early a cancellation still counts as a timeout.
// The API server's clock starts before it connects and sends, and ours after.
func timeoutSlack(budget time.Duration) time.Duration { return min(budget/10, 500*time.Millisecond) }

// signalled reports whether closed has its value, waiting until patience after it
// was first asked. It polls because receiving would take the value from a
// handler that waits for it too.
func (c *call) signalled(closed <-chan bool, patience time.Duration) bool {
	if c.askedAt.IsZero() {
		c.askedAt = time.Now()
	}
	for len(closed) == 0 && time.Since(c.askedAt) < patience {
		c.mu.Unlock()
		time.Sleep(time.Millisecond)
		c.mu.Lock()
	}
	return len(closed) > 0
}

// closeNotify returns the channel that tells of the caller's leaving, or nil if
// wrappers hide it. CloseNotifier is deprecated in favour of the context, but it
// alone tells a caller that left from a server that cancels its contexts.
func closeNotify(w http.ResponseWriter) (closed <-chan bool) {
	// Some wrappers have the method and panic unless their target does too.
	defer func() { _ = recover() }()
	for w != nil {
		switch t := w.(type) {
		case http.CloseNotifier: //nolint:staticcheck // See above.
			return t.CloseNotify()
		case interface{ Unwrap() http.ResponseWriter }:
			w = t.Unwrap()
		default:
			w = embeddedWriter(w)
		}
	}
	return nil
}

// embeddedWriter sees through the usual wrapper that has no Unwrap: a struct that
// embeds its target. It returns nil for anything else.
func embeddedWriter(w http.ResponseWriter) http.ResponseWriter {
	wrapper := reflect.Indirect(reflect.ValueOf(w))
	if wrapper.Kind() != reflect.Struct {
		return nil
	}
	field := wrapper.FieldByName("ResponseWriter")
	if !field.IsValid() {
		return nil
	}
	target, _ := reflect.TypeAssert[http.ResponseWriter](field)
	return target
}
