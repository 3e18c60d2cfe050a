package exporters_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/log"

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
			logged := telemetrytest.Logged(t)
			wantNoProviders(t, func() { setup(t, tt.env) })
			emit()
			if got := strings.Count(logged(), "set OTEL_EXPORTER_OTLP_ENDPOINT"); got != tt.hints {
				t.Errorf("logged %q, want %d hints", logged(), tt.hints)
			}
		})
	}
}

func TestBadValueGetsOneWarningAndTheRestGoesOn(t *testing.T) {
	_, taken := listen(t)
	const all = "logs metrics trace"
	for _, tt := range []struct{ variable, value, wantExported string }{
		{"SDK_DISABLED", "0", all},
		{"TRACES_EXPORTER", "jaeger,otlp", all},
		{"LOGS_EXPORTER", "prometheus", all},
		{"METRICS_EXPORTER", "none,otlp", all},
		{"TRACES_SAMPLER", "xray", all},
		{"TRACES_SAMPLER", "parentbased_jaeger_remote", all},
		{"TRACES_SAMPLER_ARG", "10%", all},
		{"TRACES_SAMPLER_ARG", "NaN", all},
		{"CONFIG_FILE", "otel.yaml", all},
		{"RESOURCE_ATTRIBUTES", "\xff=a,zone=kept", all},
		{"PROPAGATORS", "w3c", all},
		{"RESOURCE_ATTRIBUTES", "team,zone=kept", all},
		{"RESOURCE_ATTRIBUTES", "team=%ff,zone=kept", all},
		{"SERVICE_NAME", "\xff", all},
		{"METRIC_EXPORT_INTERVAL", "30s", all},
		{"BSP_MAX_QUEUE_SIZE", "2000000000", all},
		{"BLRP_SCHEDULE_DELAY", "0", all},
		{"ATTRIBUTE_COUNT_LIMIT", "many", all},
		{"EXPORTER_OTLP_PROTOCOL", "http", all},
		{"EXPORTER_OTLP_COMPRESSION", "zstd", all},
		{"EXPORTER_OTLP_TIMEOUT", "5s", all},
		{"EXPORTER_OTLP_INSECURE", "yes", all},
		{"EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "deltas", all},
		{"EXPORTER_PROMETHEUS_PORT", taken, all},
		{"EXPORTER_OTLP_ENDPOINT", "user:SECRET@localhost:1", ""},
		{"EXPORTER_OTLP_LOGS_ENDPOINT", "127.0.0.1:1", "metrics trace"},
		{"EXPORTER_OTLP_TRACES_ENDPOINT", "http://", "logs metrics"},
		{"EXPORTER_OTLP_HEADERS", "Authorization: Bearer SECRET", ""},
		{"EXPORTER_OTLP_METRICS_HEADERS", "a=b,SECRET", "logs trace"},
		{"EXPORTER_OTLP_CERTIFICATE", "setup_test.go", ""},
		{"EXPORTER_OTLP_CLIENT_KEY", "SECRET", ""},
	} {
		t.Run(tt.variable, func(t *testing.T) {
			b, logged := newBackend(t, false), telemetrytest.Logged(t)
			e, url := prometheusEnv(t)
			e["METRICS_EXPORTER"], e["EXPORTER_OTLP_ENDPOINT"], e["TRACES_SAMPLER"], e["RESOURCE_ATTRIBUTES"] = "otlp,prometheus", b.url, "traceidratio", "zone=kept"
			e[tt.variable] = tt.value
			flush := setup(t, e)
			// The SDK reads the variables too, and may add a complaint of its own.
			lines := 1 + len(signalContent) - len(strings.Fields(tt.wantExported))
			if got := logged(); strings.Count(got, "variable=OTEL_"+tt.variable)+strings.Count(got, "OTEL_"+tt.variable+`"`) != 1 || strings.Count(got, "otelwebhook:") != lines || strings.Contains(got, "SECRET") {
				t.Fatalf("logged %s", got)
			}
			emit()
			if tt.variable != "EXPORTER_PROMETHEUS_PORT" && tt.variable != "METRICS_EXPORTER" {
				wantContains(t, scrape(t, url, ""), "a_count_total 1")
			}
			flush()
			var exported []string
			for signal := range signalContent {
				if strings.Contains(b.received(signal), "kept") {
					exported = append(exported, signal)
				}
			}
			if slices.Sort(exported); strings.Join(exported, " ") != tt.wantExported {
				t.Errorf("exported %q, want %q", exported, tt.wantExported)
			}
		})
	}
}

func TestUnknownPropagatorWithTheSDKDisabled(t *testing.T) {
	logged := telemetrytest.Logged(t)
	setup(t, env{"SDK_DISABLED": "true", "PROPAGATORS": "datadog,jaeger"})
	wantContains(t, logged(), "OTEL_PROPAGATORS", "datadog")
	if got := otel.GetTextMapPropagator().Fields(); !slices.Equal(got, []string{"uber-trace-id"}) {
		t.Errorf("propagates %v", got)
	}
}

func TestConsole(t *testing.T) {
	output := redirectStdout(t)
	flush := setup(t, env{"TRACES_EXPORTER": "console", "METRICS_EXPORTER": "console", "LOGS_EXPORTER": "console"})
	emit()
	flush()
	lines := slices.Collect(strings.Lines(output()))
	if len(lines) != 3 || slices.ContainsFunc(lines, func(line string) bool { return !json.Valid([]byte(line)) }) {
		t.Fatalf("want a JSON line for each signal, got %q", lines)
	}
	for _, content := range signalContent {
		wantContains(t, strings.Join(lines, ""), content)
	}
	wantContains(t, strings.Join(lines, ""), `"trace_id":"`+traceID+`"`)
}

func TestConsoleEventIsFlat(t *testing.T) {
	output := redirectStdout(t)
	flush := setup(t, env{"LOGS_EXPORTER": "console", "SERVICE_NAME": "policy"})
	var event log.Record
	event.SetEventName("an.event")
	event.SetTimestamp(time.Unix(1, 0))
	event.SetSeverity(log.SeverityWarn)
	event.SetBody(attribute.StringValue("two\nlines"))
	event.AddAttributes(attribute.Bool("a.flag", false), attribute.Int("a.code", 403), attribute.StringSlice("a.list", []string{`"`}))
	otel.GetLoggerProvider().Logger("test").Emit(t.Context(), event)
	flush()
	const want = `{"time":"1970-01-01T00:00:01Z","level":"WARN","msg":"two\nlines","event":"an.event","service.name":"policy",` +
		`"a.flag":false,"a.code":403,"a.list":["\""]}` + "\n"
	if got := output(); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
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

func TestTimeoutOfZeroIsNoLimit(t *testing.T) {
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		b, logged := newBackend(t, false), telemetrytest.Logged(t)
		flush := setup(t, env{
			"EXPORTER_OTLP_ENDPOINT": b.url, "EXPORTER_OTLP_PROTOCOL": protocol,
			"EXPORTER_OTLP_TIMEOUT": "0", "BSP_EXPORT_TIMEOUT": "0", "BLRP_EXPORT_TIMEOUT": "0", "METRIC_EXPORT_TIMEOUT": "0",
		})
		emit()
		flush()
		for signal, content := range signalContent {
			wantContains(t, b.received(signal), content)
		}
		if logged() != "" {
			t.Errorf("logged %s", logged())
		}
	}
}
