//go:build e2e

package integration

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/otelwebhook/admission/internal/telemetrytest"
)

type hook struct{ name, path string }

// program is one running example webhook.
type program struct {
	service              string
	httpVersion          string
	validating, mutating hook
	address              *net.TCPAddr
	metrics, health      string
	// What a request over its size limit makes of the call.
	oversized string
	*process
}

// post calls a hook directly, as the API server would with a timeout of 2 s.
func (p *program) post(t *testing.T, ca *telemetrytest.CA, path string, body []byte) {
	client := http.Client{Transport: &http.Transport{TLSClientConfig: ca.Client("localhost")}, Timeout: 2 * time.Second}
	defer client.CloseIdleConnections()
	response, err := client.Post("https://"+p.address.String()+path+"?timeout=2s", "application/json", bytes.NewReader(body))
	if err == nil {
		response.Body.Close()
	} else if !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
}

// reports says whether p has a metric. controller-runtime hides its handshakes.
func (p *program) reports(metric documentedMetric) bool {
	return !strings.Contains(metric.name, "handshake") || strings.HasPrefix(p.service, "nethttp")
}

// startScanner serves the image scanner, through which the test steers the examples.
func startScanner(t *testing.T) (url string, slowCalls <-chan struct{}) {
	asked := make(chan struct{}, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Query().Get("image") {
		case "vulnerable:1":
			w.WriteHeader(http.StatusForbidden)
		case "unscannable:1":
			w.WriteHeader(http.StatusBadGateway)
		case "abandoned:1":
			asked <- struct{}{}
			fallthrough
		case "slow:1":
			<-r.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, asked
}

// startExamples runs each example twice: with HTTP/1.1 and OTLP over HTTP, and with
// HTTP/2 and OTLP over gRPC. Their export intervals outlast the test, so whatever
// arrives over OTLP was flushed on exit.
func startExamples(t *testing.T, c *cluster, collector *collector, scanner string) (programs []*program) {
	for _, example := range []string{"nethttp", "controllerruntime"} {
		binary := build(t, examples+""+example)
		for _, http2 := range []bool{false, true} {
			address, metrics := freeAddress(t), freeAddress(t)
			p := &program{service: example + "-http1", httpVersion: "1.1", address: address, metrics: metrics.String()}
			env := []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + collector.http, "GODEBUG=http2server=0"}
			if http2 {
				p.service, p.httpVersion = example+"-http2", "2.0"
				env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + collector.grpc, "OTEL_EXPORTER_OTLP_PROTOCOL=grpc"}
			}
			env = append(env, "OTEL_SERVICE_NAME="+p.service, "OTEL_RESOURCE_ATTRIBUTES=service.version=v"+p.httpVersion,
				"OTEL_BSP_SCHEDULE_DELAY=3600000", "OTEL_BLRP_SCHEDULE_DELAY=3600000", "OTEL_METRIC_EXPORT_INTERVAL=3600000")
			args := []string{"-kubeconfig", c.kubeconfig, "-cert-dir", c.certDir, "-scanner", scanner}
			if example == "nethttp" {
				p.validating, p.mutating = hook{"images.nethttp.example.com", "/validate"}, hook{"team.nethttp.example.com", "/mutate"}
				p.oversized = "http_status"
				env = append(append(env, "OTEL_METRICS_EXPORTER=otlp,prometheus"), prometheusEnv(metrics)...)
				args = append(args, "-address", address.String())
			} else {
				p.validating, p.mutating = hook{"images.operator.example.com", "/validate--v1-pod"}, hook{"team.operator.example.com", "/mutate--v1-pod"}
				p.oversized = "uid_mismatch"
				args = append(args, "-webhook-host", "127.0.0.1", "-webhook-port", strconv.Itoa(address.Port),
					"-metrics-bind-address", p.metrics, "-health-probe-bind-address", "0", "-enable-http2="+strconv.FormatBool(http2))
			}
			p.process = start(t, address.String(), env, binary, args...)
			programs = append(programs, p)
		}
	}
	return programs
}
