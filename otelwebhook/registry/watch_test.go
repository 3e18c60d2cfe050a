package registry_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/otelwebhook/admission/internal/telemetrytest"
	"github.com/otelwebhook/admission/otelwebhook/internal/fact"
	"github.com/otelwebhook/admission/otelwebhook/registry"
)

// cluster answers lists and watches of validating configurations. The end-to-end tests
// use a real API server; this one can be made to fail at will.
type cluster struct {
	*httptest.Server
	webhooks atomic.Pointer[string]
	status   atomic.Int32 // if set, the answer to everything
	refusals atomic.Int32
}

func newCluster(t *testing.T, webhooks ...string) *cluster {
	c := new(cluster)
	c.set(webhooks...)
	c.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch status := c.status.Load(); {
		case status != 0:
			c.refusals.Add(1)
			w.WriteHeader(int(status))
		case r.URL.Query().Has("sendInitialEvents"):
			w.WriteHeader(http.StatusUnprocessableEntity)
		case r.URL.Query().Has("watch"):
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		case strings.Contains(r.URL.Path, "mutating"):
			fmt.Fprint(w, `{"apiVersion":"admissionregistration.k8s.io/v1","kind":"MutatingWebhookConfigurationList"}`)
		default:
			fmt.Fprintf(w, `{"apiVersion":"admissionregistration.k8s.io/v1","kind":"ValidatingWebhookConfigurationList",
				"items":[{"metadata":{"name":"a"},"webhooks":[%s]}]}`, *c.webhooks.Load())
		}
	}))
	t.Cleanup(c.Close)
	return c
}

func (c *cluster) set(webhooks ...string) { c.webhooks.Store(new(strings.Join(webhooks, ","))) }

func (c *cluster) watch(t *testing.T) *registry.Registry {
	r, err := registry.Watch(t.Context(), &rest.Config{Host: c.URL})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func webhook(name, service, path, policy string) string {
	text, _ := json.Marshal(map[string]any{
		"name": name, "failurePolicy": policy,
		"clientConfig": map[string]any{"service": map[string]string{"name": service, "namespace": "shop", "path": path}},
	})
	return string(text)
}

func TestWatchWarnsOnceKeepsWhatItKnewAndRecovers(t *testing.T) {
	c, logged := newCluster(t, webhook("pods", "a", "/validate", "Fail")), telemetrytest.Logged(t)
	c.status.Store(http.StatusForbidden)
	r := c.watch(t)
	policy := func() fact.Policy { return lookup(r, "a.shop.svc:443", "/validate").Policy }
	outage := func(warnings int, known fact.Policy) {
		before := c.refusals.Load()
		telemetrytest.Eventually(t, "several attempts", func() bool { return c.refusals.Load() >= before+3 })
		if got := strings.Count(logged(), "WARN"); got != warnings || policy() != known {
			t.Fatalf("policy %d, after:\n%s", policy(), logged())
		}
		c.status.Store(0)
	}
	outage(1, 0)
	telemetrytest.Eventually(t, "the recovery", func() bool { return policy() == fact.Fail && strings.Contains(logged(), "again") })

	c.set(webhook("pods", "a", "/validate", "Ignore"))
	c.status.Store(http.StatusServiceUnavailable)
	c.CloseClientConnections()
	outage(2, fact.Fail)
	telemetrytest.Eventually(t, "the new policy", func() bool { return policy() == fact.Ignore })
}

func TestWatchWarnsOfASilentAPIServer(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0") // The kernel accepts, and nobody answers.
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	headerOnly := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	t.Cleanup(headerOnly.Close)
	logged, hosts := telemetrytest.Logged(t), []string{"http://" + listener.Addr().String(), "https://" + listener.Addr().String(), headerOnly.URL}
	for _, host := range hosts {
		if _, err := registry.Watch(t.Context(), &rest.Config{Host: host}); err != nil {
			t.Fatal(err)
		}
	}
	telemetrytest.Eventually(t, "a warning for each", func() bool { return strings.Count(logged(), "does not answer") == len(hosts) })
}

func TestWatchWithoutConfig(t *testing.T) {
	if r, err := registry.Watch(t.Context(), nil); r != nil || err == nil {
		t.Errorf("got %v, %v", r, err)
	}
}
