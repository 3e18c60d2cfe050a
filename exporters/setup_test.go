package exporters_test

import (
	"bytes"
	"encoding/json"
	"log"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel"

	"github.com/otelwebhook/admission/exporters"
	"github.com/otelwebhook/admission/internal/telemetrytest"
)

// wantNoProviders fails if f installs a provider.
func wantNoProviders(t *testing.T, f func()) {
	t.Helper()
	tracer, meter, logger := otel.GetTracerProvider(), otel.GetMeterProvider(), otel.GetLoggerProvider()
	f()
	if tracer != otel.GetTracerProvider() || meter != otel.GetMeterProvider() || logger != otel.GetLoggerProvider() {
		t.Error("a provider was installed")
	}
}

func TestNothingToExport(t *testing.T) {
	disabled, _ := prometheusEnv(t)
	disabled["SDK_DISABLED"], disabled["EXPORTER_OTLP_ENDPOINT"] = "TRUE", newBackend(t, false).url
	for name, tt := range map[string]struct {
		env   env
		hints int
	}{
		"nothing set": {nil, 1},
		"none":        {env{"TRACES_EXPORTER": "none", "METRICS_EXPORTER": "none", "LOGS_EXPORTER": "none"}, 0},
		"disabled":    {disabled, 0},
	} {
		t.Run(name, func(t *testing.T) {
			var logged bytes.Buffer
			log.SetOutput(&logged)
			defer log.SetOutput(os.Stderr)
			wantNoProviders(t, func() { setup(t, tt.env) })
			call(hook(), denied)
			if got := strings.Count(logged.String(), "set OTEL_EXPORTER_OTLP_ENDPOINT"); got != tt.hints {
				t.Errorf("logged %q, want %d hints", &logged, tt.hints)
			}
		})
	}
}

func TestBadValueNamesItsVariable(t *testing.T) {
	_, taken := listen(t)
	endpoint := newBackend(t, false).url
	for _, tt := range [][2]string{
		{"SDK_DISABLED", "1"},
		{"TRACES_EXPORTER", "jaeger"},
		{"LOGS_EXPORTER", "prometheus"},
		{"METRICS_EXPORTER", "none,otlp"},
		{"TRACES_SAMPLER", "sometimes"},
		{"TRACES_SAMPLER_ARG", "10%"},
		{"TRACES_SAMPLER_ARG", "NaN"},
		{"PROPAGATORS", "w3c"},
		{"RESOURCE_ATTRIBUTES", "team"},
		{"RESOURCE_ATTRIBUTES", "team=%ff"},
		{"METRIC_EXPORT_INTERVAL", "30s"},
		{"EXPORTER_OTLP_ENDPOINT", "user:SECRET@localhost:1"},
		{"EXPORTER_OTLP_ENDPOINT", endpoint + "\n"},
		{"EXPORTER_OTLP_LOGS_ENDPOINT", "127.0.0.1:1"},
		{"EXPORTER_OTLP_PROTOCOL", "http"},
		{"EXPORTER_OTLP_HEADERS", "Authorization: Bearer SECRET"},
		{"EXPORTER_OTLP_METRICS_HEADERS", "key=SECRET,"},
		{"EXPORTER_OTLP_COMPRESSION", "zstd"},
		{"EXPORTER_OTLP_TIMEOUT", "5s"},
		{"EXPORTER_OTLP_INSECURE", "yes"},
		{"EXPORTER_OTLP_CERTIFICATE", "doc.go"},
		{"EXPORTER_OTLP_CLIENT_KEY", "missing.pem"},
		{"EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "deltas"},
		{"EXPORTER_PROMETHEUS_PORT", "tcp://127.0.0.1:9464"},
		{"EXPORTER_PROMETHEUS_PORT", taken},
	} {
		t.Run(tt[0], func(t *testing.T) {
			e, _ := prometheusEnv(t)
			port := e["EXPORTER_PROMETHEUS_PORT"]
			e["METRICS_EXPORTER"], e["EXPORTER_OTLP_ENDPOINT"], e["TRACES_SAMPLER"] = "otlp,prometheus", endpoint, "traceidratio"
			e[tt[0]] = tt[1]
			e.set(t)
			running := sdkGoroutines()
			wantNoProviders(t, func() {
				shutdown, err := exporters.Setup(t.Context())
				if err == nil || strings.Count(err.Error(), "OTEL_"+tt[0]) != 1 || strings.Contains(err.Error(), "SECRET") {
					t.Errorf("got error %v", err)
				}
				telemetrytest.Eventually(t, "the SDK to stop", func() bool { return sdkGoroutines() <= running })
				listener, err := net.Listen("tcp", "127.0.0.1:"+port)
				if err != nil {
					t.Fatalf("the port is still open: %v", err)
				}
				listener.Close()
				if err := shutdown(t.Context()); err != nil {
					t.Error(err)
				}
			})
		})
	}
}

func sdkGoroutines() int {
	stacks := make([]byte, 1<<20)
	return bytes.Count(stacks[:runtime.Stack(stacks, true)], []byte("created by go.opentelemetry.io/"))
}

func TestConsole(t *testing.T) {
	output := redirectStdout(t)
	flush := setup(t, env{"TRACES_EXPORTER": "console", "METRICS_EXPORTER": "console", "LOGS_EXPORTER": "console"})
	call(hook(), denied)
	flush()
	lines := slices.Collect(strings.Lines(output()))
	if len(lines) != 3 || slices.ContainsFunc(lines, func(line string) bool { return !json.Valid([]byte(line)) }) {
		t.Fatalf("want a JSON line for each signal, got %q", lines)
	}
	for _, content := range signalContent {
		wantContains(t, strings.Join(lines, ""), content)
	}
	event := lines[slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "admission.decision") })]
	wantContains(t, event, traceID, `"web"`, "Timestamp")
}

func TestPropagators(t *testing.T) {
	for value, want := range map[string][]string{
		"":                       {"baggage", "traceparent", "tracestate"},
		"TraceContext , jaeger,": {"traceparent", "tracestate", "uber-trace-id"},
		"none":                   nil,
	} {
		setup(t, env{"PROPAGATORS": value, "TRACES_EXPORTER": "none"})
		if got := slices.Sorted(slices.Values(otel.GetTextMapPropagator().Fields())); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", value, got, want)
		}
	}
}
