package main

import (
	"bytes"
	"errors"
	"os"
	"reflect"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, _ := os.ReadFile(dir + name); !bytes.Equal(got, want) {
			t.Errorf("%s is stale: run make generate", name)
		}
	}
}

func TestPrometheusRuleHoldsTheAlerts(t *testing.T) {
	alerts, _ := os.ReadFile(dir + "alerts.yaml")
	var want map[string]any
	var got struct{ Spec map[string]any }
	if err := errors.Join(yaml.Unmarshal(alerts, &want), yaml.Unmarshal(prometheusRule(string(alerts)), &got)); err != nil {
		t.Fatal(err)
	}
	if len(want) == 0 || !reflect.DeepEqual(got.Spec, want) {
		t.Errorf("got spec %v, want %v", got.Spec, want)
	}
}
