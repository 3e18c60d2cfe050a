package sdk

import (
	"context"
	"errors"
	"fmt"
	"os"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/stdout/stdoutmetric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/otelwebhook/admission/exporters/internal/env"
)

// installMetrics returns an error only if the program's registry refuses the collector.
func (s *sdk) installMetrics(ctx context.Context) error {
	readers, err := s.prometheusReaders(ctx)
	console := func() (sdkmetric.Exporter, error) { return stdoutmetric.New(stdoutmetric.WithWriter(os.Stdout)) }
	for _, exporter := range pushExporters(ctx, s, s.env.Metrics, OTLP.Metrics, console) {
		readers = append(readers, sdkmetric.NewPeriodicReader(exporter, sdkmetric.WithInterval(s.env.MetricInterval), sdkmetric.WithTimeout(s.env.MetricTimeout)))
	}
	if len(readers) == 0 {
		return err
	}
	opts := []sdkmetric.Option{sdkmetric.WithResource(s.resource)}
	for _, reader := range readers {
		opts = append(opts, sdkmetric.WithReader(reader))
	}
	provider := sdkmetric.NewMeterProvider(opts...)
	s.stops = append(s.stops, provider.Shutdown)
	otel.SetMeterProvider(provider)
	return err
}

func (s *sdk) prometheusReaders(ctx context.Context) (readers []sdkmetric.Reader, err error) {
	add := func(reader sdkmetric.Reader, stop Stop, err error) error {
		if reader != nil {
			readers, s.stops = append(readers, reader), append(s.stops, stop)
		}
		return err
	}
	// A program with a registry has a port already, unless it asks for another.
	wantsPort := s.env.Metrics.Prometheus && (s.Register == nil || s.env.PrometheusPortSet)
	if wantsPort && s.Serve == nil {
		s.variables.Warn(s.env.Metrics.Variable, errors.New("this program was built without Prometheus: it needs exporters.Setup or prometheus.Setup"))
	} else if wantsPort {
		if err := add(s.Serve(ctx, s.env.PrometheusAddress)); err != nil {
			s.variables.Warn(env.PrometheusVariables, fmt.Errorf("metrics are not served: %w", err))
		}
	}
	if s.Register != nil {
		err = add(s.Register())
	}
	return readers, err
}
