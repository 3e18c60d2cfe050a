// Package otelwebhook is OpenTelemetry middleware for Kubernetes admission
// webhooks.
//
// A webhook answers HTTP 200 whether it allows, denies or breaks. The middleware
// reads the AdmissionReview as it goes by and reports both what the handler said
// and what the API server concludes from it, as attributes of otelhttp's server
// span, as metrics, and as an event for each denied or failed call. Package
// [github.com/otelwebhook/admission/semconv] has the names.
//
// Use [NewHandler] or [NewMiddleware] with net/http, and [WrapServer] with
// controller-runtime. This package uses only the OpenTelemetry API; package
// [github.com/otelwebhook/admission/exporters] sets up an SDK.
//
// # Transparency
//
// The handler reads the same bytes, and the caller gets the same answer, as
// without the middleware. A panic is counted and then goes on. Traffic that is
// no admission call gets otelhttp's telemetry only.
//
// # Privacy
//
// Nothing from inside an object is recorded but metadata.generateName. Patches
// and audit annotations never are. Messages and people's user names are left
// out unless [WithMessages] or [WithUserNames] asks for them.
//
// # Limits
//
// A request of any size is observed in constant memory. An answer is copied up
// to 32 MiB. Metrics keep within the SDK's default cardinality limit by leaving
// out detail, never calls. A patch is not applied, so one that does not fit its
// object counts as allowed although the API server refuses it.
package otelwebhook

// ScopeName is the instrumentation scope of the admission metrics and events.
// The span and the http.server metrics have otelhttp's scope.
const ScopeName = "github.com/otelwebhook/admission/otelwebhook"

// Version is the version of this instrumentation.
const Version = "0.1.0"
