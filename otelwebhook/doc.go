// Package otelwebhook is OpenTelemetry middleware for Kubernetes admission and
// conversion webhooks.
//
// A webhook answers HTTP 200 whether it allows, denies or breaks. The middleware
// reads the AdmissionReview as it goes by and reports both what the handler said
// and what the API server concludes from it, as attributes of otelhttp's server
// span, as metrics, and as an event for each call but a plain allow. Package
// [github.com/otelwebhook/admission/semconv] has the names.
//
// Use [NewHandler] or [NewMiddleware] with net/http, and [WrapServer] with
// controller-runtime. [WithRegistry] adds what only the cluster knows, and
// [ObserveTLS] or [TLSOption] the serving certificate. This package uses only the
// OpenTelemetry API; the module github.com/otelwebhook/admission/exporters sets up an SDK.
// Without one, [WithLogger] still writes the events.
//
// # Transparency
//
// The handler reads the same bytes, and the caller gets the same status and body, as
// without the middleware. A panic is counted and then goes on. Traffic that is
// neither kind of call gets otelhttp's telemetry only.
//
// # Privacy
//
// Nothing from inside an object is recorded but metadata.generateName. A patch's
// values and audit annotations never are. Messages, people's user names and a
// patch's paths are left out unless an option asks for them.
//
// # Limits
//
// A request of up to 8 MiB is kept if its hook may patch, and of a conversion the
// objects' metadata, within one budget for the process. Any other is observed in
// constant memory. An answer that would be costly to judge has the outcome
// "unknown". Metrics keep within the SDK's default cardinality limit by leaving out
// detail, never calls.
package otelwebhook

import "github.com/otelwebhook/admission/otelwebhook/internal/record"

// ScopeName is the instrumentation scope of the admission metrics and events.
// The span and the http.server metrics have otelhttp's scope.
const ScopeName = record.ScopeName

// Version is the version of this instrumentation.
const Version = record.Version
