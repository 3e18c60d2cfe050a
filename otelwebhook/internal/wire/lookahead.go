package wire

import (
	"errors"
	"io"
	"slices"
	"sync"
	"time"
)

const (
	// lookAheadSize holds the envelope, and most requests whole.
	lookAheadSize = 16 << 10
	// maxLookAhead is used when the envelope is longer, as with a 100 kB name.
	maxLookAhead = 128 << 10
	// lookAheadWait is the longest that a stalled sender can delay an answer.
	lookAheadWait = 250 * time.Millisecond
)

// lookAhead reads on behalf of a handler that does not, so that its call is still
// known. Body.Read hands those bytes out again. It runs at most once, and not at
// all for a handler that reads promptly. Body.mu guards it.
//
// The reading is done on a goroutine because a Read cannot be interrupted: if the
// sender stalls, the handler must still get to answer.
type lookAhead struct {
	changed  sync.Cond
	ahead    []byte // read from the source, but not yet by the handler
	aheadErr error  // the error that follows ahead
	looking  bool   // the goroutine is running
	enough   bool   // it is not to start, or is to stop after its current read
}

// Identify reads ahead until the UID, operation and resource are known. Call it
// before anything that can make the body unreadable.
func (b *Body) Identify() { b.look(false) }

// Prefetch is Identify, but reads a small body to its end. On HTTP/1.1, net/http
// notices a caller leaving only after that.
func (b *Body) Prefetch() { b.look(true) }

func (b *Body) look(toEnd bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.wantsMore(toEnd) {
		return
	}
	if !b.looking {
		if b.reading > 0 {
			return
		}
		b.looking = true
		go b.readAhead(b.consumed, toEnd)
	}
	b.waitWhile(func() bool { return b.looking && b.wantsMore(toEnd) })
}

// waitWhile waits for at most lookAheadWait, and then gives up on the sender.
func (b *Body) waitWhile(busy func() bool) {
	expired := false
	timer := time.AfterFunc(lookAheadWait, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		expired, b.enough = true, true
		b.changed.Broadcast()
	})
	defer timer.Stop()
	for busy() && !expired {
		b.changed.Wait()
	}
}

func (b *Body) isLooking() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.looking
}

func (b *Body) wantsMore(toEnd bool) bool {
	s := b.scanner
	if s == nil || b.enough || b.closed || b.drained {
		return false
	}
	switch review := s.review(); {
	case s.state == broken || review == OtherReview:
		return false
	case !review.IsAdmission():
		return s.offset < lookAheadSize && !s.done()
	case !s.identified():
		return s.offset < maxLookAhead && !s.done()
	default:
		return toEnd && s.offset < lookAheadSize && b.length <= lookAheadSize
	}
}

func (b *Body) stopLooking() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.enough = true
	b.changed.Broadcast()
}

func (b *Body) readAhead(from int64, toEnd bool) {
	buffer := make([]byte, 0, lookAheadSize)
	for more := true; more; {
		if len(buffer) == cap(buffer) {
			buffer = slices.Grow(buffer, maxLookAhead-len(buffer))
		}
		n, err := readRecovering(b.source, buffer[len(buffer):cap(buffer)])
		buffer = buffer[:len(buffer)+n]

		b.mu.Lock()
		b.scan(buffer[len(buffer)-n:], err)
		more = b.wantsMore(toEnd)
		b.ahead, b.aheadErr = buffer[min(b.consumed-from, int64(len(buffer))):], err
		b.looking, b.enough = more, !more
		b.changed.Broadcast()
		b.mu.Unlock()
	}
}

// readPanic carries a panic of the source from the look-ahead's goroutine, where
// it would end the process, to the Read that would have met it.
type readPanic struct{ value any }

func (*readPanic) Error() string { return "request body panicked" }

func readRecovering(r io.Reader, p []byte) (n int, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &readPanic{value}
		}
	}()
	return r.Read(p)
}

// replay hands out what was read ahead, and with its last byte the error that came.
func (b *Body) replay(p []byte) (n int, err error) {
	n = copy(p, b.ahead)
	b.ahead = b.ahead[n:]
	b.consumed += int64(n)
	if len(b.ahead) > 0 {
		return n, nil
	}
	if panicked, ok := errors.AsType[*readPanic](b.aheadErr); ok {
		if n > 0 {
			return n, nil
		}
		panic(panicked.value)
	}
	err, b.aheadErr = b.aheadErr, nil
	return n, err
}
