package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/text"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

// The SDK is generated from Grafana's schema. Its strict decoder knows the fields, and its
// constants are the values that each enumeration allows.
func TestDashboardFitsGrafanasSchema(t *testing.T) {
	runtime := cog.NewRuntime()
	runtime.RegisterDataqueryVariant(prometheus.VariantConfig())
	runtime.RegisterPanelcfgVariant(stat.VariantConfig())
	runtime.RegisterPanelcfgVariant(table.VariantConfig())
	runtime.RegisterPanelcfgVariant(text.VariantConfig())
	runtime.RegisterPanelcfgVariant(timeseries.VariantConfig())
	sdk, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/grafana/grafana-foundation-sdk/go").Output()
	if err != nil {
		t.Fatal(err)
	}
	faults := func(file string) []string {
		var decoded dashboard.Dashboard //nolint:staticcheck // Older Grafanas read only this schema.
		// The strict decoder reports success as an empty list of errors, and then drops values.
		if err := new(dashboard.Dashboard).UnmarshalJSONStrict([]byte(file)); err != nil && err.Error() != "" { //nolint:staticcheck // The same.
			return []string{err.Error()}
		}
		if err := errors.Join(json.Unmarshal([]byte(file), &decoded), decoded.Validate()); err != nil {
			return []string{err.Error()}
		}
		return badEnumerations(t, strings.TrimSpace(string(sdk)), reflect.ValueOf(decoded))
	}

	file, _ := os.ReadFile(dir + "dashboard.json")
	if got := faults(string(file)); len(got) > 0 {
		t.Errorf("%q", got)
	}
	for right, wrong := range map[string]string{`"orientation": "auto"`: `"orientation": ""`, `"mode": "multi"`: `"mode": ""`, `"graphMode"`: `"graphmode"`} {
		if len(faults(strings.Replace(string(file), right, wrong, 1))) == 0 {
			t.Errorf("%s passes", wrong)
		}
	}
}

func badEnumerations(t *testing.T, sdk string, v reflect.Value) (bad []string) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return badEnumerations(t, sdk, v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			bad = append(bad, badEnumerations(t, sdk, v.Index(i))...)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			bad = append(bad, badEnumerations(t, sdk, v.Field(i))...)
		}
	case reflect.String:
		if v.Type().PkgPath() != "" && !slices.Contains(allowed(t, sdk, v.Type()), v.String()) {
			return []string{v.Type().Name() + " " + v.String()}
		}
	}
	return bad
}

var allowedByType = map[reflect.Type][]string{}

func allowed(t *testing.T, sdk string, enumeration reflect.Type) []string {
	if allowedByType[enumeration] == nil {
		source, err := os.ReadFile(filepath.Join(sdk, filepath.Base(enumeration.PkgPath()), "types_gen.go"))
		if err != nil {
			t.Fatal(err)
		}
		for _, constant := range regexp.MustCompile(` `+enumeration.Name()+` = "(.*)"`).FindAllSubmatch(source, -1) {
			allowedByType[enumeration] = append(allowedByType[enumeration], string(constant[1]))
		}
	}
	return allowedByType[enumeration]
}
