//go:build e2e

package integration

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registration "k8s.io/api/admissionregistration/v1"

	"github.com/otelwebhook/admission/exporters"
	"github.com/otelwebhook/admission/internal/telemetrytest"
	"github.com/otelwebhook/admission/otelwebhook"
)

// victimVariable makes the test binary a webhook.
const victimVariable = "E2E_VICTIM"

func TestMain(m *testing.M) {
	if os.Getenv(victimVariable) != "" {
		serveVictim(os.Args[1], os.Args[2])
		return
	}
	m.Run()
}

// serveVictim is a bare NewHandler that denies everything, so that under Ignore the API
// client gets a denial exactly if the answer arrived. An object's name says what else to do.
func serveVictim(address, certDir string) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	flush, _ := exporters.Setup(ctx)
	defer func() { _ = flush(context.Background()) }()
	var slowHandshakes atomic.Bool
	handler := otelwebhook.NewHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil {
			return
		}
		switch action, _, _ := strings.Cut(review.Request.Name, "-"); action {
		case "sleep":
			time.Sleep(200 * time.Millisecond)
		case "work":
			for i, x := 0, uint64(1); i < 5_000_000 || x == 0; i++ {
				x = x*6364136223846793005 + 1
			}
		case "close":
			_ = r.Context().Value(http.ServerContextKey).(*http.Server).Close()
		case "handshake":
			slowHandshakes.Store(true)
			w.Header().Set("Connection", "close")
		case "stall":
			<-r.Context().Done()
		}
		_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: &admissionv1.AdmissionResponse{UID: review.Request.UID}})
	}))
	go func() {
		for ctx.Err() == nil { // anew after each Close
			server := &http.Server{Addr: address, Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0), TLSConfig: &tls.Config{
				GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
					if slowHandshakes.Load() {
						time.Sleep(500 * time.Millisecond)
					}
					return nil, nil
				},
			}}
			_ = server.ListenAndServeTLS(certDir+"/tls.crt", certDir+"/tls.key")
		}
	}()
	<-ctx.Done()
}

// incident is one victim, and what the API client got for each call to it.
type incident struct {
	*process
	t                  *testing.T
	cluster            *cluster
	namespace, address string
	next               atomic.Int64
	denied             sync.Map // by object name; if false, the object was stored
}

func startIncident(t *testing.T, c *cluster, name string) *incident {
	address := freeAddress(t)
	i := &incident{t: t, cluster: c, namespace: name, address: address.String()}
	i.process = start(t, i.address, []string{victimVariable + "=1", "GOMAXPROCS=1", "OTEL_LOGS_EXPORTER=console", "OTEL_BLRP_MAX_QUEUE_SIZE=10000"}, os.Args[0], i.address, c.certDir)
	webhook := entry(name+".incident.example.com", name, c.service(t, name, address, "/"), registration.Ignore, registration.Create, "configmaps")
	webhook.TimeoutSeconds = new(int32(1))
	c.addNamespace(t, name, nil)
	c.addValidating(t, name, webhook)
	telemetrytest.Eventually(t, "the first denial", func() bool { return i.call("probe") })
	return i
}

func (i *incident) call(action string) (denied bool) {
	name := fmt.Sprintf("%s-%d", action, i.next.Add(1))
	err := i.cluster.createConfigMap(i.t.Context(), i.namespace, name)
	if err != nil && !isDenial(err) {
		i.t.Errorf("%s: %v", name, err)
	}
	i.denied.Store(name, err != nil)
	return err != nil
}

func (i *incident) callAtOnce(action string, callers, each int) {
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			for range each {
				i.call(action)
			}
		})
	}
	running.Wait()
}

// compare stops the victim, and holds each of its outcomes for an action against what
// the client got. A call that never arrived has no outcome.
func (i *incident) compare(action string) (errorTypes map[string]int, seen, wrong int) {
	telemetrytest.Eventually(i.t, "the victim to catch up", func() bool { return i.call("last") })
	time.Sleep(time.Second)
	i.stop()
	errorTypes, events := map[string]int{}, i.events()
	for name, denied := range i.denied.Range {
		event, arrived := events[name.(string)]
		if !strings.HasPrefix(name.(string), action) || !arrived && !denied.(bool) {
			continue
		}
		seen++
		errorTypes[event["error.type"]]++
		if (event["outcome"] == "denied") != denied {
			wrong++
		}
	}
	i.t.Logf("%d of %d outcomes differ; error types: %v", wrong, seen, errorTypes)
	return errorTypes, seen, wrong
}

func TestE2EIncidents(t *testing.T) {
	c := startCluster(t, 0)
	t.Run("paused", func(t *testing.T) {
		i := startIncident(t, c, "paused")
		for range 3 {
			i.callAtOnce("sleep", 25, 2) // Only a call on an open connection gets as far as the paused process.
			must(t, i.Signal(syscall.SIGSTOP))
			i.callAtOnce("paused", 20, 1)
			time.Sleep(200 * time.Millisecond)
			must(t, i.Signal(syscall.SIGCONT))
		}
		if errorTypes, seen, wrong := i.compare("paused"); seen < 50 || wrong > 1 || errorTypes["timeout"] < seen*9/10 {
			t.Error("want nearly 60 timeouts, and at most one outcome that differs")
		}
	})
	t.Run("overloaded", func(t *testing.T) {
		i := startIncident(t, c, "overloaded")
		// Callers are added until the one core no longer keeps up, however fast it is.
		for callers, failed := 100, 0; callers <= 1600 && (failed < 600 || i.next.Load() < 1800); {
			i.callAtOnce("work", callers, 3)
			before := failed
			failed = 0
			for _, denied := range i.denied.Range {
				if !denied.(bool) {
					failed++
				}
			}
			if failed-before < callers/2 {
				callers += callers / 2
			}
		}
		if errorTypes, seen, wrong := i.compare("work"); seen-errorTypes[""] < 100 || errorTypes[""] < 100 || wrong*1000 > seen*15 {
			t.Error("want plenty of calls on each side, and at most 1.5% that differ")
		}
	})
	t.Run("closed", func(t *testing.T) {
		i := startIncident(t, c, "closed")
		for range 10 {
			i.call("close")
			awaitListening(t, i.address)
		}
		if errorTypes, _, wrong := i.compare("close"); errorTypes["aborted"] != 10 || wrong > 0 {
			t.Error("want ten aborted calls, all stored")
		}
	})
	t.Run("slow handshake", func(t *testing.T) {
		i := startIncident(t, c, "slow")
		i.call("handshake")
		for range 5 {
			i.call("stall")
		}
		if errorTypes, seen, wrong := i.compare("stall"); errorTypes["canceled"] < 4 || seen != 5 || wrong > 0 {
			t.Error("want canceled calls, all stored")
		}
	})
}
