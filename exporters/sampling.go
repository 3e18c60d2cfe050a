package exporters

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	otelconv "go.opentelemetry.io/otel/semconv/v1.43.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/otelwebhook/admission/internal/callkey"
	"github.com/otelwebhook/admission/semconv"
)

// readSampler does what the SDK does with these variables. The SDK does not hand
// its sampler out to be wrapped, and only logs a bad value.
func readSampler() (sdktrace.Sampler, error) {
	const variable, argVariable = "OTEL_TRACES_SAMPLER", "OTEL_TRACES_SAMPLER_ARG"
	value := strings.ToLower(getenv(variable))
	if value == "" {
		// An API server with tracing on sends an unsampled parent for nearly every
		// call, which the SDK's default would follow.
		return sdktrace.ParentBased(sdktrace.AlwaysSample(), sdktrace.WithRemoteParentNotSampled(sdktrace.AlwaysSample())), nil
	}
	var sampler sdktrace.Sampler
	root, parentBased := strings.CutPrefix(value, "parentbased_")
	switch root {
	case "always_on":
		sampler = sdktrace.AlwaysSample()
	case "always_off":
		sampler = sdktrace.NeverSample()
	case "traceidratio":
		arg := cmp.Or(getenv(argVariable), "1")
		ratio, err := strconv.ParseFloat(arg, 64)
		if valid := ratio >= 0 && ratio <= 1; err != nil || !valid {
			return nil, fmt.Errorf("%s: want a number from 0 to 1, got %q", argVariable, arg)
		}
		sampler = sdktrace.TraceIDRatioBased(ratio)
	default:
		return nil, fmt.Errorf("%s: want always_on, always_off or traceidratio, each with or without parentbased_, got %q", variable, value)
	}
	if parentBased {
		sampler = sdktrace.ParentBased(sampler)
	}
	return sampler, nil
}

// recordAdmission records, without sampling them, the server spans of admission
// calls that its Sampler drops.
type recordAdmission struct{ sdktrace.Sampler }

func (s recordAdmission) ShouldSample(p sdktrace.SamplingParameters) sdktrace.SamplingResult {
	result := s.Sampler.ShouldSample(p)
	if result.Decision == sdktrace.Drop && p.Kind == trace.SpanKindServer && mayBeAdmission(p) {
		result.Decision = sdktrace.RecordOnly
	}
	return result
}

func (s recordAdmission) Description() string {
	return "KeepDeniedAndFailed{" + s.Sampler.Description() + "}"
}

// mayBeAdmission knows a span that the middleware starts by its context, and one
// that the program's own otelhttp starts by the API server's User-Agent.
func mayBeAdmission(p sdktrace.SamplingParameters) bool {
	return slices.Contains(p.Attributes, otelconv.HTTPRequestMethodPost) &&
		(p.ParentContext.Value(callkey.Key{}) != nil ||
			slices.Contains(p.Attributes, otelconv.UserAgentOriginal("kube-apiserver-admission")))
}

// keepDeniedAndFailed marks the recorded spans of denied and failed calls as
// sampled, which is all that its SpanProcessor exports.
type keepDeniedAndFailed struct{ sdktrace.SpanProcessor }

func (p keepDeniedAndFailed) OnEnd(span sdktrace.ReadOnlySpan) {
	if !span.SpanContext().IsSampled() {
		attributes := span.Attributes()
		if !slices.Contains(attributes, semconv.OutcomeDenied) && !slices.Contains(attributes, semconv.OutcomeFailed) {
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
