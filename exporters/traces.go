package exporters

import (
	"context"
	"os"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

func (s *sdk) buildTraces(ctx context.Context, env environment, res *resource.Resource, keep bool) error {
	exporters, err := makers[sdktrace.SpanExporter]{
		grpc:    func() (sdktrace.SpanExporter, error) { return otlptracegrpc.New(ctx) },
		http:    func() (sdktrace.SpanExporter, error) { return otlptracehttp.New(ctx) },
		console: func() (sdktrace.SpanExporter, error) { return stdouttrace.New(stdouttrace.WithWriter(os.Stdout)) },
	}.make(ctx, env.traces)
	if len(exporters) == 0 {
		return err
	}
	sampler := env.sampler
	if keep {
		sampler = recordAdmission{sampler}
	}
	opts := []sdktrace.TracerProviderOption{sdktrace.WithResource(res), sdktrace.WithSampler(sampler)}
	for _, exporter := range exporters {
		processor := sdktrace.NewBatchSpanProcessor(exporter)
		if keep {
			processor = keepDeniedAndFailed{processor}
		}
		opts = append(opts, sdktrace.WithSpanProcessor(processor))
	}
	provider := sdktrace.NewTracerProvider(opts...)
	s.stops = append(s.stops, provider.Shutdown)
	s.installs = append(s.installs, func() { otel.SetTracerProvider(provider) })
	return nil
}
