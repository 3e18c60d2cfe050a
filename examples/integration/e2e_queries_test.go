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
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/otelwebhook/admission/internal/telemetrytest"
)

// unknownNames returns the metrics and labels that query names and Prometheus lacks.
// Such a query is no error to Prometheus: it just stays empty.
func (p prometheus) unknownNames(t *testing.T, query string) (unknown []string) {
	expr, err := parser.NewParser(parser.Options{}).ParseExpr(query)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	need := func(under parser.Node, names ...string) {
		have := p.labelsUnder(t, under)
		for _, name := range names {
			if !have[name] {
				unknown = append(unknown, fmt.Sprintf("%s in %s", name, under))
			}
		}
	}
	parser.Inspect(expr, func(node parser.Node, _ []parser.Node) error {
		switch n := node.(type) {
		case *parser.VectorSelector:
			for _, matcher := range n.LabelMatchers { // __name__ is one of them
				need(n, matcher.Name)
			}
		case *parser.AggregateExpr:
			need(n.Expr, n.Grouping...)
		case *parser.BinaryExpr:
			if m := n.VectorMatching; m != nil {
				need(n.LHS, m.MatchingLabels...)
				need(n.RHS, m.MatchingLabels...)
				need(n, m.Include...)
			}
		case *parser.Call:
			if n.Func.Name == "label_replace" {
				need(n.Args[0], n.Args[3].(*parser.StringLiteral).Val)
			}
		}
		return nil
	})
	return unknown
}

// labelsUnder returns the labels of the metrics in an expression, and those it adds.
func (p prometheus) labelsUnder(t *testing.T, expr parser.Node) map[string]bool {
	have := map[string]bool{}
	parser.Inspect(expr, func(node parser.Node, _ []parser.Node) error {
		if call, ok := node.(*parser.Call); ok && call.Func.Name == "label_replace" {
			have[call.Args[1].(*parser.StringLiteral).Val] = true
		}
		if selector, ok := node.(*parser.VectorSelector); ok {
			for _, sample := range p.query(t, selector.Name) {
				for name := range sample.Metric {
					have[string(name)] = true
				}
			}
		}
		return nil
	})
	return have
}

// check runs a query, and returns its result.
func (p prometheus) check(t *testing.T, query string, mustHaveData bool) model.Vector {
	t.Helper()
	result := p.query(t, query)
	if unknown := p.unknownNames(t, query); len(unknown) > 0 {
		t.Errorf("%s\nnames what does not exist: %q", query, unknown)
	}
	if mustHaveData && !slices.ContainsFunc(result, func(s *model.Sample) bool { return !math.IsNaN(float64(s.Value)) }) {
		t.Errorf("%s\nreturns no data", query)
	}
	return result
}

func checkTheCheck(t *testing.T, p prometheus) {
	for _, typo := range []string{
		`rate(admission_webhook_request_total[1m])`,
		`admission_webhook_requests_total{outcome="denied"}`,
		`sum by (admission_reason) (admission_webhook_responses_total)`,
		`admission_webhook_failures_total unless on (name) apiserver_admission_webhook_fail_open_count`,
	} {
		if len(p.unknownNames(t, typo)) == 0 {
			t.Errorf("%s passes", typo)
		}
	}
}

func checkRules(t *testing.T, p prometheus) {
	firing := []string{"AdmissionWebhookCallsFailing", "AdmissionWebhookDenialsDiscarded", "AdmissionWebhookFailingOpen", "AdmissionWebhookHandlerErrors"}
	telemetrytest.Eventually(t, fmt.Sprint("exactly these alerts to fire: ", firing), func() bool {
		var got []string
		for _, sample := range p.query(t, `group by (alertname) (ALERTS{alertstate="firing"})`) {
			got = append(got, string(sample.Metric["alertname"]))
		}
		slices.Sort(got)
		return slices.Equal(got, firing)
	})
	rules, err := p.Rules(t.Context(), nil)
	must(t, err)
	if len(rules.Groups) != len(ruleFiles) {
		t.Fatalf("%d rule groups are loaded", len(rules.Groups))
	}
	for _, group := range rules.Groups {
		for _, rule := range group.Rules {
			var lastError string
			switch r := rule.(type) {
			case promv1.RecordingRule:
				lastError = r.LastError
				p.check(t, r.Query, true)
			case promv1.AlertingRule:
				lastError = r.LastError
				p.check(t, r.Query, false)
			}
			if lastError != "" {
				t.Errorf("%+v", rule)
			}
		}
	}
}

// checkDashboard wants data in every panel: the traffic has something for each.
func checkDashboard(t *testing.T, p prometheus) {
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr, LegendFormat string }
		}
	}
	must(t, json.Unmarshal(readFile(t, "../monitoring/dashboard.json"), &dashboard))
	// The variables get the value that Grafana gives them for "All".
	values := []string{"$__rate_interval", "5m", "$__range", "1h"}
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
		if (panel.Type == "row") != (len(panel.Targets) == 0) {
			t.Errorf("%s %q has %d queries", panel.Type, panel.Title, len(panel.Targets))
		}
		for _, target := range panel.Targets {
			query := strings.NewReplacer(values...).Replace(target.Expr)
			result := p.check(t, query, true)
			if _, _, _, err := p.QueryRange(t.Context(), query, promv1.Range{Start: time.Now().Add(-time.Minute), End: time.Now(), Step: time.Second}); err != nil {
				t.Errorf("%s: %v", panel.Title, err)
			}
			for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1) {
				if !slices.ContainsFunc(result, func(s *model.Sample) bool { return s.Metric[model.LabelName(label[1])] != "" }) {
					t.Errorf("%s: no series has the legend's %s", panel.Title, label[0])
				}
			}
		}
	}
}

// checkManual looks for the documented names in each program's scrape, and runs the
// queries in the docs.
func checkManual(t *testing.T, p prometheus, programs []*program) {
	for _, metric := range documentedMetrics(t) {
		name := metric.prometheus
		if metric.kind == "histogram" {
			name += "_bucket"
		}
		var by []string
		for _, row := range tableRows(t, "Attributes of metrics, spans and events") {
			// The traffic has no subresource.
			if key := strings.TrimPrefix(row[0], "admission."); slices.Contains(metric.attributes, key) && key != "subresource" {
				by = append(by, row[1])
			}
		}
		for _, program := range programs {
			p.check(t, fmt.Sprintf("sum by (%s) (%s{job=%q})", strings.Join(by, ","), name, program.service), true)
		}
	}
	for _, snippet := range snippets(t, "promql") {
		p.check(t, snippet.code, true)
	}
	exemplars, err := p.QueryExemplars(t.Context(), "admission_webhook_duration_seconds_bucket", time.Now().Add(-time.Hour), time.Now())
	if err != nil || len(exemplars) == 0 || exemplars[0].Exemplars[0].Labels["trace_id"] == "" {
		t.Errorf("exemplars: %v, %v", exemplars, err)
	}
}
