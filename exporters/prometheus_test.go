package exporters_test

import (
	"flag"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"

	"github.com/otelwebhook/admission/exporters"
	"github.com/otelwebhook/admission/otelwebhook"
)

var update = flag.Bool("update", false, "rewrite testdata/scrape.txt")

func TestScrape(t *testing.T) {
	e, url := prometheusEnv(t)
	setup(t, e)
	h := hook(otelwebhook.WithName("policy.example.com"))
	for _, answer := range []string{allowed, allowed, denied, failed} {
		call(h, answer)
	}
	got := strings.Join(regexp.MustCompile(`(?m)^(# \w+ )?admission_.*\n`).FindAllString(scrape(t, url, "text/plain"), -1), "")
	// How long a call took is the one thing that varies.
	got = regexp.MustCompile(`(?m)(_sum\{.*\}|le="[\d.]+"\}) \S+$`).ReplaceAllString(got, "$1 *")
	if *update {
		if err := os.WriteFile("testdata/scrape.txt", []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if want, _ := os.ReadFile("testdata/scrape.txt"); got != string(want) {
		t.Errorf("the scrape differs from testdata/scrape.txt; see how with -update and git diff:\n%s", got)
	}
}

func TestPrometheusAndOTLPTogether(t *testing.T) {
	e, url := prometheusEnv(t)
	backend := newBackend(t, false)
	e["METRICS_EXPORTER"], e["EXPORTER_OTLP_ENDPOINT"] = " OTLP, prometheus,", backend.url
	flush := setup(t, e)
	call(hook(), denied)
	wantContains(t, scrape(t, url, "application/openmetrics-text"), `admission_code="403"`, `trace_id="`+traceID+`"`)
	flush()
	wantContains(t, backend.received("metrics"), "admission.webhook.responses")
}

func serveRegistry(t *testing.T) (*prometheus.Registry, string) {
	registry := prometheus.NewRegistry()
	server := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	t.Cleanup(server.Close)
	return registry, server.URL
}

func TestSecondSetupOnOneRegistry(t *testing.T) {
	registry, url := serveRegistry(t)
	series := func(name, count string) string {
		return `admission_webhook_responses_total{admission_allowed="true",admission_code="200",admission_webhook_name="` + name + `"} ` + count
	}
	stopFirst := setup(t, nil, exporters.WithPrometheusRegisterer(registry))
	call(hook(otelwebhook.WithName("first")), allowed)
	hook(otelwebhook.WithName("both"))

	stopSecond := setup(t, nil, exporters.WithPrometheusRegisterer(registry))
	call(hook(otelwebhook.WithName("both")), allowed)
	wantContains(t, scrape(t, url, ""), series("first", "1"), series("both", "1"))

	stopFirst()
	stopSecond()
	setup(t, nil, exporters.WithPrometheusRegisterer(registry))
	hook(otelwebhook.WithName("both"))
	wantContains(t, scrape(t, url, ""), series("both", "0"))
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

// The global provider delegates only to the first SDK, so this needs its own process.
func TestHandlerMadeBeforeSetup(t *testing.T) {
	if os.Getenv("FRESH_PROCESS") == "" {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "FRESH_PROCESS=1")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	h := hook(otelwebhook.WithName("early"))
	nameMany := func(prefix string) {
		for i := range 150 {
			hook(otelwebhook.WithName(prefix + strconv.Itoa(i)))
		}
	}
	nameMany("before")
	registry, url := serveRegistry(t)
	setup(t, nil, exporters.WithPrometheusRegisterer(registry))
	wantContains(t, scrape(t, url, ""), `admission_webhook_failures_total{admission_webhook_name="early",error_type="uid_mismatch"} 0`)
	call(h, failed)
	wantContains(t, scrape(t, url, ""), `admission_webhook_failures_total{admission_webhook_name="early",error_type="uid_mismatch"} 1`)

	nameMany("after")
	if strings.Contains(scrape(t, url, ""), "otel_metric_overflow") {
		t.Error("handlers made before and after Setup do not share the limit on series")
	}
}
