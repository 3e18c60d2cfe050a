package sdk

import (
	"cmp"
	"context"
	"io"
	"log/slog"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/log"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	otelconv "go.opentelemetry.io/otel/semconv/v1.43.0"
)

// jsonLines writes each log record as one flat JSON object on a line, as slog does.
// The SDK's own console exporter nests every value three levels deep.
type jsonLines struct{ handler slog.Handler }

func newJSONLines(w io.Writer) jsonLines { return jsonLines{slog.NewJSONHandler(w, nil)} }

func (e jsonLines) Export(ctx context.Context, records []sdklog.Record) error {
	for i := range records {
		if err := e.handler.Handle(ctx, flatten(&records[i])); err != nil {
			return err
		}
	}
	return nil
}

func (jsonLines) ForceFlush(context.Context) error { return nil }
func (jsonLines) Shutdown(context.Context) error   { return nil }

func flatten(record *sdklog.Record) slog.Record {
	// slog's levels are OpenTelemetry's severities, counted from INFO.
	level := slog.Level(cmp.Or(record.Severity(), log.SeverityInfo) - log.SeverityInfo)
	line := slog.NewRecord(cmp.Or(record.Timestamp(), record.ObservedTimestamp()).UTC(), level, record.Body().String(), 0)
	if name := record.EventName(); name != "" {
		line.AddAttrs(slog.String("event", name))
	}
	if service, ok := record.Resource().Set().Value(otelconv.ServiceNameKey); ok {
		line.AddAttrs(slog.String(string(otelconv.ServiceNameKey), service.AsString()))
	}
	if record.TraceID().IsValid() {
		line.AddAttrs(slog.String("trace_id", record.TraceID().String()), slog.String("span_id", record.SpanID().String()))
	}
	record.WalkAttributes(func(kv attribute.KeyValue) bool {
		line.AddAttrs(slog.Any(string(kv.Key), kv.Value.AsInterface()))
		return true
	})
	return line
}
