package registry_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/otelwebhook/admission/otelwebhook/internal/fact"
	"github.com/otelwebhook/admission/otelwebhook/internal/hooks"
	"github.com/otelwebhook/admission/otelwebhook/registry"
)

const manifest = `apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: defaults
webhooks:
- name: pods.example.com # a comment
  clientConfig:
    caBundle: Cg==
    service:
      name: webhook-service
      namespace: system
      path: /mutate
`

func lookup(r *registry.Registry, host, path string) fact.Hook {
	return hooks.TableOf(r).Lookup(host, path, &fact.Request{Review: fact.AdmissionV1}, "")
}

func TestParseReadsManifestsAsPeopleSaveThem(t *testing.T) {
	asJSON, _ := yaml.YAMLToJSON([]byte(manifest))
	const other = "apiVersion: v1\nkind: ConfigMap\nwebhooks: 5\nitems: none\n"
	several := "# generated\n---\n" + other + "---\n\n--- # next\n" + manifest + "---\n" + other + "---"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(several)
	for name, text := range map[string]string{
		"plain":                manifest,
		"several documents":    several,
		"CRLF":                 strings.ReplaceAll(several, "\n", "\r\n"),
		"CR":                   strings.ReplaceAll(several, "\n", "\r"),
		"byte order mark":      "\ufeff" + string(asJSON),
		"UTF-16":               utf16,
		"numbers with a point": strings.NewReplacer(`"name":"pods`, `"timeoutSeconds":10.0,"name":"pods`, `"path"`, `"port":4.43e2,"path"`).Replace(string(asJSON)),
		"no path":              strings.Replace(manifest, "      path: /mutate\n", "", 1),
		"JSON stream":          `{"kind":"Service"}` + "\n" + string(asJSON),
		"JSON documents":       `{"kind":"Service"}` + "\n---\n" + string(asJSON),
		"flow style":           strings.ReplaceAll(string(asJSON), `"kind":`, "kind: "),
		"array":                "[" + string(asJSON) + "]",
		"List":                 "kind: List\nitems:\n- kind: Service\n- " + string(asJSON),
		"typed list":           `{"kind":"MutatingWebhookConfigurationList","items":[` + strings.Replace(string(asJSON), `"kind":"MutatingWebhookConfiguration",`, "", 1) + "]}",
		"url":                  manifest[:strings.Index(manifest, "    service")] + "    url: https://example.com:8443/mutate/",
	} {
		r, err := registry.Parse([]byte(text))
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		want := fact.Hook{Name: "pods.example.com", Type: fact.Mutating, Policy: fact.Fail, MinTimeout: 10 * time.Second, MaxTimeout: 10 * time.Second}
		if got := lookup(r, "operator-webhook-service.shop.svc:443", "/mutate"); got != want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestParseUsesTheDefaultsOfTheVersion(t *testing.T) {
	r, err := registry.Parse([]byte(strings.Replace(manifest, "/v1", "/v1beta1", 1)))
	if got := lookup(r, "", "/mutate"); err != nil || got.Policy != fact.Ignore || got.MinTimeout != 30*time.Second {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestParseNamesTheBadDocument(t *testing.T) {
	for bad, want := range map[string]string{
		"a: [":                   "document 2: ",
		"just text":              "document 2: it is not a Kubernetes object",
		"kind: List\nitems: [5]": "document 2: item 1: ",
		strings.Replace(manifest, "name: pods", "title: pods", 1): `document 2: MutatingWebhookConfiguration "defaults": webhook 1: it has no name`,
		strings.Replace(manifest, "service:", "Service:", 1):      "neither service nor url",
		manifest + "  timeoutSeconds: 5s":                         "timeoutSeconds",
		manifest + "  timeoutSeconds: 5.5":                        "timeoutSeconds",
		strings.Replace(manifest, "Cg==", "${CA_BUNDLE}", 1):      "caBundle",
	} {
		if _, err := registry.Parse([]byte(manifest + "---\n" + bad)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := registry.Parse(nil); !strings.Contains(fmt.Sprint(err), "hold no") {
		t.Errorf("got %v for no manifests", err)
	}
}
