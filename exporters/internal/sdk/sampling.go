package sdk

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	otelconv "go.opentelemetry.io/otel/semconv/v1.43.0"
	"go.opentelemetry.io/otel/trace"
)

// recordCalls records, without sampling them, the server spans of
// calls that its Sampler drops.
type recordCalls struct{ sdktrace.Sampler }

func (s recordCalls) ShouldSample(p sdktrace.SamplingParameters) sdktrace.SamplingResult {
	result := s.Sampler.ShouldSample(p)
	if result.Decision == sdktrace.Drop && p.Kind == trace.SpanKindServer && mayBeCall(p) {
		result.Decision = sdktrace.RecordOnly
	}
	return result
}

func (s recordCalls) Description() string {
	return "KeepDeniedAndFailed{" + s.Sampler.Description() + "}"
}

// mayBeCall knows a span that the middleware starts by its context, and one
// that the program's own otelhttp starts by the API server's User-Agent.
func mayBeCall(p sdktrace.SamplingParameters) bool {
	return slices.Contains(p.Attributes, otelconv.HTTPRequestMethodPost) &&
		(p.ParentContext.Value(callKey{}) != nil ||
			slices.Contains(p.Attributes, otelconv.UserAgentOriginal("kube-apiserver-admission")))
}

// keepDeniedAndFailed marks the recorded spans of denied and failed calls as
// sampled, which is all that its SpanProcessor exports.
type keepDeniedAndFailed struct{ sdktrace.SpanProcessor }

func (p keepDeniedAndFailed) OnEnd(span sdktrace.ReadOnlySpan) {
	if !span.SpanContext().IsSampled() {
		if !slices.ContainsFunc(span.Attributes(), func(kv attribute.KeyValue) bool { return slices.Contains(keptOutcomes, kv) }) {
			return
		}
		span = sampledSpan{span}
	}
	p.SpanProcessor.OnEnd(span)
}

type sampledSpan struct{ sdktrace.ReadOnlySpan }

func (s sampledSpan) SpanContext() trace.SpanContext {
	sc := s.ReadOnlySpan.SpanContext()
	return sc.WithTraceFlags(sc.TraceFlags().WithSampled(true))
}
