package otelwebhook_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/otelwebhook/admission/internal/telemetrytest"
	"github.com/otelwebhook/admission/otelwebhook"
)

// allowAll is a real handler: it decodes the request to answer it.
func allowAll(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var in admissionv1.AdmissionReview
	if json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &in) != nil || in.Request == nil {
		send(w, `{"response":{"uid":"","allowed":false,"status":{"metadata":{},"message":"bad request","code":400}}}`)
		return
	}
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{
		TypeMeta: in.TypeMeta, Response: &admissionv1.AdmissionResponse{UID: in.Request.UID, Allowed: true},
	})
}

// recordedRequests holds how each request's attributes differ from those of creating
// a ConfigMap in the namespace shop.
var recordedRequests = map[string]labels{
	"configmap-apply-create-mutating.json": {},
	"configmap-create-dryrun.json":         {"dry_run": "true"},
	"configmap-create-v1beta1.json":        {},
	"configmap-create.json":                {},
	"configmap-delete.json":                {"operation": "DELETE"},
	"configmap-deletecollection-1.json":    {"operation": "DELETE"},
	"configmap-patch.json":                 {"operation": "UPDATE"},
	"customresource-create.json":           {"resource": "widgets.lab.example", "object.api_version": "lab.example/v1", "object.kind": "Widget"},
	"deployment-status-update.json":        {"operation": "UPDATE", "resource": "deployments.apps", "subresource": "status", "object.api_version": "apps/v1", "object.kind": "Deployment"},
	"deployment-update.json":               {"operation": "UPDATE", "resource": "deployments.apps", "object.api_version": "apps/v1", "object.kind": "Deployment"},
	"namespace-create.json":                {"resource": "namespaces", "object.kind": "Namespace", "object.namespace": "annex"},
	podFile:                                {"resource": "pods", "object.kind": "Pod", "object.generate_name": "web-7c9d8f6b5-"},
	"pod-create-generatename.json":         {"resource": "pods", "object.kind": "Pod"},
	"pod-exec-connect.json":                {"operation": "CONNECT", "resource": "pods", "subresource": "exec", "object.kind": "PodExecOptions"},
	"secret-create.json":                   {"resource": "secrets", "object.kind": "Secret"},
}

var jsonString = regexp.MustCompile(`"(\\.|[^"\\])*"`)

// spellings returns the same request written in other ways.
func spellings(t *testing.T, body []byte) map[string][]byte {
	var indented bytes.Buffer
	if err := json.Indent(&indented, body, "", "\t"); err != nil {
		t.Fatal(err)
	}
	return map[string][]byte{
		"as recorded":     body,
		"indented":        indented.Bytes(),
		"CRLF":            bytes.ReplaceAll(append([]byte("\n"), indented.Bytes()...), []byte("\n"), []byte("\r\n")),
		"byte order mark": append([]byte("\ufeff"), body...),
		"sorted":          reorder(body, strings.Compare),
		"reversed":        reorder(body, func(a, b string) int { return strings.Compare(b, a) }),
		"escaped": jsonString.ReplaceAllFunc(body, func(quoted []byte) []byte {
			var text string
			_ = json.Unmarshal(quoted, &text)
			escaped := []byte{'"'}
			for _, r := range text {
				escaped = fmt.Appendf(escaped, `\u%04X`, r)
			}
			return append(escaped, '"')
		}),
	}
}

func reorder(value []byte, compare func(a, b string) int) []byte {
	var members map[string]json.RawMessage
	if json.Unmarshal(value, &members) != nil || members == nil {
		return value
	}
	var parts [][]byte
	for _, key := range slices.SortedFunc(maps.Keys(members), compare) {
		parts = append(parts, fmt.Appendf(nil, "%q:%s", key, reorder(members[key], compare)))
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(parts, []byte(",")))
}

func TestRecordedRequests(t *testing.T) {
	if files, _ := os.ReadDir("../testdata/requests"); len(files) != len(recordedRequests)+1 {
		t.Fatalf("%d files, but %d expectations and the ConversionReview", len(files), len(recordedRequests))
	}
	splits := map[string]func(io.Reader) io.Reader{"bytes": iotest.OneByteReader, "halves": iotest.HalfReader, "whole": iotest.DataErrReader}
	for file, differences := range recordedRequests {
		var in admissionv1.AdmissionReview
		if err := json.Unmarshal(recorded(t, file), &in); err != nil {
			t.Fatal(err)
		}
		want := labels{
			"webhook.name": "/hook", "outcome": "allowed", "allowed": "true", "code": "200", "mutated": "false", "timeout": "10",
			"operation": "CREATE", "resource": "configmaps", "dry_run": "false",
			"object.api_version": "v1", "object.kind": "ConfigMap", "object.namespace": "shop",
			"request.uid": string(in.Request.UID), "object.name": in.Request.Name, "user.name": in.Request.UserInfo.Username,
		}
		maps.Copy(want, differences)
		maps.DeleteFunc(want, func(_, value string) bool { return value == "" })
		for spelling, body := range spellings(t, recorded(t, file)) {
			t.Run(file+"/"+spelling, func(t *testing.T) {
				tel := telemetrytest.New(t)
				h := otelwebhook.NewHandler(http.HandlerFunc(allowAll), tel.Options(otelwebhook.WithUserNames())...)
				for _, split := range splits {
					r := newRequest(body)
					r.Body = io.NopCloser(split(r.Body))
					serve(h, r)
					wantEqual(t, spanLabels(tel), want)
				}
			})
		}
	}
}

func TestOtherTrafficGetsOnlyHTTPTelemetry(t *testing.T) {
	probe := newRequest(nil)
	probe.Method, probe.Body = http.MethodGet, http.NoBody
	for name, tt := range map[string]struct {
		request *http.Request
		handler http.HandlerFunc
	}{
		"TokenReview":                   {newRequest([]byte(`{"kind":"TokenReview","spec":{}}`)), answering(`{"status":{}}`)},
		"unread, and without a timeout": {httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(recorded(t, podFile))), func(w http.ResponseWriter, _ *http.Request) { send(w, deny) }},
		"probe":                         {probe, answering("ok")},
		"junk":                          {newRequest([]byte("junk")), http.NotFound},
	} {
		t.Run(name, func(t *testing.T) {
			tel := telemetrytest.New(t)
			serve(otelwebhook.NewHandler(tt.handler, tel.Options()...), tt.request)
			wantEqual(t, telemetrytest.Admission(tel.Span().Attributes()), labels{})
			// Whether otelhttp has the sizes depends on its version.
			got := slices.DeleteFunc(tel.Names(), func(name string) bool { return strings.HasSuffix(name, ".body.size") })
			if !slices.Equal(got, []string{"http.server.request.duration"}) || len(tel.Events()) > 0 {
				t.Errorf("got metrics %v and %d events", got, len(tel.Events()))
			}
		})
	}
}
