// This program stands for a user's operator. It fails unless a denial shows up on
// controller-runtime's registry.
package main

import (
	"context"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/otelwebhook/admission/exporters"
	"github.com/otelwebhook/admission/otelwebhook"
)

func main() {
	ctrl.SetLogger(logr.Discard())
	if _, err := exporters.Setup(context.Background(), exporters.WithPrometheusRegisterer(metrics.Registry)); err != nil {
		log.Fatal(err)
	}
	options := ctrl.Options{WebhookServer: otelwebhook.WrapServer(webhook.NewServer(webhook.Options{}))}
	options.WebhookServer.Register("/validate--v1-pod", &admission.Webhook{
		Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response { return admission.Denied("no") }),
	})

	request := httptest.NewRequest(http.MethodPost, "/validate--v1-pod", strings.NewReader(
		`{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"1","operation":"CREATE"}}`))
	request.Header.Set("Content-Type", "application/json")
	options.WebhookServer.WebhookMux().ServeHTTP(httptest.NewRecorder(), request)

	scrape := httptest.NewRecorder()
	promhttp.HandlerFor(metrics.Registry, promhttp.HandlerOpts{}).ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	const want = `admission_webhook_responses_total{admission_allowed="false",admission_code="403",admission_webhook_name="/validate--v1-pod",admission_webhook_type="validating"} 1`
	if !strings.Contains(scrape.Body.String(), want) {
		log.Fatalf("no %s in:\n%s", want, scrape.Body)
	}
}
