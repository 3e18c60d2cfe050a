package otelwebhook

import (
	"cmp"
	"context"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/log"
	"go.opentelemetry.io/otel/trace"

	"github.com/otelwebhook/admission/otelwebhook/internal/clip"
	"github.com/otelwebhook/admission/otelwebhook/internal/verdict"
	"github.com/otelwebhook/admission/otelwebhook/internal/wire"
	"github.com/otelwebhook/admission/semconv"
)

// decision is a concluded call: the one value that spans, metrics and events are
// made from. It holds private text, which only attributes may let out.
type decision struct {
	verdict.Verdict
	policy
	webhook   *webhook
	request   wire.Request
	duration  time.Duration
	budget    time.Duration
	waited    time.Duration
	panicText string
}

const (
	// maxWarnings bounds admission.warnings. admission.warning_count is exact.
	maxWarnings = 32
	// usualAttributes is room for the attributes of most calls.
	usualAttributes = 16
)

// describe puts the decision on the span and, if the call was denied or failed,
// into an event.
func (d *decision) describe(ctx context.Context, span trace.Span, logger log.Logger, at time.Time) {
	severity := log.SeverityWarn
	if d.Error != verdict.NoError {
		severity = log.SeverityError
		span.SetStatus(codes.Error, d.Advice)
	}
	emit := (d.Outcome == verdict.Denied || d.Outcome == verdict.Failed) &&
		logger.Enabled(ctx, log.EnabledParameters{Severity: severity, EventName: semconv.DecisionEventName})
	if !emit && !span.IsRecording() {
		return
	}
	attributes := d.attributes()
	span.SetAttributes(attributes...)
	if !emit {
		return
	}
	var event log.Record
	event.SetEventName(semconv.DecisionEventName)
	event.SetTimestamp(at)
	event.SetSeverity(severity)
	event.SetSeverityText(severity.String())
	event.SetBody(attribute.StringValue(cmp.Or(d.Advice, "the webhook denied the request")))
	event.AddAttributes(attributes...)
	// The context of a timeout is cancelled, and exporters refuse such a one.
	logger.Emit(context.WithoutCancel(ctx), event)
}

// attributes returns the attributes of the span and the event. Every rule on what
// may leave the process is here or in labels.
func (d *decision) attributes() []attribute.KeyValue {
	list := attributeList(d.labels().appendTo(make([]attribute.KeyValue, 0, usualAttributes)))
	r := &d.request
	list.text(semconv.RequestUIDKey, r.UID)
	list.text(semconv.ObjectAPIVersionKey, r.APIVersion)
	list.text(semconv.ObjectKindKey, r.Kind)
	list.text(semconv.ObjectNameKey, r.Name)
	list.text(semconv.ObjectNamespaceKey, r.Namespace)
	if r.Name == "" {
		list.text(semconv.ObjectGenerateNameKey, r.GenerateName)
	}
	if d.userNames || strings.HasPrefix(r.UserName, "system:") {
		list.text(semconv.UserNameKey, r.UserName)
	}
	if code, ok := d.ClientCode(); ok {
		list.count(semconv.ClientCodeKey, code)
	}
	if d.budget > 0 {
		list = append(list, semconv.TimeoutKey.Float64(d.budget.Seconds()))
	}
	list = append(list, semconv.RequestReadDurationKey.Float64(d.waited.Seconds()))
	list.count(semconv.PatchOperationCountKey, d.PatchOperations)
	list.count(semconv.WarningCountKey, len(d.Said.Warnings))
	if d.messages {
		d.addMessages(&list)
	}
	return list
}

func (d *decision) addMessages(list *attributeList) {
	var reasonText, denial string
	if reasonLabel(d.Said.Reason) == semconv.Other {
		reasonText = d.Said.Reason
	}
	if !d.Said.Allowed {
		denial = cmp.Or(d.Said.Message, reasonText)
	}
	list.text(semconv.MessageKey, clip.Message(cmp.Or(d.panicText, denial)))
	list.text(semconv.ReasonTextKey, clip.Value(reasonText))
	if n := min(len(d.Said.Warnings), maxWarnings); n > 0 {
		warnings := make([]string, n)
		for i := range warnings {
			warnings[i] = clip.Value(d.Said.Warnings[i])
		}
		*list = append(*list, semconv.WarningsKey.StringSlice(warnings))
	}
}

// attributeList leaves out empty and absent values.
type attributeList []attribute.KeyValue

func (l *attributeList) text(key attribute.Key, value string) {
	if value != "" {
		*l = append(*l, key.String(value))
	}
}

func (l *attributeList) count(key attribute.Key, value int) {
	if value != 0 {
		*l = append(*l, key.Int(value))
	}
}

func (l *attributeList) flag(key attribute.Key, value wire.Flag) {
	if value != wire.Absent {
		*l = append(*l, key.Bool(value == wire.True))
	}
}
