package integration

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
)

func runDemo(t *testing.T, env ...string) string {
	cmd := exec.Command(build(t, examples+"demo"))
	cmd.Env = append([]string{}, env...)
	out, err := cmd.Output()
	must(t, err)
	return string(out)
}

func TestDemo(t *testing.T) {
	out := runDemo(t)
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	if table, _, _ := strings.Cut(out, "\n\n"); !strings.Contains(string(readme), table) {
		t.Errorf("the README does not show the demo's table:\n%s", table)
	}
	for _, want := range []string{
		`wrong-uid +Ignore +deny 403 Forbidden +failed +uid_mismatch +stored\n`,
		`bad-patch +Ignore +allow with a patch +failed +invalid_patch +HTTP 500\n`,
		`(?s)kube-apiserver +Call validating webhook .*\ndemo-webhook +POST /validate +\| *=+ *\|`,
		`admission_webhook_failures_total{admission_webhook_name="validate.demo",admission_webhook_type="validating",error_type="timeout"} 1`,
	} {
		if !regexp.MustCompile(want).MatchString(out) {
			t.Errorf("no %s in:\n%s", want, out)
		}
	}
}

func TestDemoSendsEverythingOverOTLP(t *testing.T) {
	var mu sync.Mutex
	received := map[string]string{}
	backend := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		received[r.URL.Path] += string(body)
	}))
	runDemo(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+backend.URL)
	backend.Close()
	for _, want := range [][2]string{
		{"/v1/traces", "Call mutating webhook"},
		{"/v1/traces", "uid_mismatch"},
		{"/v1/metrics", "admission.webhook.failures"},
		{"/v1/logs", "admission.decision"},
	} {
		if !strings.Contains(received[want[0]], want[1]) {
			t.Errorf("%s got no %q", want[0], want[1])
		}
	}
}
