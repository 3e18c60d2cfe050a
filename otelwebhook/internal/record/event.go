package record

import (
	"context"
	"log/slog"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/log"
	"go.opentelemetry.io/otel/trace"

	"github.com/otelwebhook/admission/otelwebhook/internal/verdict"
	"github.com/otelwebhook/admission/semconv"
)

// event is a decision's event, but for its attributes. The zero value is none.
type event struct {
	name     string
	severity log.Severity
	body     string
}

func (d *Decision) event(description string) event {
	switch {
	case d.Conversion && d.Outcome == verdict.Failed:
		return event{semconv.ConversionFailureEventName, log.SeverityError, description}
	case d.Error != verdict.NoError:
		return event{semconv.DecisionEventName, log.SeverityError, description}
	case d.Outcome == verdict.Denied:
		return event{semconv.DecisionEventName, log.SeverityWarn, "the webhook denied the request"}
	case d.Warned():
		return event{semconv.DecisionEventName, log.SeverityInfo, "the webhook allowed the request with a warning"}
	case d.Mutated() && d.OptIns&PatchPaths != 0:
		return event{semconv.DecisionEventName, log.SeverityInfo, "the webhook patched the object"}
	}
	return event{}
}

// level returns the event's severity as slog counts it, from INFO.
func (e event) level() slog.Level { return slog.Level(e.severity - log.SeverityInfo) }

func (e event) wantedBy(ctx context.Context, logger log.Logger) bool {
	return e.name != "" && logger.Enabled(ctx, log.EnabledParameters{Severity: e.severity, EventName: e.name})
}

func (e event) wantedByProgram(ctx context.Context, logger *slog.Logger) bool {
	return e.name != "" && logger != nil && logger.Enabled(ctx, e.level())
}

func (e event) emit(ctx context.Context, logger log.Logger, d *Decision, attributes attributeList) {
	var record log.Record
	record.SetEventName(e.name)
	record.SetTimestamp(d.End)
	record.SetSeverity(e.severity)
	record.SetSeverityText(e.severity.String())
	record.SetBody(attribute.StringValue(e.body))
	record.AddAttributes(attributes...)
	logger.Emit(ctx, record)
}

// log writes the event to the program's own log, with the keys that the console exporter has.
func (e event) log(ctx context.Context, logger *slog.Logger, span trace.SpanContext, attributes attributeList) {
	line := append(make([]slog.Attr, 0, len(attributes)+3), slog.String("event", e.name))
	if span.IsValid() {
		line = append(line, slog.String("trace_id", span.TraceID().String()), slog.String("span_id", span.SpanID().String()))
	}
	for _, kv := range attributes {
		line = append(line, slog.Any(string(kv.Key), kv.Value.AsInterface()))
	}
	logger.LogAttrs(ctx, e.level(), e.body, line...)
}
