package integration

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	root     = "../../"
	examples = "github.com/otelwebhook/admission/examples/"
)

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
	"signal": "os/signal", "syscall": "syscall", "slog": "log/slog", "logr": "github.com/go-logr/logr", "testing": "testing",
	"otlp": "github.com/otelwebhook/admission/exporters/otlp", "otelprom": "github.com/otelwebhook/admission/exporters/prometheus",
	"webhooktest": "github.com/otelwebhook/admission/otelwebhook/webhooktest", "corev1": "k8s.io/api/core/v1", "runtime": "k8s.io/apimachinery/pkg/runtime",
	"admission": "sigs.k8s.io/controller-runtime/pkg/webhook/admission", "regexp": "regexp",
	"context": "context", "http": "net/http", "time": "time",
	"otelwebhook": "github.com/otelwebhook/admission/otelwebhook", "exporters": "github.com/otelwebhook/admission/exporters",
	"attribute": "go.opentelemetry.io/otel/attribute", "trace": "go.opentelemetry.io/otel/trace",
	"sdktrace": "go.opentelemetry.io/otel/sdk/trace", "sdkmetric": "go.opentelemetry.io/otel/sdk/metric",
	"tls": "crypto/tls", "registry": "github.com/otelwebhook/admission/otelwebhook/registry", "apierrors": "k8s.io/apimachinery/pkg/api/errors",
	"metricsserver": "sigs.k8s.io/controller-runtime/pkg/metrics/server", "promhttp": "github.com/prometheus/client_golang/prometheus/promhttp",
	"admissionv1": "k8s.io/api/admission/v1", "metav1": "k8s.io/apimachinery/pkg/apis/meta/v1", "rest": "k8s.io/client-go/rest",
	"ctrl": "sigs.k8s.io/controller-runtime", "webhook": "sigs.k8s.io/controller-runtime/pkg/webhook", "metrics": "sigs.k8s.io/controller-runtime/pkg/metrics",
}

const snippetFrame = `func _(ctx context.Context, mux *http.ServeMux, validate http.Handler, response *admissionv1.AdmissionResponse,
	t *testing.T, handler admission.Handler, config *rest.Config, options ctrl.Options, tracerProvider *sdktrace.TracerProvider, meterProvider *sdkmetric.MeterProvider) error {
%s
return nil
}`

var keepSnippets = flag.String("snippets", "", "write the manual's Go snippets to this directory, for hack/install-check")

func TestSnippetsCompile(t *testing.T) {
	dir, overlay := cmp.Or(*keepSnippets, t.TempDir()), map[string]string{}
	here, _ := os.Getwd()
	for i, s := range snippets(t, "go") {
		code, source := fmt.Sprintf(snippetFrame, "//line "+s.page+":1\n"+s.code), "package snippets\n"
		for name, path := range snippetImports {
			if regexp.MustCompile(`[^\w./]` + name + `\.[A-Z]`).MatchString(code) {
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
	entries, rules := anchors(t, root+"docs/runbook.md"), string(readFile(t, root+"examples/monitoring/alerts.yaml"))
	cases := string(readFile(t, "../monitoring/alerts_test.yaml")) + string(readFile(t, "../monitoring/incidents_test.yaml"))
	alerts := regexp.MustCompile(`(?s)- alert: (\w+).*?runbook_url: \S+/docs/runbook.md#(\w+)`).FindAllStringSubmatch(rules, -1)
	if len(alerts) == 0 || len(alerts) != strings.Count(rules, "- alert:") {
		t.Fatalf("%d alerts have a link", len(alerts))
	}
	for _, alert := range alerts {
		if alert[2] != strings.ToLower(alert[1]) || !slices.Contains(entries, alert[2]) {
			t.Errorf("%s has no runbook entry at #%s", alert[1], alert[2])
		}
		if !strings.Contains(cases, `{alertname="`+alert[1]+`"}`) {
			t.Errorf("%s needs a case in which it fires", alert[1])
		}
	}
	ofCalls, _, _ := strings.Cut(string(readFile(t, root+"semconv/values.go")), "on [HandshakeFailuresName]")
	ofCalls += string(readFile(t, root+"semconv/conversion.go"))
	for _, value := range regexp.MustCompile(`ErrorTypeKey.String\("(\w+)"\)`).FindAllStringSubmatch(ofCalls, -1) {
		if !slices.Contains(entries, value[1]) {
			t.Errorf("the error type %s has no runbook entry", value[1])
		}
	}
}
