package sdk

import (
	"context"
	"os"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

func (s *sdk) installTraces(ctx context.Context) {
	console := func() (sdktrace.SpanExporter, error) { return stdouttrace.New(stdouttrace.WithWriter(os.Stdout)) }
	exporters, batching := pushExporters(ctx, s, s.env.Traces, OTLP.Spans, console), s.env.Spans
	if len(exporters) == 0 {
		return
	}
	sampler := s.env.Sampler
	if s.KeepDeniedAndFailed {
		sampler = recordCalls{sampler}
	}
	opts := []sdktrace.TracerProviderOption{sdktrace.WithResource(s.resource), sdktrace.WithSampler(sampler), sdktrace.WithRawSpanLimits(s.env.SpanLimits)}
	for _, exporter := range exporters {
		b := s.newBacklog("spans", batching.Queue)
		batcher := sdktrace.NewBatchSpanProcessor(spansOut{exporter, b},
			sdktrace.WithMaxQueueSize(batching.Queue), sdktrace.WithMaxExportBatchSize(batching.Batch),
			sdktrace.WithBatchTimeout(batching.Delay), sdktrace.WithExportTimeout(batching.Timeout))
		var processor sdktrace.SpanProcessor = spansIn{batcher, b}
		if s.KeepDeniedAndFailed {
			processor = keepDeniedAndFailed{processor}
		}
		opts = append(opts, sdktrace.WithSpanProcessor(processor))
	}
	provider := sdktrace.NewTracerProvider(opts...)
	s.stops = append(s.stops, provider.Shutdown)
	otel.SetTracerProvider(provider)
}

// spansIn and spansOut keep the backlog of the batch processor between them.
type spansIn struct {
	sdktrace.SpanProcessor
	backlog *backlog
}

func (p spansIn) OnEnd(span sdktrace.ReadOnlySpan) {
	if span.SpanContext().IsSampled() && p.backlog.admit() {
		p.SpanProcessor.OnEnd(span)
	}
}

type spansOut struct {
	sdktrace.SpanExporter
	backlog *backlog
}

func (e spansOut) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	e.backlog.exported(len(spans), e.SpanExporter.ExportSpans(ctx, spans))
	return nil
}
