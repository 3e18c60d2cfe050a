package wire

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

var scannerPool = sync.Pool{New: func() any { return new(scanner) }}

// epoch lets a read be timed by the monotonic clock alone, at half the cost of time.Now.
var epoch = time.Now()

// Body is a request body that scans what is read through it. Its methods may be
// called concurrently, and also after Release. The zero Body is no review.
type Body struct {
	source io.ReadCloser
	length int64

	mu       sync.Mutex
	scanner  *scanner // nil after Release
	reading  int      // the handler's reads that are under way
	drained  bool     // the source has returned an error, or EOF
	closed   bool
	consumed int64 // bytes that the handler has read
	waited   time.Duration
	lookAhead
}

// Init makes b a tee of source, whose ContentLength is length. Unless mayLookAhead,
// it reads only what the handler does. A Body must not be copied afterwards.
func (b *Body) Init(source io.ReadCloser, length int64, mayLookAhead bool) {
	b.source, b.length = source, length
	b.scanner = scannerPool.Get().(*scanner)
	b.changed.L = &b.mu
	b.enough = !mayLookAhead
}

// Read returns the bytes and errors that the source would have.
func (b *Body) Read(p []byte) (int, error) {
	start := time.Since(epoch)
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.looking && len(b.ahead) == 0 && !b.closed {
		b.changed.Wait()
	}
	if b.closed && b.looking {
		return 0, http.ErrBodyReadAfterClose
	}
	if !b.closed && (len(b.ahead) > 0 || b.aheadErr != nil) {
		b.waited += time.Since(epoch) - start
		return b.replay(p)
	}
	n, err := b.readUnlocked(p)
	b.waited += time.Since(epoch) - start
	b.consumed += int64(n)
	b.scan(p[:n], err)
	return n, err
}

func (b *Body) readUnlocked(p []byte) (int, error) {
	b.reading++
	b.mu.Unlock()
	defer func() {
		b.mu.Lock()
		b.reading--
	}()
	return b.source.Read(p)
}

func (b *Body) scan(p []byte, err error) {
	b.drained = b.drained || err != nil
	if b.scanner == nil {
		return
	}
	b.scanner.feed(p)
	if errors.Is(err, io.EOF) {
		b.scanner.end()
	}
}

// Close takes a last look at the body and closes the source. Later reads go to the
// source, and get its error for that.
func (b *Body) Close() error {
	b.Identify()
	b.mu.Lock()
	b.closed = true
	b.changed.Broadcast()
	stalled := b.looking
	b.mu.Unlock()
	if stalled {
		// On HTTP/1.1 this waits for the look-ahead's read, and so for the sender.
		go func() { _ = b.source.Close() }()
		return nil
	}
	return b.source.Close()
}

// Review says what the body is, judging by what has been seen of it. known is
// false while more of the body might make it an AdmissionReview.
func (b *Body) Review() (review Review, known bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.scanner == nil {
		return NotReview, true
	}
	review = b.scanner.review()
	return review, review != NotReview || b.scanner.done()
}

// IsAdmission reports whether the body has shown itself to be an AdmissionReview.
func (b *Body) IsAdmission() bool {
	review, _ := b.Review()
	return review.IsAdmission()
}

// Request returns what has been seen of the envelope, and the time that the
// handler spent waiting for the body.
func (b *Body) Request() (request Request, waited time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.scanner == nil {
		return Request{}, b.waited
	}
	request = b.scanner.request()
	// How far a look-ahead gets depends on packet sizes, which must not decide
	// the series that a call is counted in.
	if b.consumed < b.scanner.dryRunEnd {
		request.DryRun = Absent
	}
	return request, b.waited
}

// Release ends the scanning and gives the borrowed memory back.
func (b *Body) Release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.scanner != nil {
		b.scanner.reset()
		scannerPool.Put(b.scanner)
	}
	b.scanner, b.enough = nil, true
}
