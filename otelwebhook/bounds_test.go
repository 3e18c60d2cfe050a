package otelwebhook_test

import (
	"bytes"
	"fmt"
	"net/http"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/otelwebhook/admission/internal/telemetrytest"
	"github.com/otelwebhook/admission/otelwebhook"
	"github.com/otelwebhook/admission/semconv"
)

// word spells n in CamelCase.
func word(n int) string {
	return "R" + strings.Map(func(digit rune) rune { return digit - '0' + 'a' }, strconv.Itoa(n))
}

// varied answers call number n in one of several ways, with a reason and a code of its own.
func varied(n int) (http.HandlerFunc, labels) {
	status := fmt.Sprintf(`"status":{"reason":%q,"code":%d}`, word(n), 100+n%397)
	switch n % 7 {
	case 0:
		return answering(review(podUID, `"allowed":true,`+status)), labels{"outcome": "allowed", "allowed": "true"}
	case 1:
		return answering(review("other", status)), labels{"outcome": "failed", "allowed": "false", "error.type": "uid_mismatch"}
	case 2:
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(300 + n%691) }, labels{"outcome": "failed", "error.type": "http_status"}
	case 3:
		return answering(""), labels{"outcome": "failed", "error.type": "malformed_response"}
	case 4:
		return answering(review(podUID, `"status":{"code":`+strconv.Itoa(500+n)+`}`)), labels{"outcome": "denied", "allowed": "false", "error.type": "handler_error"}
	}
	return answering(review(podUID, status)), labels{"outcome": "denied", "allowed": "false"}
}

func TestSeriesAreBounded(t *testing.T) {
	const calls = 10_000
	for _, named := range []int{0, 100, 300} {
		t.Run(fmt.Sprint(named, " named hooks"), func(t *testing.T) {
			tel := telemetrytest.New(t)
			var current http.Handler
			next := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { current.ServeHTTP(w, r) })
			handlers := []http.Handler{otelwebhook.NewHandler(next, tel.Options()...)}
			for i := range named {
				handlers = append(handlers, muxOf("/"+word(i)+"/", otelwebhook.NewHandler(next, tel.Options(otelwebhook.WithName(word(i)))...)))
			}
			pod, want := recorded(t, "configmap-create.json"), map[[3]string]int64{}
			pod = regexp.MustCompile(`"uid":"[^"]*"`).ReplaceAll(pod, []byte(`"uid":"`+podUID+`"`))
			for n := range calls {
				var l labels
				current, l = varied(n)
				want[[3]string{l["outcome"], l["allowed"], l["error.type"]}]++
				r := newRequest(bytes.ReplaceAll(pod, []byte("configmaps"), []byte(word(n))))
				r.URL.Path, r.Host = "/"+word(n%len(handlers)-1)+"/"+word(n), fmt.Sprintf("%s:%d", word(n), n)
				serve(handlers[n%len(handlers)], r)
			}
			// The first of its kind, after every table is full.
			current = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("boom") })
			serve(handlers[0], newRequest(pod))
			want[[3]string{"failed", "", "panic"}]++

			for _, name := range tel.Names() {
				tel.WantCount(name, labels{"otel.metric.overflow": "true"}, 0)
			}
			var failures int64
			for key, count := range want {
				tel.WantCount(semconv.RequestsName, labels{"outcome": key[0], "allowed": key[1], "error.type": key[2]}, count)
				if key[0] == "failed" {
					failures += count
					tel.WantCount(semconv.FailuresName, labels{"error.type": key[2]}, count)
				}
			}
			tel.WantCount(semconv.ResponsesName, nil, calls+1-failures)
			tel.WantCount(semconv.ResponsesName, labels{"allowed": "true"}, want[[3]string{"allowed", "true", ""}])
			tel.WantCount(semconv.DurationName, labels{"outcome": "failed"}, failures)
			tel.WantCount(semconv.TimeoutUtilizationName, nil, calls+1)
			tel.WantCount("http.server.request.duration", nil, calls)
			if named == 100 {
				tel.WantCount(semconv.RequestsName, labels{"webhook.name": word(99)}, calls/101)
			}
		})
	}
}

// allocated returns the bytes that f allocates. The test must not be parallel.
func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestRequestsTakeConstantMemory(t *testing.T) {
	const size = 25 << 20
	repeat := func(s string) string { return strings.Repeat(s, size/len(s)) }
	inEnvelope := func(members string) []byte {
		return bytes.Replace(recorded(t, podFile), []byte(`"namespace"`), []byte(members+`,"namespace"`), 1)
	}
	for name, body := range map[string]func() []byte{
		"one string":   func() []byte { return podOfSize(t, size) },
		"escapes":      func() []byte { return podWith(t, `"a":"`+repeat(`\"}\\`)+`"`) },
		"depth":        func() []byte { return podWith(t, `"a":`+repeat("[ ")+repeat("] ")) },
		"one key":      func() []byte { return podWith(t, `"`+repeat("k")+`":1`) },
		"one number":   func() []byte { return podWith(t, `"a":`+repeat("1")) },
		"a name":       func() []byte { return inEnvelope(`"name":"` + repeat(`\u00e9`) + `"`) },
		"many members": func() []byte { return inEnvelope(repeat(`"n\u0061me":"\n`+strings.Repeat("a", 50)+`",`) + `"a":1`) },
	} {
		t.Run(name, func(t *testing.T) {
			tel, r := telemetrytest.New(t), newRequest(body())
			h := otelwebhook.NewHandler(answering(allow), tel.Options()...)
			if got := allocated(func() { serve(h, r) }); got >= 256<<10 {
				t.Errorf("allocated %d bytes", got)
			}
			wantHas(t, spanLabels(tel), labels{"outcome": "allowed", "dry_run": "false"})
		})
	}
}

func TestAnswerSizeLimit(t *testing.T) {
	const limit = 32 << 20
	for size, want := range map[int]string{limit: "allowed", limit + 1: "unknown"} {
		answer := allow + strings.Repeat(" ", size-len(allow))
		for name, next := range map[string]http.Handler{"plain": answering(answer), "gzip": compressing(answering(answer))} {
			t.Run(name+" "+want, func(t *testing.T) {
				tel := telemetrytest.New(t)
				server := listen(t, plainHTTP1, otelwebhook.NewHandler(next, tel.Options()...))
				if _, got, err := post(t.Context(), server, "/hook", recorded(t, podFile)); got != answer {
					t.Errorf("the client got %d of %d bytes, %v", len(got), size, err)
				}
				wantHas(t, spanLabels(tel), labels{"outcome": want, "error.type": ""})
				tel.WantCount(semconv.ResponsesName, nil, map[string]int64{"allowed": 1}[want])
				tel.WantCount(semconv.FailuresName, nil, 0)
			})
		}
	}
}

func TestAllocations(t *testing.T) {
	body := recorded(t, podFile)
	for _, answer := range []string{"plain", "patch", "echo"} {
		next := canned(cannedAnswer(t, answer, body))
		ours := testing.AllocsPerRun(200, caller(newProviders("sampled").ours(next), body))
		alone := testing.AllocsPerRun(200, caller(newProviders("sampled").otelhttp(next), body))
		if ours > alone+30 {
			t.Errorf("%s answer: %v allocations against otelhttp's %v", answer, ours, alone)
		}
	}
}
