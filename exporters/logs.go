package exporters

import (
	"context"
	"os"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploggrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	"go.opentelemetry.io/otel/exporters/stdout/stdoutlog"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	"go.opentelemetry.io/otel/sdk/resource"
)

func (s *sdk) buildLogs(ctx context.Context, logs signal, res *resource.Resource) error {
	exporters, err := makers[sdklog.Exporter]{
		grpc:    func() (sdklog.Exporter, error) { return otlploggrpc.New(ctx) },
		http:    func() (sdklog.Exporter, error) { return otlploghttp.New(ctx) },
		console: func() (sdklog.Exporter, error) { return stdoutlog.New(stdoutlog.WithWriter(os.Stdout)) },
	}.make(ctx, logs)
	if len(exporters) == 0 {
		return err
	}
	opts := []sdklog.LoggerProviderOption{sdklog.WithResource(res)}
	for _, exporter := range exporters {
		// The console is batched too: a full pipe must not stop a call.
		opts = append(opts, sdklog.WithProcessor(sdklog.NewBatchProcessor(exporter)))
	}
	provider := sdklog.NewLoggerProvider(opts...)
	s.stops = append(s.stops, provider.Shutdown)
	s.installs = append(s.installs, func() { otel.SetLoggerProvider(provider) })
	return nil
}
