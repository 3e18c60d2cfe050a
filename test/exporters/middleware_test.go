package exporters_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/otelwebhook/admission/exporters"
	"github.com/otelwebhook/admission/otelwebhook"
)

// hook answers with the members of response that are in the request's Answer header.
func hook(opts ...otelwebhook.Option) http.Handler {
	return otelwebhook.NewHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprintf(w, `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{%s}}`, r.Header.Get("Answer"))
	}), opts...)
}

const (
	allowed = `"uid":"u","allowed":true`
	denied  = `"uid":"u","status":{"code":403,"reason":"Forbidden"}`
	failed  = `"uid":"other"`
)

// call calls h as an API server does that traces but has not sampled the request.
func call(h http.Handler, answer string) {
	r := httptest.NewRequest(http.MethodPost, "/validate?timeout=10s", strings.NewReader(
		`{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"u","operation":"CREATE",
		"resource":{"group":"apps","resource":"deployments"},"name":"web","dryRun":false}}`))
	r.Header.Set("Traceparent", "00-"+traceID+"-b7ad6b7169203331-00")
	r.Header.Set("Answer", answer)
	h.ServeHTTP(httptest.NewRecorder(), r)
}

// scraped sets up Prometheus on a registry, and returns a function that scrapes it.
func scraped(t *testing.T) func() string {
	registry := prometheus.NewRegistry()
	setup(t, nil, exporters.WithPrometheusRegisterer(registry))
	return func() string {
		w := httptest.NewRecorder()
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		if w.Code != http.StatusOK {
			t.Fatalf("scrape: %d: %s", w.Code, w.Body)
		}
		return w.Body.String()
	}
}
