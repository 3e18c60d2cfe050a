package exporters_test

import (
	"maps"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"github.com/otelwebhook/admission/exporters"
	"github.com/otelwebhook/admission/otelwebhook"
)

func TestSampling(t *testing.T) {
	keep := exporters.WithKeepDeniedAndFailed()
	for name, tt := range map[string]struct {
		sampler, arg string
		option       exporters.Option
		want         string
	}{
		"default":           {want: "allowed denied failed"},
		"parent based":      {sampler: "parentbased_always_on"},
		"ratio":             {sampler: "TraceIDRatio", arg: "0"},
		"ratio, no arg":     {sampler: "traceidratio", want: "allowed denied failed"},
		"keep":              {sampler: "parentbased_traceidratio", arg: "0.5", option: keep, want: "denied failed"},
		"keep, all sampled": {sampler: "always_on", option: keep, want: "allowed denied failed"},
	} {
		for _, nested := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				output := redirectStdout(t)
				flush := setup(t, env{"TRACES_EXPORTER": "console", "TRACES_SAMPLER": tt.sampler, "TRACES_SAMPLER_ARG": tt.arg}, tt.option)
				h := hook()
				if nested {
					traced := otelhttp.NewHandler(h, "")
					h = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
						r.Header.Set("User-Agent", "kube-apiserver-admission")
						traced.ServeHTTP(w, r)
					})
				}
				for _, answer := range []string{allowed, denied, failed} {
					call(h, answer)
				}
				flush()
				var got []string
				for _, match := range regexp.MustCompile(`"admission.outcome":"(\w+)"`).FindAllStringSubmatch(output(), -1) {
					got = append(got, match[1])
				}
				if strings.Join(got, " ") != tt.want {
					t.Errorf("nested %t: exported %q, want %q", nested, got, tt.want)
				}
			})
		}
	}
}

func TestKeepingCostsOtherSpansNothing(t *testing.T) {
	redirectStdout(t)
	setup(t, env{"TRACES_EXPORTER": "console", "TRACES_SAMPLER": "always_off"}, exporters.WithKeepDeniedAndFailed())
	recording := map[string]bool{}
	call(otelhttp.NewHandler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		recording["other server"] = trace.SpanFromContext(r.Context()).IsRecording()
	}), ""), "")
	call(otelwebhook.NewHandler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		recording["admission"] = trace.SpanFromContext(r.Context()).IsRecording()
		_, child := otel.Tracer("").Start(r.Context(), "child")
		recording["child"] = child.IsRecording()
	})), "")
	if want := map[string]bool{"other server": false, "admission": true, "child": false}; !maps.Equal(recording, want) {
		t.Errorf("recording: %v", recording)
	}
}
