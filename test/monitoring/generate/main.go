// Command generate writes dashboard.json and prometheusrule.yaml into examples/monitoring.
// `make generate` runs it, from its own directory.
package main

import (
	"log"
	"os"
	"strings"
)

const dir = "../../../examples/monitoring/"

func main() {
	files, err := generate()
	if err != nil {
		log.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(dir+name, content, 0o644); err != nil { //nolint:gosec // Source files.
			log.Fatal(err)
		}
	}
}

func generate() (map[string][]byte, error) {
	alerts, err := os.ReadFile(dir + "alerts.yaml")
	if err != nil {
		return nil, err
	}
	runbook, err := os.ReadFile(dir + "../../docs/runbook.md")
	if err != nil {
		return nil, err
	}
	dashboard, err := dashboardJSON(string(runbook))
	return map[string][]byte{"dashboard.json": dashboard, "prometheusrule.yaml": prometheusRule(string(alerts))}, err
}

// prometheusRule indents a rule file into a spec, which keeps its comments.
func prometheusRule(rules string) []byte {
	rule := []byte(`# Generated from alerts.yaml by "make generate". Do not edit.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: admission-webhooks
spec:
`)
	_, groups, _ := strings.Cut(rules, "\ngroups:")
	for line := range strings.Lines("groups:" + groups) {
		if line != "\n" {
			rule = append(rule, "  "...)
		}
		rule = append(rule, line...)
	}
	return rule
}
