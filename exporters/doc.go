// Package exporters sets up the OpenTelemetry SDK for a webhook in one call.
//
// [Setup] follows the standard OTEL_* environment variables, with defaults that
// suit a process on the cluster's write path: it exports nothing until it is told
// where to, refuses a bad value instead of ignoring it, and never makes a call
// wait for a backend. A program that already sets up OpenTelemetry does not need
// this package.
package exporters
