package exporters

import (
	"context"
	"os"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/stdout/stdoutmetric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
)

func (s *sdk) buildMetrics(ctx context.Context, env environment, res *resource.Resource, registerer prometheus.Registerer) error {
	var registerers []prometheus.Registerer
	// A program with a registry has a port already, unless it asks for another.
	if slices.Contains(env.metrics.exporters, promExporter) && (registerer == nil || env.prometheusAddressSet) {
		registry, stop, err := servePrometheus(ctx, env.prometheusAddress)
		if err != nil {
			return err
		}
		s.stops = append(s.stops, stop)
		registerers = append(registerers, registry)
	}
	if registerer != nil {
		registerers = append(registerers, registerer)
	}

	opts := []sdkmetric.Option{sdkmetric.WithResource(res)}
	for _, r := range registerers {
		reader, unregister, err := prometheusReader(r)
		if err != nil {
			return err
		}
		s.stops = append(s.stops, func(context.Context) error { unregister(); return nil })
		opts = append(opts, sdkmetric.WithReader(reader))
	}
	exporters, err := makers[sdkmetric.Exporter]{
		grpc:    func() (sdkmetric.Exporter, error) { return otlpmetricgrpc.New(ctx) },
		http:    func() (sdkmetric.Exporter, error) { return otlpmetrichttp.New(ctx) },
		console: func() (sdkmetric.Exporter, error) { return stdoutmetric.New(stdoutmetric.WithWriter(os.Stdout)) },
	}.make(ctx, env.metrics)
	if err != nil || len(exporters)+len(registerers) == 0 {
		return err
	}
	for _, exporter := range exporters {
		opts = append(opts, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)))
	}
	provider := sdkmetric.NewMeterProvider(opts...)
	s.stops = append(s.stops, provider.Shutdown)
	s.installs = append(s.installs, func() { otel.SetMeterProvider(provider) })
	return nil
}
