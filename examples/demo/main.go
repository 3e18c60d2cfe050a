// Command demo makes seven admission calls through the API server's own webhook
// plugins, and prints what the middleware reports about them. With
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
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	corev1 "k8s.io/api/core/v1"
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

// service is the telemetry of one of the two programs that the demo plays.
type service struct {
	tracer   *sdktrace.TracerProvider
	registry *prometheus.Registry
	shutdown func(context.Context) error
}

// newService calls exporters.Setup as that program would, and also copies its spans.
func newService(ctx context.Context, name string, spans *tracetest.SpanRecorder) (*service, error) {
	if err := errors.Join(os.Setenv("OTEL_SERVICE_NAME", name), os.Unsetenv("OTEL_TRACES_SAMPLER"), os.Unsetenv("OTEL_SDK_DISABLED")); err != nil {
		return nil, err
	}
	s := &service{registry: prometheus.NewRegistry()}
	before := otel.GetTracerProvider()
	var err error
	if s.shutdown, err = exporters.Setup(ctx, exporters.WithPrometheusRegisterer(s.registry)); err != nil {
		return nil, err
	}
	// Setup installs a tracer provider only if traces have somewhere to go.
	if s.tracer, _ = otel.GetTracerProvider().(*sdktrace.TracerProvider); otel.GetTracerProvider() == before {
		s.tracer = sdktrace.NewTracerProvider(sdktrace.WithResource(resource.Environment()))
	}
	s.tracer.RegisterSpanProcessor(spans)
	return s, nil
}

func run(ctx context.Context, out io.Writer) (err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	spans := tracetest.NewSpanRecorder()
	var services [2]*service
	for i, name := range []string{"kube-apiserver", "demo-webhook"} {
		if services[i], err = newService(ctx, name, spans); err != nil {
			return err
		}
		defer func() {
			ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
			defer cancel()
			err = errors.Join(err, services[i].shutdown(ctx))
		}()
	}
	cluster, webhook := services[0], services[1]

	mux := http.NewServeMux()
	for path, hook := range map[string]otelwebhook.Type{"/validate": otelwebhook.Validating, "/mutate": otelwebhook.Mutating} {
		mux.Handle(path, otelwebhook.NewHandler(http.HandlerFunc(answer),
			otelwebhook.WithName(path[1:]+".demo"), otelwebhook.WithType(hook), otelwebhook.WithTracerProvider(webhook.tracer)))
	}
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
		}, cluster.tracer)
		if err != nil {
			return err
		}
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: s.name, Namespace: "shop"}}
		results = append(results, result{scenario: s, object: object, err: api.Admit(ctx, admission.Create, object)})
	}
	server.Close() // Waits for the handlers, and so for their spans.
	return report(out, results, spans.Ended(), webhook.registry)
}
