package otelwebhook

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/otelwebhook/admission/otelwebhook/internal/verdict"
	"github.com/otelwebhook/admission/otelwebhook/internal/wire"
)

// call is one request on its way through the middleware. It is concluded once,
// by whichever comes first: the handler's return or the watchdog.
type call struct {
	handler *handler
	target  http.ResponseWriter // the caller's, unwrapped
	outer   *http.Request       // the caller's, unchanged
	path    string
	start   time.Time
	budget  time.Duration // zero if the caller states none

	body   wire.Body
	writer wire.Writer
	tally  tally
	guard  guardedSpan

	// Set by serve before the handler runs.
	request *http.Request // the handler's
	ctx     context.Context
	span    trace.Span

	settled atomic.Bool // reads have nothing more to tell about the call's name

	mu sync.Mutex
	policy
	watchdog
	declared  *webhook
	pattern   string
	active    *webhook // whose active_requests counts this call
	returned  bool
	concluded bool
	admission bool // concluded, and not as other traffic
	panicText string
}

func newCall(h *handler, w http.ResponseWriter, r *http.Request) *call {
	return &call{
		handler:  h,
		target:   w,
		outer:    r,
		path:     r.URL.Path,
		start:    time.Now(),
		budget:   budgetOf(r.URL.RawQuery),
		policy:   h.policy,
		declared: h.declared(r),
	}
}

// serve runs the handler between the tees. r is the call's own copy.
func (c *call) serve(r *http.Request) {
	c.request, c.ctx, c.pattern = r, r.Context(), r.Pattern
	c.span = trace.SpanFromContext(c.ctx)
	w := c.writer.Wrap(c.target, r, &c.body)
	if r.Body != nil && r.Body != http.NoBody {
		c.body.Init(r.Body, r.ContentLength, c.mayLookAhead())
		r.Body = (*callBody)(c)
		c.mu.Lock()
		c.activate()
		c.startWatchdog()
		c.mu.Unlock()
	}

	ending := verdict.Panicked // or runtime.Goexit, which aborts the answer too
	defer func() {
		// The panic is touched only if its value is wanted.
		if ending == verdict.Panicked && c.wantsMessages() {
			if value := recover(); value != nil {
				defer panic(value)
				c.finish(ending, fmt.Sprint(value))
				return
			}
		}
		c.finish(ending, "")
	}()
	c.handler.next.ServeHTTP(w, r)
	ending = verdict.Answered
}

// mayLookAhead leaves out requests that the API server never sends and that
// an early read would disturb: streams, and those that wait for 100 Continue.
func (c *call) mayLookAhead() bool {
	r := c.request
	return r.Method == http.MethodPost && len(r.Header["Expect"]) == 0 && (r.ContentLength >= 0 || c.budget > 0)
}

func (c *call) wantsMessages() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.messages
}

// callBody is the body that the handler gets.
type callBody call

func (b *callBody) Read(p []byte) (int, error) {
	c := (*call)(b)
	n, err := c.body.Read(p)
	if !c.settled.Load() {
		// The handler's goroutine is the one place where it is safe to see what
		// a mux behind other middleware has matched.
		c.mu.Lock()
		defer c.mu.Unlock()
		c.pattern = cmp.Or(c.request.Pattern, c.pattern)
		c.activate()
		_, known := c.body.Review()
		c.settled.Store(known)
	}
	return n, err
}

func (b *callBody) Close() error { return b.body.Close() }

// adopt applies the options of a handler that is wrapped inside this call's.
func (c *call) adopt(inner *handler, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.webhookType = cmp.Or(inner.webhookType, c.webhookType)
	c.messages = c.messages || inner.messages
	c.userNames = c.userNames || inner.userNames
	c.pattern = cmp.Or(inner.pattern(r), c.pattern)
	if hook := inner.declared(r); hook != nil {
		c.declared = c.handler.metrics.webhooks.byName(hook.name)
	}
	c.activate()
}

// webhook returns the webhook that the call is counted under. It needs c.mu.
func (c *call) webhook() *webhook {
	switch route := routeOf(c.pattern); {
	case c.declared != nil:
		return c.declared
	case route != "":
		return c.handler.metrics.webhooks.byName(route)
	default:
		return c.handler.metrics.webhooks.byPath(c.path)
	}
}

// activate shows an admission call in active_requests, under its best name so far.
// Until the body tells, a POST with a timeout is taken for one. It needs c.mu.
func (c *call) activate() {
	review, known := c.body.Review()
	likely := !known && c.budget > 0 && c.outer.Method == http.MethodPost
	if c.returned || !review.IsAdmission() && !likely {
		c.deactivate()
		return
	}
	if hook := c.webhook(); hook != c.active {
		c.deactivate()
		hook.active.Add(1)
		c.active = hook
	}
}

func (c *call) deactivate() {
	if c.active != nil {
		c.active.active.Add(-1)
		c.active = nil
	}
}

// finish runs on the handler's goroutine when the handler has returned or panicked.
func (c *call) finish(ending verdict.Ending, panicText string) {
	if ending == verdict.Answered {
		c.writer.Commit(http.StatusOK)
	} else {
		c.body.Identify()
		defer c.body.BreakOff(c.target) // last, since it cancels the context
	}
	end := time.Now()
	// Middleware further out, and net/http, look for these on their own request.
	if pattern := c.request.Pattern; pattern != c.outer.Pattern {
		c.outer.Pattern = pattern
	}
	if form := c.request.MultipartForm; form != c.outer.MultipartForm {
		c.outer.MultipartForm = form
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.returned, c.panicText = true, panicText
	c.pattern = cmp.Or(c.request.Pattern, c.pattern)
	c.stopWatchdog()
	c.deactivate()
	if !c.concluded {
		c.conclude(c.endingAt(end, ending), end)
	}
	// An otelhttp further out would copy the panic's value into its span, and
	// blank the status description over a 5xx. It cannot once the span has ended.
	if borrowed := c.guard.Span == nil; borrowed && c.admission {
		if status := c.writer.Sent().Status; ending == verdict.Panicked || status >= http.StatusInternalServerError {
			c.endSpanEarly(status)
		}
	}
	c.body.Release()
	c.writer.Release()
}

// conclude judges the call and records the verdict. It needs c.mu.
func (c *call) conclude(ending verdict.Ending, end time.Time) {
	c.concluded = true
	request, waited := c.body.Request()
	answer, sent := c.writer.Answer(), c.writer.Sent()
	switch gaveUp := ending == verdict.TimedOut || ending == verdict.CallerLeft; {
	case !sent.Delivered.IsZero() && (c.budget == 0 || sent.Delivered.Sub(c.start) < c.budget):
		ending, end = verdict.Answered, sent.Delivered
	case gaveUp && sent.Late:
		// A reply to the cancellation is not the handler's decision, and whether
		// it beats the watchdog is chance.
		answer = wire.Answer{}
	}
	d := decision{
		Verdict: verdict.Judge(verdict.Call{
			Request: request, Answer: answer, Ending: ending, Validating: c.webhookType == Validating,
		}),
	}
	if d.Outcome == verdict.NotAdmission {
		return
	}
	c.admission = true
	d.request, d.webhook, d.policy = request, c.webhook(), c.policy
	d.duration, d.budget, d.waited = end.Sub(c.start), c.budget, waited
	d.panicText = c.panicText
	c.handler.metrics.record(c.ctx, &d)
	d.describe(c.ctx, c.span, c.handler.logger, end)
}
