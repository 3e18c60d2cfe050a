package sdk

import "go.opentelemetry.io/otel/attribute"

// What this module knows of the middleware. It is restated here so that neither
// module requires the other, and the tests in test/exporters hold the two together.

// MiddlewareScope is its instrumentation scope.
const MiddlewareScope = "github.com/otelwebhook/admission/otelwebhook"

var keptOutcomes = []attribute.KeyValue{
	attribute.String("admission.outcome", "denied"),
	attribute.String("admission.outcome", "failed"),
	attribute.String("conversion.outcome", "failed"),
}

// callKey is in the context of a call that the middleware observes. An unnamed
// struct type with exported fields is the same type in every package.
type callKey = struct{ OtelwebhookCall struct{} }
