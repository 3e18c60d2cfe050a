package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/otelwebhook/admission/cmd/otelwebhook-proxy/internal/certificate"
	"github.com/otelwebhook/admission/cmd/otelwebhook-proxy/internal/flags"
	"github.com/otelwebhook/admission/cmd/otelwebhook-proxy/internal/server"
	"github.com/otelwebhook/admission/cmd/otelwebhook-proxy/internal/upstream"
	"github.com/otelwebhook/admission/internal/telemetrytest"
)

type labels = telemetrytest.Labels

const (
	host  = "hooks.policy.svc"
	allow = `{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","response":{"uid":"600f8105-9e02-4d86-841a-5e0961210980","allowed":true}}`
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pod(t testing.TB) []byte {
	body, err := os.ReadFile("../../testdata/requests/pod-create-generatename-mutating.json")
	must(t, err)
	return body
}

// podOfSize returns the recorded Pod with about that many bytes added.
func podOfSize(t testing.TB, size int) []byte {
	return bytes.Replace(pod(t), []byte(`"spec":{`), []byte(`"spec":{"a":"`+strings.Repeat("x", size)+`",`), 1)
}

// patching allows with a patch that adds a label.
func patching(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, allowWithPatch)
}

var allowWithPatch = strings.Replace(allow, "true", `true,"patchType":"JSONPatch","patch":"`+
	base64.StdEncoding.EncodeToString([]byte(`[{"op":"add","path":"/metadata/labels/team","value":"shop"}]`))+`"`, 1)

func allowing(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, allow)
}

func writeFile(t testing.TB, name string, content []byte) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

func listen(t testing.TB) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func freeAddress(t testing.TB) string {
	listener := listen(t)
	defer listener.Close()
	return listener.Addr().String()
}

func startUpstream(t testing.TB, h http.HandlerFunc, configure ...func(*httptest.Server)) *httptest.Server {
	webhook := httptest.NewUnstartedServer(h)
	webhook.Config.ErrorLog = log.New(io.Discard, "", 0)
	for _, f := range configure {
		f(webhook)
	}
	webhook.StartTLS()
	t.Cleanup(webhook.Close)
	return webhook
}

// client calls as the API server calls a Service.
type client struct {
	http.Client
	address string
}

func newClient(t testing.TB, ca *telemetrytest.CA, address string) *client {
	transport := &http.Transport{TLSClientConfig: ca.Client(host), MaxIdleConnsPerHost: 64}
	t.Cleanup(transport.CloseIdleConnections)
	return &client{http.Client{Transport: transport}, address}
}

func (c *client) post(ctx context.Context, target string, body []byte) (status int, answer string, err error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+c.address+target, bytes.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	r.Host = host + ":443"
	r.Header.Set("User-Agent", "kube-apiserver-admission")
	response, err := c.Do(r)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

// running is a proxy in the test's process.
type running struct {
	*client
	*telemetrytest.Telemetry
	proxy   *server.Proxy
	ca      *telemetrytest.CA
	certDir string
}

// launch starts a proxy on a listener, with the files in certDir, which need not exist yet.
func launch(t *testing.T, listener net.Listener, ca *telemetrytest.CA, certDir, target string, args ...string) *running {
	r := &running{Telemetry: telemetrytest.New(t), client: newClient(t, ca, listener.Addr().String()), ca: ca, certDir: certDir}
	s, err := flags.Parse(append(args, "--upstream", target, "--cert-file", filepath.Join(certDir, "tls.crt"), "--key-file", filepath.Join(certDir, "tls.key")), io.Discard)
	must(t, err)
	r.proxy = server.New(upstream.New(s.Upstream), certificate.FromFiles(t.Context(), s.CertFile, s.KeyFile), s.MinTLS, r.Options(s.Middleware...))
	go func() { _ = r.proxy.Calls.ServeTLS(listener, "", "") }()
	t.Cleanup(func() { r.proxy.Calls.Close() })
	return r
}

func startProxy(t *testing.T, target string, args ...string) *running {
	ca, certDir := mountedCA(t)
	return launch(t, listen(t), ca, certDir, target, args...)
}

func (r *running) ready() bool {
	w := httptest.NewRecorder()
	r.proxy.Health.Handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/readyz", nil))
	return w.Code == http.StatusOK
}

func (r *running) dial(t *testing.T) *tls.Conn {
	conn, err := tls.Dial("tcp", r.address, r.ca.Client(host))
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
	return conn
}
