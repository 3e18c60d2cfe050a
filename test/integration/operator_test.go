package integration

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net/http/httptest"
	"strconv"
	"testing"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"

	"github.com/otelwebhook/admission/internal/telemetrytest"
	"github.com/otelwebhook/admission/otelwebhook"
	"github.com/otelwebhook/admission/otelwebhook/webhooktest"
	"github.com/otelwebhook/admission/semconv"
)

func TestControllerRuntimeServer(t *testing.T) {
	ctrl.SetLogger(logr.Discard())
	for _, http2 := range []bool{false, true} {
		t.Run("http2="+strconv.FormatBool(http2), func(t *testing.T) {
			// Lends its certificate, and a client that trusts it.
			lender := httptest.NewUnstartedServer(nil)
			lender.EnableHTTP2 = http2
			lender.StartTLS()
			defer lender.Close()

			tel, address := telemetrytest.New(t), freeAddress(t)
			var server webhook.Server = otelwebhook.WrapServer(webhook.NewServer(webhook.Options{
				Host: "127.0.0.1", Port: address.Port,
				TLSOpts: []func(*tls.Config){func(c *tls.Config) {
					c.NextProtos = lender.TLS.NextProtos
					c.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &lender.TLS.Certificates[0], nil }
				}, otelwebhook.TLSOption(tel.Options()...)},
			}), tel.Options()...)
			ctx, shutDown := context.WithCancel(t.Context())
			server.Register("/convert", conversion.NewWebhookHandler(runtime.NewScheme(), conversion.NewRegistry()))
			server.Register("/validate-panics", &admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
				panic("boom")
			})})
			server.Register("/validate-last", &admission.Webhook{Handler: admission.HandlerFunc(func(call context.Context, _ admission.Request) admission.Response {
				shutDown()
				<-call.Done()
				return admission.Allowed("")
			})})
			stopped := make(chan error)
			go func() { stopped <- server.Start(ctx) }()
			telemetrytest.Eventually(t, "the server", func() bool { return server.StartedChecker()(nil) == nil })

			tel.WantCount(semconv.CertificateExpirationName, nil, lender.Certificate().NotAfter.Unix())

			for _, tt := range []struct {
				path, file, answer string
				want               labels
			}{
				{"/convert", "conversionreview.json", `"kind":"ConversionReview"`, labels{"outcome": "", "error.type": "conversion_refused"}},
				{"/validate-panics", "", `"code":400`, labels{"outcome": "invalid_request", "code": "400"}},
				{"/validate-panics", "secret-create.json", `"code":500`, labels{"outcome": "denied", "error.type": "handler_error"}},
				{"/misspelt", "secret-create.json", "404 page not found", labels{"error.type": "http_status", "webhook.name": "/misspelt"}},
				{"/validate-last", "secret-create.json", `"allowed":true`, labels{"outcome": "allowed", "webhook.name": "/validate-last"}},
			} {
				body := []byte("no review")
				if tt.file != "" {
					body = readFile(t, "../../testdata/requests/"+tt.file)
				}
				response, err := lender.Client().Post("https://"+address.String()+tt.path+"?timeout=30s", "application/json", bytes.NewReader(body))
				if err != nil {
					t.Fatal(err)
				}
				answer, _ := io.ReadAll(response.Body)
				response.Body.Close()
				if got := telemetrytest.Admission(tel.Span().Attributes()); !got.Has(tt.want) || !bytes.Contains(answer, []byte(tt.answer)) {
					t.Errorf("%s answered %s\ngot %v, want %v", tt.path, answer, got, tt.want)
				}
			}
			tel.WantCount(semconv.RequestsName, nil, 4)
			if err := <-stopped; err != nil {
				t.Error(err)
			}
		})
	}
}

func TestWebhooktestWithControllerRuntime(t *testing.T) {
	hook := admission.WithDefaulter(scheme.Scheme, teamDefaulter{})
	result, err := webhooktest.Call(hook, admissionv1.AdmissionRequest{Object: runtime.RawExtension{Object: &corev1.Pod{}}})
	if err != nil || !result.Allowed || !bytes.Contains(result.Object, []byte(`"labels":{"team":"shop"}`)) {
		t.Errorf("got %s, %v", result.Object, err)
	}
}

type teamDefaulter struct{}

func (teamDefaulter) Default(_ context.Context, pod *corev1.Pod) error {
	pod.Labels = map[string]string{"team": "shop"}
	return nil
}
