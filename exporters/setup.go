package exporters

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"go.opentelemetry.io/otel"
)

// Setup installs the global tracer, meter and logger providers and the global
// propagator, as the OTEL_* environment variables and opts describe.
//
// A signal goes over OTLP if it has an endpoint, or wherever its
// OTEL_<SIGNAL>_EXPORTER list says. The provider of a signal that goes nowhere is
// left as it is. If none goes anywhere, Setup logs how to turn export on.
//
// An error names the variable at fault. Nothing is then installed or running.
//
// shutdown flushes all signals at once, and returns by the time its context ends.
// Call it after the webhook server has stopped. It is never nil.
func Setup(ctx context.Context, opts ...Option) (shutdown func(context.Context) error, err error) {
	var c config
	for _, opt := range opts {
		if opt != nil {
			opt.apply(&c)
		}
	}
	nothing := func(context.Context) error { return nil }
	env, err := readEnvironment()
	if err != nil {
		return nothing, fmt.Errorf("exporters: %w", err)
	}
	var s sdk
	if !env.disabled {
		if err := s.build(ctx, env, c); err != nil {
			return nothing, fmt.Errorf("exporters: %w", errors.Join(err, s.shutdown(context.WithoutCancel(ctx))))
		}
	}
	// The specification has propagation go on when the SDK is disabled.
	otel.SetTextMapPropagator(env.propagator)
	for _, install := range s.installs {
		install()
	}
	if len(s.installs) == 0 && !env.disabled && !env.chosen() {
		slog.InfoContext(ctx, "otelwebhook: telemetry is not exported: set OTEL_EXPORTER_OTLP_ENDPOINT, or OTEL_METRICS_EXPORTER=prometheus")
	}
	return s.shutdown, nil
}

// sdk is what one Setup has started.
type sdk struct {
	installs []func() // run only once all has been built

	mu    sync.Mutex
	stops []func(context.Context) error
}

func (s *sdk) build(ctx context.Context, env environment, c config) error {
	res, err := newResource(ctx)
	if err != nil {
		return err
	}
	if err := s.buildTraces(ctx, env, res, c.keepDeniedAndFailed); err != nil {
		return err
	}
	if err := s.buildLogs(ctx, env.logs, res); err != nil {
		return err
	}
	return s.buildMetrics(ctx, env, res, c.registerer)
}

// shutdown stops everything at once, so that one slow backend cannot use up the
// time of the other signals. A second call does nothing.
func (s *sdk) shutdown(ctx context.Context) error {
	s.mu.Lock()
	stops := s.stops
	s.stops = nil
	s.mu.Unlock()

	results := make(chan error, len(stops))
	for _, stop := range stops {
		go func() { results <- stop(ctx) }()
	}
	var errs []error
	for range stops {
		select {
		case err := <-results:
			errs = append(errs, err)
		case <-ctx.Done():
			return errors.Join(append(errs, ctx.Err())...)
		}
	}
	return errors.Join(errs...)
}

// stoppable is an exporter of any signal.
type stoppable interface{ Shutdown(context.Context) error }

// makers are the ways to export one signal.
type makers[E stoppable] struct{ grpc, http, console func() (E, error) }

// make returns the push exporters that the signal asks for.
func (m makers[E]) make(ctx context.Context, s signal) ([]E, error) {
	var wanted []func() (E, error)
	if slices.Contains(s.exporters, otlp) {
		wanted = append(wanted, m.http)
		if s.grpc {
			wanted[0] = m.grpc
		}
	}
	if slices.Contains(s.exporters, console) {
		wanted = append(wanted, m.console)
	}
	var made []E
	for _, create := range wanted {
		exporter, err := create()
		if err != nil {
			for _, e := range made {
				err = errors.Join(err, e.Shutdown(ctx))
			}
			return nil, fmt.Errorf("%s: %w", s.variable, err)
		}
		made = append(made, exporter)
	}
	return made, nil
}
