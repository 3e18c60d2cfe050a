package exporters_test

import (
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"

	"github.com/otelwebhook/admission/exporters"
	"github.com/otelwebhook/admission/internal/telemetrytest"
)

func TestPrometheusAndOTLPTogether(t *testing.T) {
	e, url := prometheusEnv(t)
	backend := newBackend(t, false)
	e["METRICS_EXPORTER"], e["EXPORTER_OTLP_ENDPOINT"] = " OTLP, prometheus,", backend.url
	flush := setup(t, e)
	emit()
	wantContains(t, scrape(t, url, "application/openmetrics-text"), "a_count_total 1", `trace_id="`+traceID+`"`)
	flush()
	wantContains(t, backend.received("metrics"), "a.count")
}

func serveRegistry(t *testing.T) (*prometheus.Registry, string) {
	registry := prometheus.NewRegistry()
	server := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	t.Cleanup(server.Close)
	return registry, server.URL
}

func TestSecondSetupOnOneRegistry(t *testing.T) {
	registry, url := serveRegistry(t)
	stopFirst := setup(t, nil, exporters.WithPrometheusRegisterer(registry))
	logged := telemetrytest.Logged(t)
	count(t.Context(), "first")
	setup(t, nil, exporters.WithPrometheusRegisterer(registry))
	wantContains(t, scrape(t, url, "")+logged(), "first_total 1", "stays with an earlier Setup")

	stopFirst()
	setup(t, nil, exporters.WithPrometheusRegisterer(registry))
	count(t.Context(), "first")
	count(t.Context(), "first")
	wantContains(t, scrape(t, url, ""), "first_total 2")
}

func TestOtherScopesKeepTheirLabels(t *testing.T) {
	registry, url := serveRegistry(t)
	setup(t, nil, exporters.WithPrometheusRegisterer(registry))
	for _, scope := range []string{"a", "b"} {
		counter, _ := otel.Meter(scope).Int64Counter("jobs")
		counter.Add(t.Context(), 1)
	}
	wantContains(t, scrape(t, url, ""), `jobs_total{otel_scope_name="a"`, `jobs_total{otel_scope_name="b"`)
}
