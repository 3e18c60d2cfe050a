package otelwebhook_test

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/otelwebhook/admission/internal/telemetrytest"
	"github.com/otelwebhook/admission/otelwebhook"
	"github.com/otelwebhook/admission/otelwebhook/internal/hooks"
	"github.com/otelwebhook/admission/otelwebhook/registry"
	"github.com/otelwebhook/admission/semconv"
)

func atService(name, service, path string, bundle []byte) string {
	return fmt.Sprintf(`{"name":%q,"clientConfig":{"caBundle":%q,"service":{"name":%q,"namespace":"default","path":%q}}}`,
		name, base64.StdEncoding.EncodeToString(bundle), service, path)
}

func atURL(name, url string, bundle []byte) string {
	return fmt.Sprintf(`{"name":%q,"clientConfig":{"caBundle":%q,"url":%q}}`, name, base64.StdEncoding.EncodeToString(bundle), url)
}

// inCluster returns the option for a registry that has read validating entries from an API.
func inCluster(t *testing.T, entries ...string) otelwebhook.Option {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const list = `{"apiVersion":"admissionregistration.k8s.io/v1","kind":"%sWebhookConfigurationList","items":[{"metadata":{"name":"a"},"webhooks":[%s]}]}`
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Query().Has("sendInitialEvents"):
			w.WriteHeader(http.StatusUnprocessableEntity)
		case r.URL.Query().Has("watch"):
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		case strings.Contains(r.URL.Path, "mutating"):
			fmt.Fprintf(w, list, "Mutating", "")
		default:
			fmt.Fprintf(w, list, "Validating", strings.Join(entries, ","))
		}
	}))
	t.Cleanup(api.Close)
	r, err := registry.Watch(t.Context(), &rest.Config{Host: api.URL})
	if err != nil {
		t.Fatal(err)
	}
	telemetrytest.Eventually(t, "the entries", func() bool { return hooks.TableOf(r).Lacks("/none") })
	return otelwebhook.WithRegistry(r)
}

// describe returns the series of an instrument, each as its value and some of its labels.
func describe(tel *telemetrytest.Telemetry, name string, keys ...string) string {
	var all []string
	for _, p := range tel.Points(name) {
		var values []string
		for _, key := range keys {
			values = append(values, p.Labels[key])
		}
		all = append(all, fmt.Sprint(strings.Join(values, ","), "=", p.Count))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func serveCertificate(t *testing.T, tel *telemetrytest.Telemetry, certificate tls.Certificate, option otelwebhook.Option) string {
	address := serveObserved(t, &http.Server{TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}}}, "", "", tel.Options(option)...) //nolint:gosec // serveObserved sets the timeout.
	telemetrytest.Eventually(t, "the certificate", func() bool { return tel.Count(semconv.CertificateExpirationName, nil) > 0 })
	return address
}

func TestWhichEntriesAreOurs(t *testing.T) {
	ca := telemetrytest.NewCA(t)
	entries := []string{
		atService("a1", "a", "/validate", ca.PEM), atService("a2", "a", "/only-a", ca.PEM), atService("b", "b", "/validate", ca.PEM),
		atURL("managed", "https://127.0.0.1:23443/validate", ca.PEM), atURL("managed-too", "https://localhost:23443/validate", ca.PEM),
		atURL("u1", "https://hooks.example/one", ca.PEM), atURL("u2", "https://hooks.example/two", ca.PEM),
		atService("aggregated", "kubernetes", "/apis/a/v1/reviews", nil), atService("aggregated-too", "kubernetes", "/apis/b/v1/reviews", nil),
	}
	other := ca.Issue(time.Hour, "other.example")
	for name, tt := range map[string]struct {
		certificate     tls.Certificate
		call, handshake string
		ours, trusted   string
	}{
		"nothing known":      {certificate: other},
		"a call":             {certificate: other, call: "A.default.svc/validate", ours: "a1=1 a2=1", trusted: "a1=0 a2=0"},
		"another port":       {certificate: other, call: "a.default.svc:8443/validate"},
		"a call to a URL":    {certificate: ca.Issue(time.Hour, "hooks.example"), call: "hooks.example/one", ours: "u1=1", trusted: "u1=1"},
		"an aggregated call": {certificate: other, call: "10.0.0.7:8443/apis/a/v1/reviews", ours: "aggregated=1"},
		"a handshake":        {certificate: other, handshake: "b.default.svc", ours: "b=1", trusted: "b=0"},
		"a probe":            {certificate: other, handshake: "localhost"},
		"a SAN":              {certificate: ca.Issue(time.Hour, "b.default.svc", "127.0.0.1", "localhost", "hooks.example", "kubernetes.default.svc"), ours: "b=1", trusted: "b=1"},
		"only a Common Name": {certificate: ca.IssueForCommonName("b.default.svc"), ours: "b=1", trusted: "b=0"},
		"only the long name": {certificate: ca.Issue(time.Hour, "b.default.svc.cluster.local"), ours: "b=1", trusted: "b=0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tel, option := telemetrytest.New(t), inCluster(t, entries...)
			address := serveCertificate(t, tel, tt.certificate, option)
			if host, path, ok := strings.Cut(tt.call, "/"); ok {
				r := requestTo(t, "/"+path)
				r.Host = host
				serve(otelwebhook.NewHandler(answering(allow), tel.Options(option)...), r)
				if name := spanLabels(tel)["webhook.name"]; tt.ours != "" && !strings.HasPrefix(tt.ours, name+"=") {
					t.Errorf("the call is named %s", name)
				}
			}
			if tt.handshake != "" {
				_, _ = tls.Dial("tcp", address, ca.Client(tt.handshake))
				telemetrytest.Eventually(t, "the handshake", func() bool { return tel.Count(semconv.HandshakeFailuresName, nil) == 1 })
			}
			if ours, trusted := describe(tel, semconv.EntryInfoName, "entry.name"), describe(tel, semconv.CertificateTrustedName, "webhook.name"); ours != tt.ours || trusted != tt.trusted {
				t.Errorf("ours: %q, want %q; trusted: %q, want %q", ours, tt.ours, trusted, tt.trusted)
			}
		})
	}
}

func TestBundlesThatVouchForNothing(t *testing.T) {
	ca := telemetrytest.NewCA(t)
	entries := []string{
		atService("empty", "a", "/1", nil), atService("newline", "a", "/2", []byte("\n")),
		atService("indented", "a", "/3", append([]byte("  "), ca.PEM...)),
		atService("indented-all", "a", "/4", bytes.ReplaceAll(append([]byte("\n"), ca.PEM...), []byte("\n"), []byte("\n  "))),
		atService("with-text", "a", "/5", append([]byte("our CA:\n"), ca.PEM...)),
	}
	for want, option := range map[string]otelwebhook.Option{
		"empty=0 indented-all=0 indented=0 newline=0 with-text=1": inCluster(t, entries...),
		"indented-all=0 indented=0 with-text=1":                   withEntries(t, "Validating", entries...),
	} {
		tel := telemetrytest.New(t)
		serveCertificate(t, tel, ca.Issue(time.Hour, "a.default.svc"), option)
		if got := describe(tel, semconv.CertificateTrustedName, "webhook.name"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEntryInfoHasTheNameThatCallsAreCountedUnder(t *testing.T) {
	const pods, others = `operations: [CREATE], resources: [pods]`, `operations: [CREATE], resources: [secrets]`
	tel, option := telemetrytest.New(t), withEntries(t, "Mutating",
		entry("rev", "/inject", "Fail", pods), entry("object", "/inject", "Ignore", anyRequest),
		entry("pods", "/split", "Fail", pods), entry("secrets", "/split", "Ignore", others),
		entry("by-path", "/named", "Fail", pods), entry("by-handler", "/own", "Fail", pods))
	mux := muxOf("/", otelwebhook.NewHandler(answering(allow), tel.Options(option, otelwebhook.WithNamesByPath(map[string]string{"/named": "given"}))...))
	mux.Handle("/own", otelwebhook.NewHandler(answering(allow), tel.Options(option, otelwebhook.WithName("own"))...))
	for _, path := range []string{"/inject", "/split", "/named", "/own"} {
		serve(mux, requestTo(t, path))
	}
	const want = "by-handler,own,mutating,Fail=1 by-path,given,mutating,Fail=1 object,/inject,mutating,Ignore=1 " +
		"pods,pods,mutating,Fail=1 rev,/inject,mutating,Fail=1 secrets,secrets,mutating,Ignore=1"
	if got := describe(tel, semconv.EntryInfoName, "entry.name", "webhook.name", "webhook.type", "webhook.failure_policy"); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
	if got := describe(tel, semconv.RequestsName, "webhook.name"); got != "/inject=1 given=1 own=1 pods=1" {
		t.Errorf("the calls are counted under %s", got)
	}
}
