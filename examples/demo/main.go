// Command demo makes seven admission calls and a conversion through the API server's
// own webhook code, and prints what the middleware reports about them. With
// OTEL_EXPORTER_OTLP_ENDPOINT set it sends the telemetry there too.
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"

	"github.com/otelwebhook/admission/examples/demo/apiserver"
	"github.com/otelwebhook/admission/exporters"
	"github.com/otelwebhook/admission/otelwebhook"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) (err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	registry, before := prometheus.NewRegistry(), otel.GetTracerProvider()
	shutdown, err := exporters.Setup(ctx, exporters.WithPrometheusRegisterer(registry))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, shutdown(context.Background())) }()
	// Setup installs a tracer provider only if traces have somewhere to go.
	tracer, _ := otel.GetTracerProvider().(*sdktrace.TracerProvider)
	if otel.GetTracerProvider() == before {
		tracer = sdktrace.NewTracerProvider()
	}
	spans := tracetest.NewSpanRecorder()
	tracer.RegisterSpanProcessor(spans)

	mux := http.NewServeMux()
	for path, hook := range map[string]otelwebhook.Type{"/validate": otelwebhook.Validating, "/mutate": otelwebhook.Mutating} {
		mux.Handle(path, otelwebhook.NewHandler(http.HandlerFunc(answer),
			otelwebhook.WithName(path[1:]+".demo"), otelwebhook.WithType(hook), otelwebhook.WithTracerProvider(tracer)))
	}
	mux.Handle("/convert", otelwebhook.NewHandler(http.HandlerFunc(convert), otelwebhook.WithTracerProvider(tracer)))
	server := httptest.NewUnstartedServer(mux)
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // the stack of the scripted panic
	server.StartTLS()
	defer server.Close()

	var results []result
	for _, s := range scenarios {
		path := map[bool]string{false: "/validate", true: "/mutate"}[s.mutating]
		api, err := apiserver.Start(ctx, apiserver.Webhook{
			Name: path[1:] + ".demo", URL: server.URL + path, CABundle: apiserver.BundleOf(server), Mutating: s.mutating,
			ReviewVersion: "v1", FailurePolicy: s.policy, TimeoutSeconds: timeoutSeconds,
		}, tracer)
		if err != nil {
			return err
		}
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: s.name, Namespace: "shop"}}
		results = append(results, result{scenario: s, object: object, err: api.Admit(ctx, admission.Create, object)})
	}
	converter, err := apiserver.NewConverter(server.URL+"/convert", apiserver.BundleOf(server), "v1")
	if err != nil {
		return err
	}
	read := result{scenario: scenario{name: "conversion", policy: "-"}, object: new(corev1.ConfigMap)}
	if err := converter.Convert(apiserver.Widget(read.name)); err != nil {
		read.err = apierrors.NewInternalError(err) // as the API server answers the read
	}
	results = append(results, read)
	server.Close() // Waits for the handlers, and so for their spans.
	return report(out, results, spans.Ended(), registry)
}
