package exporters_test

import (
	"compress/gzip"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/otelwebhook/admission/exporters"
	"github.com/otelwebhook/admission/internal/telemetrytest"
)

// backend takes OTLP over HTTP and gRPC, and keeps each request as text in which
// headers and protobuf strings can be found. The Collector's own receiver checks
// the encoding in the end-to-end tests.
type backend struct {
	url, certificate string

	mu       sync.Mutex
	requests map[string]string
}

func newBackend(t *testing.T, useTLS bool) *backend {
	b := &backend{requests: map[string]string{}}
	server := httptest.NewUnstartedServer(b)
	if server.EnableHTTP2 = useTLS; useTLS {
		server.StartTLS()
		b.certificate = filepath.Join(t.TempDir(), "ca.pem")
		_ = os.WriteFile(b.certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600)
	} else {
		server.Config.Protocols = new(http.Protocols)
		server.Config.Protocols.SetHTTP1(true)
		server.Config.Protocols.SetUnencryptedHTTP2(true)
		server.Start()
	}
	t.Cleanup(server.Close)
	b.url = server.URL
	return b
}

func (b *backend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body io.Reader = r.Body
	isGRPC := r.Header.Get("Content-Type") == "application/grpc"
	if isGRPC {
		_, _ = io.CopyN(io.Discard, body, 5) // the message's prefix
	}
	if r.Header.Get("Content-Encoding")+r.Header.Get("Grpc-Encoding") == "gzip" {
		body, _ = gzip.NewReader(body)
	}
	message, _ := io.ReadAll(body)
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, signal := range []string{"trace", "metrics", "logs"} {
		if strings.Contains(r.URL.Path, signal) {
			b.requests[signal] += fmt.Sprintln(r.URL.Path, r.Header, string(message))
		}
	}
	if isGRPC {
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
		_, _ = w.Write(make([]byte, 5))
	}
}

func (b *backend) received(signal string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.requests[signal]
}

var signalContent = map[string]string{"trace": "a.span", "metrics": "a.count", "logs": "an.event"}

func TestOTLP(t *testing.T) {
	for protocol, contentType := range map[string]string{"": "application/x-protobuf", "http/protobuf": "application/x-protobuf", "grpc": "application/grpc"} {
		for _, useTLS := range []bool{false, true} {
			t.Run(fmt.Sprint(protocol, " TLS=", useTLS), func(t *testing.T) {
				b := newBackend(t, useTLS)
				flush := setup(t, env{
					"EXPORTER_OTLP_ENDPOINT": b.url, "EXPORTER_OTLP_PROTOCOL": protocol, "EXPORTER_OTLP_CERTIFICATE": b.certificate,
					"EXPORTER_OTLP_HEADERS": "api-key=a%20key, team=x", "EXPORTER_OTLP_COMPRESSION": "gzip",
					"SERVICE_NAME": "policy-webhook", "RESOURCE_ATTRIBUTES": "service.version=1.2.3,k8s.cluster.name=east",
				})
				emit()
				flush()
				for signal, content := range signalContent {
					wantContains(t, b.received(signal), content, contentType, "Api-Key:[a key]", "Encoding:[gzip]",
						"policy-webhook", "1.2.3", "k8s.cluster.name", "service.instance.id")
				}
			})
		}
	}
}

func TestEachSignalGoesItsOwnWay(t *testing.T) {
	general, own := newBackend(t, false), newBackend(t, false)
	flush := setup(t, env{
		"EXPORTER_OTLP_ENDPOINT": general.url, "METRICS_EXPORTER": "none",
		"EXPORTER_OTLP_TRACES_ENDPOINT": own.url, "EXPORTER_OTLP_TRACES_PROTOCOL": "grpc",
	})
	emit()
	flush()
	wantContains(t, own.received("trace"), "application/grpc")
	wantContains(t, general.received("logs"), "/v1/logs")
	if stray := general.received("trace") + general.received("metrics") + own.received("logs"); stray != "" {
		t.Errorf("also sent %q", stray)
	}
}

func TestWhatTheExportersAcceptIsAccepted(t *testing.T) {
	for name, tt := range map[string]struct {
		protocol, prefix, suffix string
		useTLS                   bool
	}{
		"http/json":            {protocol: "HTTP/JSON", prefix: "http://"},
		"host:port":            {protocol: "grpc", useTLS: true},
		"host:port, insecure":  {protocol: "grpc"},
		"dns":                  {protocol: "grpc", prefix: "dns:///", useTLS: true},
		"a newline at the end": {prefix: " http://", suffix: "\n"},
	} {
		t.Run(name, func(t *testing.T) {
			b, logged := newBackend(t, tt.useTLS), telemetrytest.Logged(t)
			_, address, _ := strings.Cut(b.url, "://")
			flush := setup(t, env{
				"EXPORTER_OTLP_ENDPOINT": tt.prefix + address + tt.suffix, "EXPORTER_OTLP_PROTOCOL": tt.protocol, "EXPORTER_OTLP_HEADERS": "key=a,\n",
				"EXPORTER_OTLP_CERTIFICATE": b.certificate, "EXPORTER_OTLP_INSECURE": strconv.FormatBool(!tt.useTLS), "RESOURCE_ATTRIBUTES": ",team=shop,",
			})
			emit()
			flush()
			for signal, content := range signalContent {
				wantContains(t, b.received(signal), content, "Key:[a]", "shop")
			}
			if tt.protocol == "HTTP/JSON" {
				wantContains(t, b.received("trace"), "application/json")
			}
			if strings.Contains(logged(), "otelwebhook") { // The SDK may complain of what it would not take by itself.
				t.Errorf("logged %s", logged())
			}
		})
	}
}

func TestBadBackend(t *testing.T) {
	silent, _ := listen(t) // Connects, and never answers.
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer refusing.Close()
	down := httptest.NewServer(nil)
	down.Close()

	for name, url := range map[string]string{"silent": "http://" + silent.Addr().String(), "refusing": refusing.URL, "down": down.URL} {
		for _, protocol := range []string{"http/protobuf", "grpc"} {
			t.Run(name+" "+protocol, func(t *testing.T) {
				// An export that got stuck would stay so for longer than the test may run.
				env{
					"EXPORTER_OTLP_ENDPOINT": url, "EXPORTER_OTLP_PROTOCOL": protocol, "EXPORTER_OTLP_TIMEOUT": "3600000",
					"BSP_EXPORT_TIMEOUT": "3600000", "BLRP_EXPORT_TIMEOUT": "3600000", "METRIC_EXPORT_TIMEOUT": "3600000",
				}.set(t)
				logged := telemetrytest.Logged(t)
				shutdown, err := exporters.Setup(t.Context())
				if err != nil {
					t.Fatal(err)
				}
				heapAfterCalls := func() int64 {
					for range 5000 { // more than the queues hold
						emit()
					}
					var stats runtime.MemStats
					runtime.GC()
					runtime.ReadMemStats(&stats)
					return int64(stats.HeapAlloc)
				}
				// Kept, these spans and events would take over 20 MB.
				if full, later := heapAfterCalls(), heapAfterCalls(); later-full > 12<<20 {
					t.Errorf("the heap grew from %d to %d bytes", full, later)
				}
				ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
				defer cancel()
				if err := shutdown(ctx); err == nil || name == "silent" && !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("shutdown: %v", err)
				}
				// One report at the first loss and one at the end, which add up to all.
				for _, what := range []string{"spans", "events"} {
					reports, total := regexp.MustCompile(`dropped `+what+` count=(\d+)`).FindAllStringSubmatch(logged(), -1), 0
					for _, report := range reports {
						n, _ := strconv.Atoi(report[1])
						total += n
					}
					if len(reports) != 2 || total != 10_000 {
						t.Errorf("reports of dropped %s: %q", what, reports)
					}
				}
			})
		}
	}
}
