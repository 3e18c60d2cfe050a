package otelwebhook_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/otelwebhook/admission/internal/telemetrytest"
	"github.com/otelwebhook/admission/otelwebhook"
)

// repeated joins n copies of format, in each of which %d is its number.
func repeated(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(format, "%d", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

// patchShapes are the ways in which a patch and its object can grow. Each returns a
// custom resource's spec, and operations on it.
var patchShapes = []struct {
	name  string
	small int
	make  func(n int) (spec, operations string)
}{
	{"keys", 4000, func(n int) (string, string) {
		return `{` + repeated(n, `"key-%d":"a"`) + `}`, `{"op":"add","path":"/spec/team","value":"a"}`
	}},
	{"elements", 4000, func(n int) (string, string) {
		return `[` + repeated(n, `"a"`) + `]`, `{"op":"add","path":"/spec/0","value":"a"}`
	}},
	{"depth", 90, func(n int) (string, string) {
		level := `{"pad":"` + strings.Repeat("x", 200) + `","a":`
		return strings.Repeat(level, n) + `{}` + strings.Repeat("}", n), `{"op":"add","path":"/spec` + strings.Repeat("/a", n) + `/b","value":1}`
	}},
	{"depth-and-operations", 90, func(n int) (string, string) {
		var steps []string
		for i := range n {
			steps = append(steps, `{"op":"add","path":"/spec`+strings.Repeat("/a", i/10)+`/b","value":1}`)
		}
		return strings.Repeat(`{"a":`, 100) + `{}` + strings.Repeat("}", 100), strings.Join(steps, ",")
	}},
	{"operations", 450, func(n int) (string, string) {
		return `{}`, repeated(n, `{"op":"add","path":"/spec/key-%d","value":"a"}`)
	}},
	{"operations-on-keys", 450, func(n int) (string, string) {
		return `{` + repeated(8*n, `"key-%d":"a"`) + `}`, repeated(n, `{"op":"remove","path":"/spec/key-%d"}`)
	}},
	{"operations-on-elements", 450, func(n int) (string, string) {
		return `[` + repeated(8*n, `"a"`) + `]`, repeated(n, `{"op":"move","from":"/spec/0","path":"/spec/%d"}`)
	}},
	{"test", 1500, func(n int) (string, string) {
		spec := `{` + repeated(n, `"key-%d":"a"`) + `}`
		return spec, `{"op":"test","path":"/spec","value":` + spec + `}`
	}},
}

func shapedCall(t testing.TB, spec, operations string) (request, answer []byte) {
	request = withUID(recorded(t, "../patches/widget-create.json"))
	return bytes.Replace(request, []byte(`"spec":`), []byte(`"spec":`+spec+`,"status":`), 1), []byte(patching("[" + operations + "]"))
}

// The benchmark would look linear too if a limit cut the work short.
func TestPatchShapesAreJudged(t *testing.T) {
	for _, shape := range patchShapes {
		tel := telemetrytest.New(t)
		spec, operations := shape.make(10 * shape.small)
		request, answer := shapedCall(t, spec, operations)
		serve(otelwebhook.NewHandler(canned(answer), tel.Options()...), newRequest(request))
		if got := spanLabels(tel); got["outcome"] != "allowed" {
			t.Errorf("%s: got %v", shape.name, got)
		}
	}
}

// BenchmarkPatchGrowth is what `make bench-patch` runs.
func BenchmarkPatchGrowth(b *testing.B) {
	for _, shape := range patchShapes {
		for _, n := range []int{shape.small, 10 * shape.small} {
			spec, operations := shape.make(n)
			request, answer := shapedCall(b, spec, operations)
			b.Run(fmt.Sprint(shape.name, "/", n), func(b *testing.B) {
				benchmark(b, newProviders("sampled").ours(canned(answer)), request, false)
			})
		}
	}
}
