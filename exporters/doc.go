// Package exporters sets up the OpenTelemetry SDK for a webhook in one call.
//
// [Setup] follows the standard OTEL_* environment variables, with defaults that
// suit a process on the cluster's write path: it exports nothing until it is told
// where to, never keeps the program from starting, and never makes a call wait
// for a backend.
//
// It links both OTLP and Prometheus. The packages otlp and prometheus below it do the same
// with only one of them.
//
// This is a module of its own, because it requires the newest SDK, gRPC and
// Prometheus. A program that already sets up OpenTelemetry should not import it.
package exporters
