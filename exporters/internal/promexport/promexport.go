// Package promexport makes the readers for Prometheus. It alone links that client.
package promexport

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/otlptranslator"
	"go.opentelemetry.io/otel"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/otelwebhook/admission/exporters/internal/sdk"
)

// WithRegisterer is the option that puts the metrics on r.
func WithRegisterer(r prometheus.Registerer) sdk.Option {
	return sdk.OptionFunc(func(c *sdk.Config) {
		if r != nil {
			c.Register = func() (sdkmetric.Reader, sdk.Stop, error) { return register(r) }
		}
	})
}

func register(r prometheus.Registerer) (sdkmetric.Reader, sdk.Stop, error) {
	err := r.Register(marker{})
	if _, taken := errors.AsType[prometheus.AlreadyRegisteredError](err); taken {
		slog.Warn("otelwebhook: the Prometheus registry stays with an earlier Setup, which has not been shut down")
		return nil, nil, nil
	}
	var reader sdkmetric.Reader
	if err == nil {
		reader, err = newReader(r)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("exporters: the Prometheus registerer: %w", err)
	}
	// The collector cannot be unregistered. It has nothing to collect once its reader is shut down.
	return reader, func(context.Context) error { r.Unregister(marker{}); return nil }, nil
}

func newReader(r prometheus.Registerer) (sdkmetric.Reader, error) {
	return otelprometheus.New(
		otelprometheus.WithRegisterer(unscoping{r}),
		// Pinned, because dashboards and alerts depend on the names.
		otelprometheus.WithTranslationStrategy(otlptranslator.UnderscoreEscapingWithSuffixes),
	)
}

// Serve returns a reader whose metrics are at /metrics on address until it is stopped.
func Serve(ctx context.Context, address string) (sdkmetric.Reader, sdk.Stop, error) {
	registry := prometheus.NewRegistry()
	reader, err := newReader(registry)
	if err != nil {
		return nil, nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, nil, err
	}
	mux := http.NewServeMux()
	// Exemplars need OpenMetrics.
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{EnableOpenMetrics: true}))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
	served := make(chan struct{})
	go func() {
		defer close(served)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			otel.Handle(fmt.Errorf("exporters: serving Prometheus metrics: %w", err))
		}
	}()
	// A scrape in flight is not waited for: the provider is shutting down too.
	return reader, func(context.Context) error {
		err := server.Close()
		<-served
		return err
	}, nil
}
