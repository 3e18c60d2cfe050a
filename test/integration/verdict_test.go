package integration

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"go.opentelemetry.io/otel/trace/noop"
	admissionv1 "k8s.io/api/admission/v1"
	registration "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/otelwebhook/admission/examples/demo/apiserver"
	"github.com/otelwebhook/admission/internal/answergen"
	"github.com/otelwebhook/admission/internal/telemetrytest"
	"github.com/otelwebhook/admission/otelwebhook"
)

// writeAnswer sends a generated body, now and then with an odd status, header or
// encoding, and describes what it sent.
func writeAnswer(g *answergen.Generator, w http.ResponseWriter, http2 bool, review *admissionv1.AdmissionReview) string {
	body, status := g.Body(review.APIVersion, string(review.Request.UID)), http.StatusOK
	if converted, err := yaml.JSONToYAML(body); g.OneIn(15) && err == nil {
		body = converted
	}
	plain := body
	if g.OneIn(15) {
		var zipped bytes.Buffer
		zip := gzip.NewWriter(&zipped)
		_, _ = zip.Write(body)
		_ = zip.Close()
		body = zipped.Bytes()[:zipped.Len()-answergen.Pick(g, 0, 0, 0, 3)]
		w.Header().Set("Content-Encoding", answergen.Pick(g, "gzip", "gzip", "GZip", "br"))
	}
	if g.OneIn(10) {
		w.Header().Set("Content-Type", answergen.Pick(g, "text/plain", "application/yaml", "json", "a b", "a/b; c", " application/json ", ""))
	}
	if g.OneIn(15) {
		w.Header().Set("Content-Length", answergen.Pick(g, strconv.Itoa(len(body)), strconv.Itoa(len(body)+1), "5", "0", "-1", "x"))
		if !http2 { // After a wrong length the server hangs up, and the next call must not race with that.
			w.Header().Set("Connection", "close")
		}
	}
	if g.OneIn(15) {
		status = answergen.Pick(g, 201, 204, 205, 206, 207, 304, 400, 403, 429, 500)
	}
	w.WriteHeader(status)
	_, _ = w.Write(body)
	return fmt.Sprintf("%d %v %q", status, w.Header(), plain)
}

// theirVerdict reads the conclusion from the error that the client gets under Fail.
func theirVerdict(err error) labels {
	status, _ := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		return labels{"outcome": "allowed"}
	case strings.HasPrefix(err.Error(), `admission webhook "property.test" denied the request`):
		return labels{"outcome": "denied", "client_code": strconv.Itoa(int(status.Status().Code))}
	case strings.Contains(err.Error(), "failed calling webhook"):
		return labels{"outcome": "failed"}
	}
	return labels{"outcome": "failed", "error.type": "invalid_patch"}
}

func TestOutcomeEqualsTheAPIServers(t *testing.T) {
	const answers = 1000
	for seed := range uint64(8) {
		mutating, version, http2 := seed&1 != 0, []string{"v1", "v1beta1"}[seed>>1&1], seed&4 != 0
		t.Run(fmt.Sprintf("mutating=%t %s http2=%t", mutating, version, http2), func(t *testing.T) {
			t.Parallel()
			tel := telemetrytest.New(t)
			var sent atomic.Value
			var calls atomic.Uint64
			server := httptest.NewUnstartedServer(otelwebhook.NewHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				var review admissionv1.AdmissionReview
				if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
					t.Error(err)
				}
				sent.Store(writeAnswer(answergen.New(seed<<32+calls.Add(1)), w, http2, &review))
			}), tel.Options(otelwebhook.WithType(map[bool]otelwebhook.Type{false: otelwebhook.Validating, true: otelwebhook.Mutating}[mutating]))...))
			server.EnableHTTP2, server.Config.ErrorLog = http2, log.New(io.Discard, "", 0)
			server.StartTLS()
			defer server.Close()
			api, err := apiserver.Start(t.Context(), apiserver.Webhook{
				Name: "property.test", URL: server.URL, CABundle: apiserver.BundleOf(server), Mutating: mutating, ReviewVersion: version, FailurePolicy: registration.Fail, TimeoutSeconds: 30,
			}, noop.NewTracerProvider())
			if err != nil {
				t.Fatal(err)
			}

			outcomes := map[string]int{}
			for i := range answers {
				operation := map[bool]admission.Operation{false: admission.Create, true: admission.Delete}[i%5 == 0]
				object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a", Namespace: "shop"}, Data: map[string]string{"a": "b"}}
				err := api.Admit(t.Context(), operation, object)
				want := theirVerdict(err)
				want["mutated"] = strconv.FormatBool(len(object.Data) > 1 || object.Data["a"] != "b")
				if got := telemetrytest.Admission(tel.Span().Attributes()); !got.Has(want) {
					t.Fatalf("answer %d: %s\nthe API server: %v\nwe: %v", i, sent.Load(), err, got)
				}
				outcomes[want["outcome"]]++
			}
			if min(outcomes["allowed"], outcomes["denied"], outcomes["failed"]) < answers/20 {
				t.Errorf("too few of some outcome to compare: %v", outcomes)
			}
		})
	}
}

func TestPatchOutcomeEqualsTheAPIServers(t *testing.T) {
	const patches = 400
	tel := telemetrytest.New(t)
	var patch atomic.Value
	server := httptest.NewTLSServer(otelwebhook.NewHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			t.Error(err)
		}
		_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, Patch: []byte(patch.Load().(string)), PatchType: new(admissionv1.PatchTypeJSONPatch),
		}})
	}), tel.Options()...))
	defer server.Close()
	api, err := apiserver.Start(t.Context(), apiserver.Webhook{
		Name: "property.test", URL: server.URL, CABundle: apiserver.BundleOf(server), Mutating: true, ReviewVersion: "v1", FailurePolicy: registration.Fail, TimeoutSeconds: 30,
	}, noop.NewTracerProvider())
	must(t, err)
	admit := func(object apiserver.Object) (err error) {
		defer func() { // The API server drops its client's connection.
			if value := recover(); value != nil {
				err = fmt.Errorf("panic: %v", value)
			}
		}()
		return api.Admit(t.Context(), admission.Create, object)
	}

	g, outcomes := answergen.New(9), map[string]int{}
	files, _ := filepath.Glob(root + "testdata/patches/*-[cu]*te.json")
	for _, file := range files {
		var review admissionv1.AdmissionReview
		must(t, json.Unmarshal(readFile(t, file), &review))
		raw := review.Request.Object.Raw
		object, _, err := scheme.Codecs.UniversalDeserializer().Decode(raw, nil, nil)
		if err != nil {
			object, _, err = unstructured.UnstructuredJSONScheme.Decode(raw, nil, nil)
		}
		must(t, err)
		for patcher, n := g.NewPatcher(raw), 0; n < patches; n++ {
			patch.Store(patcher.Patch())
			err := admit(object.DeepCopyObject().(apiserver.Object))
			got := telemetrytest.Admission(tel.Span().Attributes())
			// We cannot know which other versions of a kind the API server has.
			otherVersion := strings.Contains(fmt.Sprint(err), "no kind "+strconv.Quote(review.Request.Kind.Kind)) && got["outcome"] == "allowed"
			if !got.Has(theirVerdict(err)) && got["outcome"] != "unknown" && !otherVersion {
				t.Fatalf("%s: %s\nthe API server: %v\nwe: %v", file, patch.Load(), err, got)
			}
			outcomes[got["outcome"]]++
		}
	}
	if total := patches * len(files); len(files) < 10 || min(outcomes["allowed"], outcomes["failed"]) < total/10 || outcomes["unknown"] > total/25 {
		t.Errorf("too few to compare in %d files: %v", len(files), outcomes)
	}
}
