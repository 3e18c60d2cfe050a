package otelwebhook_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/otelwebhook/admission/internal/telemetrytest"
)

type labels = telemetrytest.Labels

// The recorded Pod: its file, and the UID in it.
const (
	podFile = "pod-create-generatename-mutating.json"
	podUID  = "600f8105-9e02-4d86-841a-5e0961210980"
)

func recorded(t testing.TB, name string) []byte {
	t.Helper()
	body, err := os.ReadFile(filepath.Join("..", "testdata", "requests", name))
	if err != nil {
		t.Fatal(err)
	}
	return body
}

// withUID gives a request the Pod's UID, which the canned answers have.
func withUID(request []byte) []byte {
	return regexp.MustCompile(`("request":\{"uid":")[^"]*`).ReplaceAll(request, []byte("${1}"+podUID))
}

// podWith returns the recorded Pod with one more member at the start of the object.
func podWith(t testing.TB, member string) []byte {
	return bytes.Replace(recorded(t, podFile), []byte(`"object":{`), []byte(`"object":{`+member+`,`), 1)
}

// podOfSize returns the recorded Pod with about that many bytes added.
func podOfSize(t testing.TB, size int) []byte {
	return podWith(t, `"data":"`+strings.Repeat("x", size)+`"`)
}

// review returns a v1 answer with the given members of response.
func review(uid, members string) string {
	return fmt.Sprintf(`{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","response":{"uid":%q,%s}}`, uid, members)
}

var (
	allow = review(podUID, `"allowed":true`)
	deny  = review(podUID, `"allowed":false,"status":{"code":403,"reason":"Forbidden","message":"no"}`)
)

func drain(r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }

func send(w io.Writer, body string) { _, _ = io.WriteString(w, body) }

// answering returns a handler that reads the request and writes body.
func answering(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		drain(r)
		w.Header().Set("Content-Type", "application/json")
		send(w, body)
	}
}

// newRequest returns a request as the API server's reaches a handler.
func newRequest(body []byte) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/hook?timeout=10s", bytes.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("User-Agent", "kube-apiserver-admission")
	return r
}

// serve calls h in process, and returns what it panics with.
func serve(h http.Handler, r *http.Request) (w *httptest.ResponseRecorder, panicked any) {
	defer func() { panicked = recover() }()
	w = httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w, nil
}

type protocol string

const (
	plainHTTP1 protocol = "plain"
	tlsHTTP1   protocol = "HTTP1"
	tlsHTTP2   protocol = "HTTP2"
)

func eachProtocol(t *testing.T, test func(*testing.T, protocol)) {
	for _, p := range []protocol{plainHTTP1, tlsHTTP1, tlsHTTP2} {
		t.Run(string(p), func(t *testing.T) {
			t.Parallel()
			test(t, p)
		})
	}
}

// listen serves h on loopback until the test ends.
func listen(t testing.TB, p protocol, h http.Handler, configure ...func(*http.Server)) *httptest.Server {
	server := httptest.NewUnstartedServer(h)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	for _, f := range configure {
		f(server.Config)
	}
	return start(t, p, server)
}

func start(t testing.TB, p protocol, server *httptest.Server) *httptest.Server {
	server.EnableHTTP2 = p == tlsHTTP2
	if p == plainHTTP1 {
		server.Start()
	} else {
		server.StartTLS()
	}
	t.Cleanup(server.Close)
	return server
}

// post sends body to a path and query of the server, and reads the whole answer.
func post(ctx context.Context, server *httptest.Server, target string, body []byte) (*http.Response, string, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL+target, bytes.NewReader(body))
	if err != nil {
		return nil, "", err
	}
	response, err := server.Client().Do(r)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return response, string(answer), err
}

// spanLabels waits for the one span and returns its admission attributes, without
// those that are measured times.
func spanLabels(tel *telemetrytest.Telemetry) labels {
	got := telemetrytest.Admission(tel.Span().Attributes())
	delete(got, "request.read_duration")
	delete(got, "request.queue_duration")
	return got
}

func wantEqual(t testing.TB, got, want labels) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
}

func wantHas(t testing.TB, got, want labels) {
	t.Helper()
	if !got.Has(want) {
		t.Errorf("\n     got %v\nwant all %v", got, want)
	}
}
