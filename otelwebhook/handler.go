package otelwebhook

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/log"

	"github.com/otelwebhook/admission/internal/callkey"
)

// NewHandler wraps next, which may be one hook or a whole mux, and reports each
// admission call to it once.
//
// Inside an otelhttp handler it enriches that handler's span. Inside another
// handler of this package it adds no second count: its name, type and opt-ins
// apply to the call, which goes to the outer handler's providers.
//
// If next panics, the call is counted and the panic goes on with its value.
func NewHandler(next http.Handler, opts ...Option) http.Handler {
	return newHandler(next, newConfig(opts))
}

// NewMiddleware returns a function that wraps handlers as [NewHandler] does.
func NewMiddleware(opts ...Option) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler { return NewHandler(next, opts...) }
}

type handler struct {
	policy
	next    http.Handler
	traced  http.Handler // otelhttp around serveTraced
	metrics *metrics
	logger  log.Logger
	named   *webhook // nil unless WithName
	byPath  map[string]*webhook
}

func newHandler(next http.Handler, c config) *handler {
	if next == nil {
		otel.Handle(errors.New("otelwebhook: the handler to wrap is nil, so every request gets 404"))
		next = http.NotFoundHandler()
	}
	h := &handler{
		policy:  c.policy,
		next:    next,
		metrics: metricsOf(c.meterProvider),
		logger:  c.loggerProvider.Logger(ScopeName, log.WithInstrumentationVersion(Version)),
		byPath:  make(map[string]*webhook, len(c.namesByPath)),
	}
	if c.name != "" {
		h.named = h.metrics.declare(c.name)
	}
	for path, name := range c.namesByPath {
		h.byPath[path] = h.metrics.declare(name)
	}
	h.traced = otelhttp.NewHandler(http.HandlerFunc(serveTraced), "",
		otelhttp.WithTracerProvider(guardedTracerProvider{TracerProvider: c.tracerProvider}),
		otelhttp.WithMeterProvider(guardedMeterProvider{MeterProvider: c.meterProvider, series: h.metrics.httpSeries}),
		otelhttp.WithPropagators(c.propagators),
	)
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if outer := callFrom(r.Context()); outer != nil {
		outer.adopt(h, r)
		h.next.ServeHTTP(w, r)
		return
	}
	c := newCall(h, w, r)
	// The caller's request stays as it is: net/http frames the answer by the
	// type of its Body.
	inner := r.WithContext(context.WithValue(r.Context(), callkey.Key{}, c))
	inner.Pattern = h.pattern(r)
	if _, insideOtelhttp := otelhttp.LabelerFromContext(r.Context()); insideOtelhttp {
		c.serve(inner)
		return
	}
	h.traced.ServeHTTP(&c.tally, inner)
}

// serveTraced runs inside otelhttp. The handler does not write through tally,
// otelhttp's writer, which would lose flush errors and miss ReadFrom. otelhttp
// is told the status and the size afterwards.
func serveTraced(tally http.ResponseWriter, r *http.Request) {
	c := callFrom(r.Context())
	c.serve(r)
	c.tally.report(tally, c.writer.Sent())
}

func callFrom(ctx context.Context) *call {
	c, _ := ctx.Value(callkey.Key{}).(*call)
	return c
}

// declared returns the webhook that the options name for r, if any.
func (h *handler) declared(r *http.Request) *webhook {
	if hook, ok := h.byPath[r.URL.Path]; ok {
		return hook
	}
	return h.named
}

// pattern asks a wrapped ServeMux ahead of time, because a call that hangs has to
// be named while the mux still has the request.
func (h *handler) pattern(r *http.Request) string {
	if mux, ok := h.next.(*http.ServeMux); ok {
		_, pattern := mux.Handler(r)
		return pattern
	}
	return r.Pattern
}

// routeOf strips the method and host from a ServeMux pattern.
func routeOf(pattern string) string {
	if i := strings.IndexByte(pattern, '/'); i >= 0 {
		return pattern[i:]
	}
	return ""
}
