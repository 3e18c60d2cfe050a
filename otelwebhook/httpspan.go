package otelwebhook

import (
	"context"
	"net/http"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	httpconv "go.opentelemetry.io/otel/semconv/v1.43.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/otelwebhook/admission/otelwebhook/internal/clip"
	"github.com/otelwebhook/admission/otelwebhook/internal/wire"
)

// guardedTracerProvider stands between otelhttp and the SDK, so that what
// otelhttp puts on the span keeps to this package's guarantees.
type guardedTracerProvider struct{ trace.TracerProvider }

func (p guardedTracerProvider) Tracer(name string, opts ...trace.TracerOption) trace.Tracer {
	return guardedTracer{p.TracerProvider.Tracer(name, opts...)}
}

type guardedTracer struct{ trace.Tracer }

// Start clips the strings that the caller chose. The route is part of name. The
// context gets the real span: only otelhttp holds the guarded one.
func (t guardedTracer) Start(ctx context.Context, name string, opts ...trace.SpanStartOption) (context.Context, trace.Span) {
	c := callFrom(ctx)
	if !fits(c.outer) || !clip.Fits(name) {
		config := trace.NewSpanStartConfig(opts...)
		opts = []trace.SpanStartOption{
			trace.WithSpanKind(config.SpanKind()),
			trace.WithTimestamp(config.Timestamp()),
			trace.WithAttributes(clipped(config.Attributes())...),
		}
	}
	ctx, c.guard.Span = t.Tracer.Start(ctx, clip.Value(name), opts...)
	c.guard.call = c
	return ctx, &c.guard
}

// fits reports whether all that otelhttp takes from r can be exported as it is.
// Asking this is cheaper than unpacking otelhttp's options.
func fits(r *http.Request) bool {
	for _, text := range [...]string{r.Method, r.Host, r.URL.Path, r.Proto, r.RemoteAddr, r.UserAgent(), r.Header.Get("X-Forwarded-For")} {
		if !clip.Fits(text) {
			return false
		}
	}
	return true
}

// clipped clips the strings among attributes, in place.
func clipped(attributes []attribute.KeyValue) []attribute.KeyValue {
	for i, kv := range attributes {
		if kv.Value.Type() == attribute.STRING {
			attributes[i] = kv.Key.String(clip.Value(kv.Value.AsString()))
		}
	}
	return attributes
}

type guardedSpan struct {
	trace.Span
	call *call
}

// End looks redundant but is not. otelhttp defers it, and the SDK's End, when it
// is the deferred function itself, copies a panic's value into the span.
func (s *guardedSpan) End(opts ...trace.SpanEndOption) { s.Span.End(opts...) }

// SetStatus leaves the status of an admission call to its verdict.
func (s *guardedSpan) SetStatus(code codes.Code, description string) {
	if !s.call.admission {
		s.Span.SetStatus(code, description)
	}
}

func (s *guardedSpan) SetName(name string) { s.Span.SetName(clip.Value(name)) }

// endSpanEarly ends the span before otelhttp would. status is the HTTP status if
// one was sent.
func (c *call) endSpanEarly(status int) {
	if status != 0 {
		c.span.SetAttributes(httpconv.HTTPResponseStatusCode(status))
	}
	c.span.End()
}

// tally is the ResponseWriter that otelhttp wraps. Nothing is sent through it.
type tally struct{ size int }

// report tells otelhttp, through its wrapper of t, what the handler sent.
func (t *tally) report(wrapper http.ResponseWriter, sent wire.Sent) {
	wrapper.WriteHeader(sent.Status)
	t.size = int(sent.Size)
	_, _ = wrapper.Write(nil)
}

func (*tally) Header() http.Header { return http.Header{} }
func (*tally) WriteHeader(int)     {}

// Write returns the size of the real answer, which is what otelhttp adds up.
func (t *tally) Write([]byte) (int, error) { return t.size, nil }
