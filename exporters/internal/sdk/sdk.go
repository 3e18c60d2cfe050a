// Package sdk installs the providers. It links the console's exporters, and is given the others.
package sdk

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/otelwebhook/admission/exporters/internal/env"
)

// shutdownTimeout applies to a shutdown whose context has no deadline. It leaves a
// pod most of its usual 30 s of grace.
const shutdownTimeout = 8 * time.Second

// Stop flushes and ends something.
type Stop = func(context.Context) error

// OTLP makes the exporters for that protocol.
type OTLP interface {
	Spans(context.Context, *env.OTLP) (sdktrace.SpanExporter, error)
	Metrics(context.Context, *env.OTLP) (sdkmetric.Exporter, error)
	Events(context.Context, *env.OTLP) (sdklog.Exporter, error)
}

// Config is what a program links, and what it asks for. What it does not link is nil.
type Config struct {
	OTLP OTLP
	// Serve returns a reader that Prometheus scrapes at an address, and Register one on the program's registry.
	Serve    func(ctx context.Context, address string) (sdkmetric.Reader, Stop, error)
	Register func() (sdkmetric.Reader, Stop, error)

	KeepDeniedAndFailed, LocalDefaults bool
}

// Option changes a Config.
type Option interface{ apply(*Config) }

// OptionFunc is an Option.
type OptionFunc func(*Config)

func (f OptionFunc) apply(c *Config) { f(c) }

// WithKeepDeniedAndFailed is the option of that name.
func WithKeepDeniedAndFailed() Option {
	return OptionFunc(func(c *Config) { c.KeepDeniedAndFailed = true })
}

// Setup is that of the public packages.
func Setup[O Option](ctx context.Context, c Config, opts []O) (shutdown Stop, err error) {
	for _, opt := range opts {
		if Option(opt) != nil {
			opt.apply(&c)
		}
	}
	s := &sdk{Config: c, variables: env.New()}
	// The specification has propagation go on when the SDK is disabled.
	otel.SetTextMapPropagator(s.variables.Propagator())
	if s.variables.Disabled() {
		return s.shutdown, nil
	}
	s.env = s.variables.Read()
	if s.LocalDefaults {
		s.env.Metrics.Prometheus = s.env.Metrics.Prometheus || !s.env.Metrics.Chosen
		s.env.Logs.Console = s.env.Logs.Console || !s.env.Logs.Chosen
	} else if chosen := s.env.Traces.Chosen || s.env.Metrics.Chosen || s.env.Logs.Chosen; !chosen && s.Register == nil {
		slog.InfoContext(ctx, "otelwebhook: telemetry is not exported: set "+strings.Join(s.waysToExport(), ", or "))
	}
	s.resource = newResource(ctx)
	s.installTraces(ctx)
	s.installLogs(ctx)
	return s.shutdown, s.installMetrics(ctx)
}

func (c *Config) waysToExport() (ways []string) {
	if c.OTLP != nil {
		ways = append(ways, "OTEL_EXPORTER_OTLP_ENDPOINT")
	}
	if c.Serve != nil {
		ways = append(ways, "OTEL_METRICS_EXPORTER=prometheus")
	}
	return ways
}

// sdk is what one Setup has started.
type sdk struct {
	Config
	variables *env.Variables
	env       env.Environment
	resource  *resource.Resource
	backlogs  []*backlog

	mu    sync.Mutex
	stops []Stop
}

// shutdown stops everything at once, so that one slow backend cannot use up the
// time of the other signals. A second call does nothing.
func (s *sdk) shutdown(ctx context.Context) error {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, shutdownTimeout)
		defer cancel()
	}
	s.mu.Lock()
	stops := s.stops
	s.stops = nil
	s.mu.Unlock()

	results := make(chan error, len(stops))
	for _, stop := range stops {
		go func() { results <- stop(ctx) }()
	}
	var errs []error
	for len(errs) < len(stops) && ctx.Err() == nil {
		select {
		case err := <-results:
			errs = append(errs, err)
		case <-ctx.Done():
		}
	}
	if len(errs) < len(stops) {
		errs = append(errs, ctx.Err())
	}
	for _, b := range s.backlogs {
		b.close()
	}
	return errors.Join(errs...)
}

// pushExporters returns those that a signal asks for and that can be made.
func pushExporters[E any](ctx context.Context, s *sdk, signal env.Signal, otlp func(OTLP, context.Context, *env.OTLP) (E, error), console func() (E, error)) (made []E) {
	add := func(exporter E, err error) {
		if err != nil {
			s.variables.Warn(signal.Variable, err)
			return
		}
		made = append(made, exporter)
	}
	if signal.OTLP != nil && s.OTLP == nil {
		s.variables.Warn("OTEL_EXPORTER_OTLP_ENDPOINT", errors.New("this program was built without OTLP: it needs exporters.Setup or otlp.Setup"))
	} else if signal.OTLP != nil {
		add(otlp(s.OTLP, ctx, signal.OTLP))
	}
	if signal.Console {
		add(console())
	}
	return made
}
