//go:build e2e

package integration

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/otelwebhook/admission/internal/telemetrytest"
)

type dashboardPanel struct {
	Type, Title string
	Targets     []struct{ Expr, LegendFormat, Interval string }
}

// dashboardPanels returns the panels with the variables as Grafana fills them in for
// "All", and for a data source that it takes to have a sample every 15 s.
func dashboardPanels(t *testing.T, p prometheus) []dashboardPanel {
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
		Panels []dashboardPanel
	}
	must(t, json.Unmarshal(readFile(t, root+"examples/monitoring/dashboard.json"), &dashboard))
	values := []string{"$__range", "1h"}
	for _, variable := range dashboard.Templating.List {
		if variable.Type != "query" {
			continue
		}
		args := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(strings.NewReplacer(values...).Replace(variable.Query))
		var all []string
		for _, sample := range p.check(t, fmt.Sprintf("group by (%s) (%s)", args[2], args[1]), true) {
			all = append(all, strings.ReplaceAll(regexp.QuoteMeta(string(sample.Metric[model.LabelName(args[2])])), `\`, `\\`))
		}
		values = append(values, "$"+variable.Name, "("+strings.Join(all, "|")+")")
	}
	for _, panel := range dashboard.Panels {
		for i, target := range panel.Targets {
			least, _ := time.ParseDuration(target.Interval)
			window := model.Duration(4 * max(least, 15*time.Second)).String()
			panel.Targets[i].Expr = strings.NewReplacer(append(values, "$__rate_interval", window)...).Replace(target.Expr)
		}
	}
	return dashboard.Panels
}

// checkDashboard wants data in every panel: the traffic has something for each.
func checkDashboard(t *testing.T, p prometheus) {
	panels := dashboardPanels(t, p)
	for _, panel := range panels {
		if (panel.Type == "row") != (len(panel.Targets) == 0) {
			t.Errorf("%s %q has %d queries", panel.Type, panel.Title, len(panel.Targets))
		}
		for _, target := range panel.Targets {
			result := p.check(t, target.Expr, true)
			if _, _, _, err := p.QueryRange(t.Context(), target.Expr, promv1.Range{Start: time.Now().Add(-time.Minute), End: time.Now(), Step: time.Second}); err != nil {
				t.Errorf("%s: %v", panel.Title, err)
			}
			for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1) {
				if !slices.ContainsFunc(result, func(s *model.Sample) bool { return s.Metric[model.LabelName(label[1])] != "" }) {
					t.Errorf("%s: no series has the legend's %s", panel.Title, label[0])
				}
			}
		}
	}
	checkSampleAMinute(t, p, panels)
}

// checkSampleAMinute repeats the traffic so far each minute, with one sample for each, and
// asks every panel between two samples.
func checkSampleAMinute(t *testing.T, p prometheus, panels []dashboardPanel) {
	cases := "tests:\n- interval: 1m\n  input_series:\n"
	for _, sample := range p.query(t, `{__name__=~"(apiserver_)?admission_webhook_.*|target_info"}`) {
		cases += fmt.Sprintf("  - {series: %q, values: 0+%fx10}\n", sample.Metric, sample.Value)
	}
	cases += "  promql_expr_test:\n"
	for _, panel := range panels {
		for _, target := range panel.Targets {
			cases += fmt.Sprintf("  - {expr: %q, eval_time: 9m30s, exp_samples: [{value: 1}]}\n", "group(("+target.Expr+") > -Inf)")
		}
	}
	checkCases(t, cases)
}

func TestE2EDashboardValues(t *testing.T) {
	ca, certDir := telemetrytest.NewCA(t), t.TempDir()
	telemetrytest.Mount(t, certDir, ca.Issue(time.Hour, hosts...))
	scanner, _ := startScanner(t)
	webhook := startNetHTTP(t, build(t, examples+"nethttp"), "values", certDir, scanner)
	p := startPrometheus(t, nil, []*program{webhook})

	pod := readFile(t, root+"testdata/requests/pod-create-generatename.json")
	for _, image := range append(slices.Repeat([]string{"app:1"}, 10), "app", "slow:1", "slow:1", "app:latest") {
		webhook.post(t, ca, "/validate", regexp.MustCompile(`"image":"[^"]*"`).ReplaceAll(pod, []byte(`"image":"`+image+`"`)))
	}
	p.awaitScrapes(t)

	want := map[string]map[string]float64{
		"Failed calls":                  {"": 2.0 / 14},
		"Denied calls":                  {"": 1.0 / 14},
		"Handler errors":                {"": 0},
		"Unchecked writes":              {"": 0},
		"Calls by outcome":              {"allowed": 11, "denied": 1, "failed": 2},
		"Failures by error type":        {"/validate timeout": 2},
		"Denials by reason and code":    {"/validate 403 LatestTag": 1},
		"Denials by resource":           {"CREATE pods": 1},
		"Denials by namespace and rule": {"shop pinned-images": 1},
		"Allowed with a warning":        {"/validate shop tagged-images": 1},
	}
	for _, panel := range dashboardPanels(t, p) {
		values, checked := want[panel.Title]
		if !checked {
			continue
		}
		delete(want, panel.Title)
		if panel.Title == "Denials by reason and code" {
			checkDenialWithoutCode(t, panel.Targets[0].Expr)
		}
		result := p.query(t, panel.Targets[0].Expr)
		for _, sample := range result {
			legend := regexp.MustCompile(`{{\w+}}`).ReplaceAllStringFunc(panel.Targets[0].LegendFormat, func(label string) string {
				return string(sample.Metric[model.LabelName(strings.Trim(label, "{}"))])
			})
			if value, ok := values[legend]; !ok || math.Abs(float64(sample.Value)-value) > 1e-9 {
				t.Errorf("%s: %q is %v, want %v", panel.Title, legend, sample.Value, values)
			}
		}
		if len(result) != len(values) {
			t.Errorf("%s: got %v, want %v", panel.Title, result, values)
		}
	}
	if len(want) > 0 {
		t.Errorf("no panels for %v", want)
	}
}

func checkDenialWithoutCode(t *testing.T, query string) {
	const series = `admission_webhook_requests_total{job="values", admission_webhook_name="/validate", admission_outcome="denied", admission_code="%d"}`
	cases := fmt.Sprintf(`tests:
- interval: 1m
  input_series: [{series: '`+series+`', values: _x9 1}, {series: '`+series+`', values: 5x8 7}]
  promql_expr_test: [{expr: %q, eval_time: 9m, exp_samples: [{labels: '{admission_webhook_name="/validate", admission_code="400"}', value: 3}]}]
`, 200, 400, query)
	checkCases(t, cases)
}

func checkCases(t *testing.T, cases string) {
	run(t, ".", lookPath(t, "promtool"), "test", "rules", writeFile(t, t.TempDir(), "cases.yaml", []byte(cases)))
}
