// Package record turns a decision into a span, metrics and an event. Every rule on
// what may leave the process, and every limit on labels, is here.
package record

import (
	"cmp"
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/log"
	"go.opentelemetry.io/otel/trace"

	"github.com/otelwebhook/admission/otelwebhook/internal/fact"
	"github.com/otelwebhook/admission/otelwebhook/internal/verdict"
	"github.com/otelwebhook/admission/semconv"
)

// OptIns are what the user has asked for beyond the defaults.
type OptIns uint8

// The opt-ins.
const (
	Messages OptIns = 1 << iota
	UserNames
	NamespaceLabel
	PatchPaths
)

// Decision is a concluded call: the one plain value that all telemetry is made from. It
// holds private text, which only appendDetails may let out.
type Decision struct {
	verdict.Verdict
	Hook    fact.Hook
	Request fact.Request
	OptIns  OptIns

	HTTPStatus int // zero if none was sent

	// What the handler has said beside its answer.
	Rule, FailureCause string
	PanicValue         any

	End        time.Time
	Duration   time.Duration
	Budget     time.Duration // zero if the caller states none
	ReadWait   time.Duration
	Queued     time.Duration
	QueueKnown bool
}

// Recorder records decisions. It may be used concurrently.
type Recorder struct {
	*Metrics
	Logger log.Logger
}

// Record counts a call, puts it on the span in ctx and, unless it is a plain allow,
// emits its event.
func (r Recorder) Record(ctx context.Context, span trace.Span, d *Decision) {
	l := d.labels()
	r.count(ctx, d, l)

	description := d.Advice
	if d.Outcome == verdict.Failed {
		description = cmp.Or(d.FailureCause, description)
	}
	if d.Error != verdict.NoError {
		span.SetStatus(codes.Error, description)
	}
	severity, body := d.event(description)
	emit := severity != log.SeverityUndefined && r.Logger.Enabled(ctx, log.EnabledParameters{Severity: severity, EventName: semconv.DecisionEventName})
	if !emit && !span.IsRecording() {
		return
	}
	list := listPool.Get().(*attributeList)
	defer func() {
		clear(*list)
		*list = (*list)[:0]
		listPool.Put(list)
	}()
	l.appendTo(list)
	d.appendDetails(list)
	span.SetAttributes(*list...)
	if !emit {
		return
	}
	var event log.Record
	event.SetEventName(semconv.DecisionEventName)
	event.SetTimestamp(d.End)
	event.SetSeverity(severity)
	event.SetSeverityText(severity.String())
	event.SetBody(attribute.StringValue(body))
	event.AddAttributes(*list...)
	// The context of a timeout is cancelled, and exporters refuse such a one.
	r.Logger.Emit(context.WithoutCancel(ctx), event)
}

// listPool has lists to fill. Spans and log records copy what they are given.
var listPool = sync.Pool{New: func() any { return new(attributeList) }}

// event returns the severity and body of the decision's event, if it has one.
func (d *Decision) event(description string) (log.Severity, string) {
	switch {
	case d.Error != verdict.NoError:
		return log.SeverityError, description
	case d.Outcome == verdict.Denied:
		return log.SeverityWarn, "the webhook denied the request"
	case d.Warned():
		return log.SeverityInfo, "the webhook allowed the request with a warning"
	}
	return log.SeverityUndefined, ""
}
