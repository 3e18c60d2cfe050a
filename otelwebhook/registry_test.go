package otelwebhook_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/otelwebhook/admission/internal/telemetrytest"
	"github.com/otelwebhook/admission/otelwebhook"
	"github.com/otelwebhook/admission/otelwebhook/registry"
	"github.com/otelwebhook/admission/semconv"
)

// entry returns a webhook of a configuration, in flow-style YAML.
func entry(name, path, policy, rule string) string {
	return fmt.Sprintf(`{name: %s, failurePolicy: %s, clientConfig: {service: {name: hooks, namespace: policy, path: %s}},
  rules: [{apiGroups: ["*"], apiVersions: ["*"], %s}]}`, name, policy, path, rule)
}

const anyRequest = `operations: ["*"], resources: ["*/*"]`

func withEntries(t testing.TB, kind string, entries ...string) otelwebhook.Option {
	r, err := registry.Parse([]byte("kind: " + kind + "WebhookConfiguration\nwebhooks: [" + strings.Join(entries, ",") + "]"))
	if err != nil {
		t.Fatal(err)
	}
	return otelwebhook.WithRegistry(r)
}

func TestRegistryNamesTheCall(t *testing.T) {
	shared := withEntries(t, "Validating",
		entry("pods", "/hook/", "Fail", `operations: [CREATE], resources: [pods]`),
		entry("exec", "/hook", "Ignore", `operations: [CONNECT], resources: [pods/exec]`),
		entry("workloads", "/hook", "Ignore", `operations: [UPDATE], resources: [deployments]`),
		entry("cluster", "/hook", "Fail", `operations: [CREATE], resources: ["*"], scope: Cluster`),
		entry("secrets-a", "/hook", "Ignore", `operations: [CREATE], resources: [secrets, configmaps]`),
		entry("secrets-b", "/hook", "Ignore", `operations: [CREATE], resources: [secrets]`),
		entry("configmaps", "/hook", "Fail", `operations: [CREATE], resources: [configmaps]`))
	for file, want := range map[string][3]string{
		podFile:                         {"pods", "Fail", "false"},
		"pod-exec-connect.json":         {"exec", "Ignore", "true"},
		"deployment-update.json":        {"workloads", "Ignore", "true"},
		"namespace-create.json":         {"cluster", "Fail", "false"},
		"secret-create.json":            {"/hook", "Ignore", "true"},
		"configmap-create.json":         {"/hook"},
		"deployment-status-update.json": {"/hook"},
	} {
		tel := telemetrytest.New(t)
		serve(otelwebhook.NewHandler(answering("broken"), tel.Options(shared)...), newRequest(recorded(t, file)))
		wantHas(t, spanLabels(tel), labels{"webhook.name": want[0], "webhook.type": "validating", "webhook.failure_policy": want[1], "failed_open": want[2]})
		tel.WantCount(semconv.RequestsName, labels{"webhook.name": want[0], "failed_open": want[2]}, 1)
	}
}

func TestOptionsWinOverTheRegistry(t *testing.T) {
	tel := telemetrytest.New(t)
	h := otelwebhook.NewHandler(answering(patching(benchPatches["Pod"])), tel.Options(
		otelwebhook.WithName("mine"), otelwebhook.WithType(otelwebhook.Mutating), withEntries(t, "Validating", entry("theirs", "/hook", "Ignore", anyRequest)), otelwebhook.WithRegistry(nil))...)
	serve(h, requestTo(t, "/hook"))
	wantHas(t, spanLabels(tel), labels{"webhook.name": "mine", "outcome": "allowed", "webhook.failure_policy": "Ignore"})
	for _, p := range tel.Points(semconv.FailuresName) {
		wantHas(t, p.Labels, labels{"webhook.name": "mine"})
	}
}

func TestFirstFailOpenRaisesASeriesThatWasZero(t *testing.T) {
	tel := telemetrytest.New(t)
	server := otelwebhook.WrapServer(muxServer{http.NewServeMux()}, tel.Options(withEntries(t, "Mutating",
		entry("open", "/validate-a", "Ignore", anyRequest), entry("closed", "/b", "Fail", anyRequest), entry("elsewhere", "/c", "Fail", anyRequest)))...)
	for _, path := range []string{"/validate-a", "/b", "/unlisted"} {
		server.Register(path, answering("broken"))
	}
	before, names := map[string]int64{}, map[string]int{}
	for _, p := range tel.Points(semconv.FailuresName) {
		before[fmt.Sprint(p.Labels)] = p.Count
		names[p.Labels["webhook.name"]]++
	}
	if got := fmt.Sprint(names); got != "map[/unlisted:9 closed:9 elsewhere:9 open:17]" {
		t.Errorf("series by name: %s", got)
	}
	serve(server.WebhookMux(), requestTo(t, "/validate-a"))
	wantHas(t, spanLabels(tel), labels{"webhook.type": "mutating"})
	raised := moved(tel, semconv.FailuresName)[0]
	wantEqual(t, raised.Labels, labels{"webhook.name": "open", "webhook.type": "mutating", "error.type": "malformed_response", "failed_open": "true"})
	if count, existed := before[fmt.Sprint(raised.Labels)]; !existed || count != 0 {
		t.Error("the series was not there at zero")
	}
}

func TestLargeRegistry(t *testing.T) {
	entries := []string{entry("a", "/hook", "Ignore", `operations: [CREATE], resources: [pods]`), entry("b", "/hook", "Fail", `operations: [UPDATE], resources: [pods]`)}
	for n := range 1000 {
		entries = append(entries, entry(word(n), "/"+word(n), "Ignore", anyRequest))
	}
	large, body, tel := withEntries(t, "Validating", entries...), recorded(t, podFile), telemetrytest.New(t)
	allocations := func(option otelwebhook.Option) float64 {
		return testing.AllocsPerRun(200, caller(otelwebhook.NewHandler(canned([]byte(allow)), option, otelwebhook.WithMeterProvider(tel.MeterProvider)), body))
	}
	if with, without := allocations(large), allocations(nil); with > without && !raceDetector {
		t.Errorf("%v allocations with the registry, %v without", with, without)
	}
	tel.WantNoOverflow()
	if got := len(tel.Points(semconv.FailuresName)); got < 1800 {
		t.Errorf("only %d failure series: the room was not filled", got)
	}
}
