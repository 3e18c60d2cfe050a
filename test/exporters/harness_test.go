package exporters_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/log"
	lognoop "go.opentelemetry.io/otel/log/noop"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/propagation"
	tracenoop "go.opentelemetry.io/otel/trace/noop"

	"github.com/otelwebhook/admission/exporters"
)

// These tests set the environment and the global providers, so none is parallel.

func TestMain(m *testing.M) {
	// A developer's own settings must not send test data anywhere.
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "OTEL_") {
			_ = os.Unsetenv(name)
		}
	}
	m.Run()
}

// env holds variables, without their "OTEL_".
type env map[string]string

func (e env) set(t *testing.T) {
	for name, value := range e {
		t.Setenv("OTEL_"+name, value)
	}
	t.Cleanup(func() {
		otel.SetTracerProvider(tracenoop.NewTracerProvider())
		otel.SetMeterProvider(metricnoop.NewMeterProvider())
		otel.SetLoggerProvider(lognoop.NewLoggerProvider())
	})
}

// setup calls Setup under e, and returns a function that shuts it down.
func setup(t *testing.T, e env, opts ...exporters.Option) (flush func()) {
	t.Helper()
	e.set(t)
	shutdown, err := exporters.Setup(t.Context(), opts...)
	if err != nil {
		t.Fatal(err)
	}
	flush = func() {
		if err := shutdown(context.Background()); err != nil {
			t.Error(err)
		}
	}
	t.Cleanup(flush)
	return flush
}

const traceID = "0af7651916cd43dd8448eb211c80319c"

// emit records a span, a count and an event through the global providers, under an
// unsampled parent such as an API server sends.
func emit() {
	ctx := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": "00-" + traceID + "-b7ad6b7169203331-00"})
	ctx, span := otel.Tracer("test").Start(ctx, "a.span")
	defer span.End()
	count(ctx, "a.count")
	var event log.Record
	event.SetEventName("an.event")
	otel.GetLoggerProvider().Logger("test").Emit(ctx, event)
}

func count(ctx context.Context, name string) {
	counter, _ := otel.Meter("github.com/otelwebhook/admission/otelwebhook").Int64Counter(name)
	counter.Add(ctx, 1)
}

func listen(t *testing.T) (listener net.Listener, port string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return listener, port
}

// prometheusEnv serves Prometheus on a free loopback port.
func prometheusEnv(t *testing.T) (e env, url string) {
	listener, port := listen(t)
	listener.Close()
	return env{"METRICS_EXPORTER": "prometheus", "EXPORTER_PROMETHEUS_HOST": "127.0.0.1", "EXPORTER_PROMETHEUS_PORT": port},
		"http://127.0.0.1:" + port + "/metrics"
}

func scrape(t *testing.T, url, accept string) string {
	t.Helper()
	r, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	r.Header.Set("Accept", accept)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("scrape: %s: %s", response.Status, body)
	}
	return string(body)
}

func wantContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%.3000s", part, text)
		}
	}
}

// redirectStdout returns a function that reads what has been written so far.
func redirectStdout(t *testing.T) func() string {
	file, err := os.CreateTemp(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	stdout := os.Stdout
	os.Stdout = file
	t.Cleanup(func() {
		os.Stdout = stdout
		file.Close()
	})
	return func() string {
		os.Stdout = stdout
		text, _ := os.ReadFile(file.Name())
		return string(text)
	}
}
