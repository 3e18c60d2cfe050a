// Package semconv names the telemetry of Kubernetes admission and conversion webhooks:
// attribute keys and values, metrics and events.
//
// The otelwebhook middleware emits exactly these names. Other instrumentation,
// SDK views and tests can use them to stay in step with it.
//
// Two groups of attributes describe a decision. [AllowedKey], [CodeKey] and
// [ReasonKey] repeat what the handler's answer says. [OutcomeKey] and
// [ErrorTypeKey] tell what the API server concludes from the call. They differ
// when an answer is thrown away: a denial with the wrong UID is allowed=false
// with outcome=failed, and the webhook's failure policy decides instead.
package semconv
