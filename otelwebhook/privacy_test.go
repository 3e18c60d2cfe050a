package otelwebhook_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/attribute"

	"github.com/otelwebhook/admission/internal/telemetrytest"
	"github.com/otelwebhook/admission/otelwebhook"
	"github.com/otelwebhook/admission/semconv"
)

// exported returns every string in the telemetry, by where it stands.
func exported(tel *telemetrytest.Telemetry) map[string][]string {
	texts := map[string][]string{}
	add := func(key string, values ...string) { texts[key] = append(texts[key], values...) }
	addAll := func(attributes []attribute.KeyValue) {
		for _, kv := range attributes {
			if kv.Value.Type() == attribute.STRINGSLICE {
				add(string(kv.Key), kv.Value.AsStringSlice()...)
			} else {
				add(string(kv.Key), kv.Value.String())
			}
		}
	}
	for _, span := range tel.Spans.Ended() {
		add("span", span.Name(), span.Status().Description)
		addAll(span.Attributes())
		for _, event := range span.Events() {
			add("span", event.Name)
			addAll(event.Attributes)
		}
	}
	for _, event := range tel.Events() {
		add("event", event.Body().String())
		addAll(telemetrytest.EventAttributes(&event))
	}
	for _, name := range tel.Names() {
		for _, p := range tel.Points(name) {
			add("metric", slices.Collect(maps.Values(p.Labels))...)
		}
	}
	return texts
}

// Each private part carries a marker of its own. All are 12 bytes long, so that
// their base64 forms can be looked for.
var markers = map[string]string{
	"path": "SECRET-PATHS", "object": "SECRET-OBJEC", "patch": "SECRET-PATCH", "audit": "SECRET-AUDIT", "garbage": "SECRET-GARBA", "groups": "SECRET-GROUP",
	"message": "SECRET-MESSA", "warning": "SECRET-WARNI", "reason": "SECRET-REASO", "panic": "SECRET-PANIC", "user": "SECRET-USERN",
}

func marked(part string) string {
	return markers[part] + " " + base64.StdEncoding.EncodeToString([]byte(markers[part]))
}

func TestNothingLeaks(t *testing.T) {
	request := strings.NewReplacer("wren@lab.example", marked("user"), "lab:devs", marked("groups"), "checkout", marked("groups"), `"app":"web"`, `"name":"`+marked("object")+`"`).
		Replace(string(podWith(t, `"name":"`+marked("object")+`","uid":"`+marked("object")+`"`)))
	talkative := fmt.Sprintf(`"status":{"code":500,"message":%q,"reason":%q,"details":{"name":%q}},"warnings":[%q],"auditAnnotations":{"a":%q}`,
		marked("message"), marked("reason"), marked("object"), marked("warning"), marked("audit"))
	handlers := []http.HandlerFunc{
		answering(review(podUID, talkative)),
		answering(review(marked("garbage"), talkative)),
		answering(patching(markers["patch"])),
		answering(patching(`[{"op":"` + marked("patch") + `","path":"/a"}]`)),
		answering(patching(`[{"op":"add","path":"/a","value":"` + marked("patch") + `"}]`)),
		answering(review(podUID, `"allowed":true,"patch":"W3t9XQ==","patchType":"`+marked("patch")+`"`)),
		answering(patching(`[{"op":"add","path":"/` + marked("path") + `/a","value":"` + marked("patch") + `"}]`)),
		answering(patching(`[{"op":"add","path":"/spec/priority","value":"` + marked("patch") + `"}]`)),
		answering(patching(`[{"op":"test","path":"/name","value":"` + marked("patch") + `"}]`)),
		answering(marked("garbage")),
		answering(`{"kind":"` + marked("garbage") + `","response":{}}`),
		answering(review(podUID, `"allowed":"`+marked("garbage")+`"`)),
		answering(request),
		func(w http.ResponseWriter, _ *http.Request) { http.Error(w, marked("garbage"), http.StatusBadGateway) },
		func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Type", marked("garbage")) },
		func(http.ResponseWriter, *http.Request) { panic(marked("panic")) },
	}
	for name, tt := range map[string]struct {
		option otelwebhook.Option
		want   []string
	}{
		"default":  {},
		"paths":    {otelwebhook.WithPatchPaths(), []string{"path in admission.patch.paths"}},
		"users":    {otelwebhook.WithUserNames(), []string{"user in user.name"}},
		"messages": {otelwebhook.WithMessages(), []string{"message in admission.message", "panic in admission.message", "reason in admission.reason_text", "warning in admission.warnings"}},
	} {
		for _, nested := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " nested=", nested), func(t *testing.T) {
				tel, errs := telemetrytest.New(t), handledErrors(t)
				for _, next := range handlers {
					h := otelwebhook.NewHandler(next, tel.Options(tt.option)...)
					if nested {
						h = otelhttp.NewHandler(h, "", otelhttp.WithTracerProvider(tel.TracerProvider))
					}
					serve(h, newRequest([]byte(request)))
					if !nested { // There, a panic in other traffic is the outer otelhttp's to report.
						serve(h, newRequest([]byte(marked("garbage"))))
					}
				}
				texts := exported(tel)
				texts["error handler"] = errs()
				var got []string
				for where, values := range texts {
					for part := range markers {
						if slices.ContainsFunc(strings.Fields(marked(part)), func(form string) bool { return strings.Contains(strings.Join(values, " "), form) }) {
							got = append(got, part+" in "+where)
						}
					}
				}
				if slices.Sort(got); !slices.Equal(got, tt.want) {
					t.Errorf("found %q, want %q", got, tt.want)
				}
			})
		}
	}
}

func TestSystemUsersAreNamed(t *testing.T) {
	const user = "system:serviceaccount:kube-system:replicaset-controller"
	tel := telemetrytest.New(t)
	serve(otelwebhook.NewHandler(answering(allow), tel.Options()...),
		newRequest([]byte(strings.Replace(string(recorded(t, podFile)), "wren@lab.example", user, 1))))
	wantHas(t, spanLabels(tel), labels{"user.name": user})
}

func TestEveryStringIsValidAndShort(t *testing.T) {
	bad := "a\xff" + strings.Repeat("€", 2000)
	request := strings.ReplaceAll(`{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","request":{"uid":"@","operation":"@",
		"kind":{"group":"@","version":"@","kind":"@"},"resource":{"group":"@","resource":"@"},"subResource":"@","name":"@","namespace":"@",
		"userInfo":{"username":"@"},"object":{"metadata":{"generateName":"@"}}}}`, "@", bad)
	answer := strings.ReplaceAll(review("@", `"status":{"message":"@","reason":"@"},"warnings":["@"`+strings.Repeat(`,"w"`, 99)+`]`), "@", bad)

	tel := telemetrytest.New(t)
	for _, option := range []otelwebhook.Option{nil, otelwebhook.WithName(bad)} {
		for _, next := range []http.Handler{answering(answer), http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(bad) })} {
			for _, body := range []string{request, strings.Replace(request, `"name"`, `"other"`, 1)} {
				r := newRequest([]byte(body))
				r.URL.Path, r.Host, r.Pattern = "/"+bad, bad, "/"+bad
				r.Header.Set("User-Agent", bad)
				r.Header.Set("X-Forwarded-For", bad)
				serve(otelwebhook.NewHandler(next, tel.Options(option, otelwebhook.WithMessages(), otelwebhook.WithUserNames())...), r)
			}
		}
	}
	texts := exported(tel)
	for where, values := range texts {
		limit := map[bool]int{true: 1024, false: 256}[where == "admission.message"]
		for _, value := range values {
			if !utf8.ValidString(value) || len(value) > limit {
				t.Errorf("%s: %d bytes, valid %t", where, len(value), utf8.ValidString(value))
			}
		}
	}
	for where, want := range map[string]int{"admission.message": 1024, "admission.object.name": 256, "url.path": 254, "user_agent.original": 256} {
		if got := len(texts[where][0]); got != want {
			t.Errorf("%s has %d bytes, want %d", where, got, want)
		}
	}
}

func TestTokenInThePathIsReplaced(t *testing.T) {
	const kept = "/validate-infrastructure-cluster-x-k8s-io-v1beta2-awsmanagedcontrolplane"
	hexToken := strings.Repeat("0123456789abcdef", 4)
	for path, want := range map[string]string{
		"/validate/" + hexToken:                              "/validate/REDACTED",
		"/validate/" + strings.ToUpper(hexToken[:32]) + "/a": "/validate/REDACTED/a",
		"/3F2504E0-4f89-11d3-9a0c-0305e82c3301/mutate":       "/REDACTED/mutate",
		"/validate/token-" + hexToken:                        "/validate/REDACTED",
		kept:                                                 kept,
	} {
		tel := telemetrytest.New(t)
		hook := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != path {
				t.Errorf("the handler got %s", r.URL.Path)
			}
			answering(deny)(w, r)
		})
		wrap := func(h http.Handler, opts ...otelwebhook.Option) http.Handler {
			return otelwebhook.NewHandler(h, tel.Options(opts...)...)
		}
		traced := otelhttp.NewMiddleware("", otelhttp.WithTracerProvider(tel.TracerProvider), otelhttp.WithMeterProvider(tel.MeterProvider))
		operator := otelwebhook.WrapServer(muxServer{http.NewServeMux()}, tel.Options()...)
		operator.Register(path, hook)
		shared := withEntries(t, "Validating", entry("a", path, "Fail", anyRequest), entry("b", path, "Fail", anyRequest))
		for _, h := range []http.Handler{
			wrap(hook), wrap(muxOf(path, hook)), muxOf(path, wrap(hook)), wrap(http.HandlerFunc(muxOf(path, hook).ServeHTTP)), operator.WebhookMux(),
			traced(wrap(muxOf(path, hook))), traced(muxOf(path, wrap(hook))), muxOf(path, traced(wrap(hook))), wrap(hook, shared),
		} {
			serve(h, requestTo(t, path))
			spans := tel.Spans.Ended()
			wantHas(t, telemetrytest.LabelsOf(spans[len(spans)-1].Attributes()), labels{"webhook.name": want, "url.path": want})
		}
		tel.WantCount(semconv.RequestsName, labels{"webhook.name": want, "webhook.type": "validating", "outcome": "denied"}, map[bool]int64{false: 1, true: 2}[path == kept])
		for where, values := range exported(tel) {
			if path != want && strings.Contains(strings.Join(values, " "), path) {
				t.Errorf("%s is in %s", path, where)
			}
		}
	}
}
