package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/otelwebhook/admission/internal/telemetrytest"
	"github.com/otelwebhook/admission/otelwebhook"
)

const root = "../../"

func pages(t *testing.T) []string {
	docs, _ := filepath.Glob(root + "docs/*.md")
	if len(docs) == 0 {
		t.Fatal("no docs")
	}
	return append(docs, root+"README.md", root+"CHANGELOG.md")
}

type snippet struct{ page, code string }

func snippets(t *testing.T, language string) (found []snippet) {
	for _, page := range pages(t) {
		for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(readFile(t, page)), -1) {
			found = append(found, snippet{strings.TrimPrefix(page, root), match[1]})
		}
	}
	if len(found) == 0 {
		t.Fatalf("no %s snippets", language)
	}
	return found
}

// A snippet may use these packages, and the parameters of snippetFrame.
var snippetImports = map[string]string{
	"context": "context", "http": "net/http", "time": "time",
	"otelwebhook": "github.com/otelwebhook/admission/otelwebhook", "exporters": "github.com/otelwebhook/admission/exporters",
	"attribute": "go.opentelemetry.io/otel/attribute", "trace": "go.opentelemetry.io/otel/trace",
	"sdktrace": "go.opentelemetry.io/otel/sdk/trace", "sdkmetric": "go.opentelemetry.io/otel/sdk/metric",
	"admissionv1": "k8s.io/api/admission/v1", "metav1": "k8s.io/apimachinery/pkg/apis/meta/v1", "rest": "k8s.io/client-go/rest",
	"ctrl": "sigs.k8s.io/controller-runtime", "webhook": "sigs.k8s.io/controller-runtime/pkg/webhook", "metrics": "sigs.k8s.io/controller-runtime/pkg/metrics",
}

const snippetFrame = `func _(ctx context.Context, mux *http.ServeMux, validate http.Handler, response *admissionv1.AdmissionResponse,
	config *rest.Config, options ctrl.Options, tracerProvider *sdktrace.TracerProvider, meterProvider *sdkmetric.MeterProvider) error {
%s
return nil
}`

func TestSnippetsCompile(t *testing.T) {
	dir, overlay := t.TempDir(), map[string]string{}
	here, _ := os.Getwd()
	for i, s := range snippets(t, "go") {
		code, source := fmt.Sprintf(snippetFrame, "//line "+s.page+":1\n"+s.code), "package snippets\n"
		for name, path := range snippetImports {
			if regexp.MustCompile(`[^\w.]` + name + `\.[A-Z]`).MatchString(code) {
				source += fmt.Sprintf("import %s %q\n", name, path)
			}
		}
		name := fmt.Sprintf("snippet%d.go", i)
		overlay[filepath.Join(here, "snippets", name)] = writeFile(t, dir, name, []byte(source+code))
	}
	description, _ := json.Marshal(map[string]map[string]string{"Replace": overlay})
	if output, err := exec.Command("go", "build", "-overlay", writeFile(t, dir, "overlay.json", description), "./snippets").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func anchors(t *testing.T, page string) (found []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(string(readFile(t, page)), -1) {
		found = append(found, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return found
}

func TestLinks(t *testing.T) {
	for _, page := range pages(t) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(string(readFile(t, page)), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil || link[2] != "" && !slices.Contains(anchors(t, target), link[2]) {
				t.Errorf("%s: broken link %s", page, link[0])
			}
		}
	}
}

func TestRunbookIsComplete(t *testing.T) {
	entries, rules := anchors(t, root+"docs/runbook.md"), string(readFile(t, "../monitoring/alerts.yaml"))
	cases := string(readFile(t, "../monitoring/alerts_test.yaml"))
	alerts := regexp.MustCompile(`(?s)- alert: (\w+).*?runbook_url: \S+/docs/runbook.md#(\w+)`).FindAllStringSubmatch(rules, -1)
	if len(alerts) == 0 || len(alerts) != strings.Count(rules, "- alert:") {
		t.Fatalf("%d alerts have a link", len(alerts))
	}
	for _, alert := range alerts {
		if alert[2] != strings.ToLower(alert[1]) || !slices.Contains(entries, alert[2]) {
			t.Errorf("%s has no runbook entry at #%s", alert[1], alert[2])
		}
		if !strings.Contains(cases, "alertname: "+alert[1]+"\n") || !strings.Contains(cases, "alertname: "+alert[1]+"}") {
			t.Errorf("%s needs a case that fires and a quiet one", alert[1])
		}
	}
	for _, value := range regexp.MustCompile(`ErrorTypeKey.String\("(\w+)"\)`).FindAllSubmatch(readFile(t, root+"semconv/values.go"), -1) {
		if !slices.Contains(entries, string(value[1])) {
			t.Errorf("the error type %s has no runbook entry", value[1])
		}
	}
}

// tableRows returns the cells, without backticks, of the rows under a heading of the
// telemetry reference.
func tableRows(t *testing.T, heading string) (rows [][]string) {
	_, section, _ := strings.Cut(string(readFile(t, root+"docs/telemetry.md")), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n#")
	for line := range strings.Lines(section) {
		if strings.HasPrefix(line, "| `") {
			rows = append(rows, strings.Split(strings.Trim(strings.ReplaceAll(line, "`", ""), "| \n"), " | "))
		}
	}
	if len(rows) == 0 {
		t.Fatalf("no table under %q", heading)
	}
	return rows
}

type documentedMetric struct {
	name, prometheus, kind, unit string
	attributes                   []string // without "admission."
}

func documentedMetrics(t *testing.T) (metrics []documentedMetric) {
	for _, row := range tableRows(t, "Metrics") {
		metrics = append(metrics, documentedMetric{row[0], row[1], row[2], row[3], strings.Split(row[4], ", ")})
	}
	return metrics
}

// emitEverything makes calls that between them have every attribute.
func emitEverything(t *testing.T) *telemetrytest.Telemetry {
	tel := telemetrytest.New(t)
	for _, file := range []string{"pod-create-generatename-mutating.json", "deployment-status-update.json"} {
		request := string(readFile(t, root+"testdata/requests/"+file))
		for _, response := range []string{
			`"allowed":true,"patch":"W3sib3AiOiJyZW1vdmUiLCJwYXRoIjoiL2EifV0=","warnings":["w"]`,
			`"status":{"code":500,"reason":"free text","message":"m"}`,
			`"allowed":"malformed"`,
		} {
			otelwebhook.NewHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				fmt.Fprintf(w, `{"response":{%s}}`, response)
			}), tel.Options(otelwebhook.WithMessages(), otelwebhook.WithUserNames())...).ServeHTTP(httptest.NewRecorder(),
				httptest.NewRequest(http.MethodPost, "/?timeout=10s", strings.NewReader(strings.Replace(request, "k8s.io/v1", "k8s.io/v1beta1", 1))))
		}
	}
	return tel
}

func TestReferenceMatchesAttributes(t *testing.T) {
	typeNames := map[attribute.Type]string{
		attribute.STRING: "string", attribute.BOOL: "bool", attribute.INT64: "int", attribute.FLOAT64: "double", attribute.STRINGSLICE: "string[]",
	}
	emitted, documented := map[string]string{}, map[string]string{}
	for _, span := range emitEverything(t).Spans.Ended() {
		for _, kv := range span.Attributes() {
			if len(telemetrytest.Admission([]attribute.KeyValue{kv})) > 0 {
				emitted[string(kv.Key)] = typeNames[kv.Value.Type()]
			}
		}
	}
	for _, row := range tableRows(t, "Attributes of metrics, spans and events") {
		documented[row[0]] = row[2]
		if row[1] != strings.ReplaceAll(row[0], ".", "_") {
			t.Errorf("%s is not %s in Prometheus", row[0], row[1])
		}
	}
	for _, row := range tableRows(t, "Attributes of spans and events only") {
		documented[row[0]] = row[1]
	}
	if !maps.Equal(emitted, documented) {
		t.Errorf("\n   emitted %v\ndocumented %v", emitted, documented)
	}
}

func TestReferenceMatchesMetrics(t *testing.T) {
	tel, scrape := emitEverything(t), string(readFile(t, root+"exporters/testdata/scrape.txt"))
	emitted, documented := map[string]string{}, map[string]string{}
	for name, m := range tel.Metrics() {
		kind, keys := "histogram", labels{}
		if sum, ok := m.Data.(metricdata.Sum[int64]); ok {
			kind = map[bool]string{true: "counter", false: "up-down counter"}[sum.IsMonotonic]
		}
		for _, point := range tel.Points(name) {
			maps.Copy(keys, point.Labels)
		}
		if !strings.HasPrefix(name, "http.") {
			emitted[name] = fmt.Sprintln(kind, m.Unit, slices.Sorted(maps.Keys(keys)))
		}
	}
	for _, m := range documentedMetrics(t) {
		documented[m.name] = fmt.Sprintln(m.kind, m.unit, slices.Sorted(slices.Values(m.attributes)))
		if !strings.Contains(scrape, "# HELP "+m.prometheus+" "+tel.Metrics()[m.name].Description+"\n") {
			t.Errorf("%s is not %s in the scrape", m.name, m.prometheus)
		}
	}
	if !maps.Equal(emitted, documented) {
		t.Errorf("\n   emitted %v\ndocumented %v", emitted, documented)
	}
}
