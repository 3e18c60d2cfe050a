//go:build e2e

package integration

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/provider/envprovider"
	"go.opentelemetry.io/collector/confmap/provider/fileprovider"
	"go.opentelemetry.io/collector/exporter/otlphttpexporter"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor/batchprocessor"
	"go.opentelemetry.io/collector/processor/memorylimiterprocessor"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/service/telemetry/otelconftelemetry"

	"github.com/otelwebhook/admission/internal/telemetrytest"
)

// collector is the OpenTelemetry Collector with the shipped configuration, and the
// vendor that it forwards to.
type collector struct {
	grpc, http string
	grpcPort   int

	mu    sync.Mutex
	items []item
}

// item is a span, an event or a metric that reached the vendor.
type item struct {
	signal, service, name string
	attributes            labels
	trace                 pcommon.TraceID
	span, parent          pcommon.SpanID
	start, end            time.Time
}

const vendorAuth = "Bearer e2e"

func startCollector(t *testing.T) *collector {
	grpc, overHTTP := freeAddress(t), freeAddress(t)
	c := &collector{grpc: grpc.String(), http: overHTTP.String(), grpcPort: grpc.Port}
	vendor := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if err := c.receive(r); err != nil || r.Header.Get("Authorization") != vendorAuth {
			t.Errorf("the vendor got %s with %v: %v", r.URL, r.Header, err)
		}
	}))
	t.Cleanup(vendor.Close)
	for name, value := range map[string]string{
		"OTLP_GRPC_PORT": strconv.Itoa(grpc.Port), "OTLP_HTTP_PORT": strconv.Itoa(overHTTP.Port),
		"VENDOR_ENDPOINT": vendor.URL, "VENDOR_AUTH": vendorAuth,
	} {
		t.Setenv(name, value)
	}
	quiet := writeFile(t, t.TempDir(), "quiet.yaml", []byte("service: {telemetry: {logs: {level: error}, metrics: {level: none}}}"))

	service, err := otelcol.NewCollector(otelcol.CollectorSettings{
		DisableGracefulShutdown: true,
		Factories: func() (f otelcol.Factories, err error) {
			var errs [3]error
			f.Receivers, errs[0] = otelcol.MakeFactoryMap(otlpreceiver.NewFactory())
			f.Processors, errs[1] = otelcol.MakeFactoryMap(memorylimiterprocessor.NewFactory(), batchprocessor.NewFactory())
			f.Exporters, errs[2] = otelcol.MakeFactoryMap(otlphttpexporter.NewFactory())
			f.Telemetry = otelconftelemetry.NewFactory()
			return f, errors.Join(errs[:]...)
		},
		ConfigProviderSettings: otelcol.ConfigProviderSettings{ResolverSettings: confmap.ResolverSettings{
			URIs:              []string{"file:" + root + "examples/monitoring/collector.yaml", "file:" + quiet},
			ProviderFactories: []confmap.ProviderFactory{fileprovider.NewFactory(), envprovider.NewFactory()},
		}},
	})
	must(t, err)
	stopped := make(chan error, 1)
	go func() { stopped <- service.Run(context.Background()) }()
	t.Cleanup(func() {
		service.Shutdown()
		must(t, <-stopped)
	})
	awaitListening(t, c.http)
	if listener, err := net.Listen("tcp", "[::1]:0"); err == nil { // This machine has IPv6.
		listener.Close()
		awaitListening(t, net.JoinHostPort("::1", strconv.Itoa(overHTTP.Port)))
	}
	return c
}

func (c *collector) receive(r *http.Request) error {
	zipped, err := gzip.NewReader(r.Body)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(zipped)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return map[string]func([]byte) error{"/v1/traces": c.addSpans, "/v1/metrics": c.addMetrics, "/v1/logs": c.addEvents}[r.URL.Path](body)
}

func labelsOf(attributes pcommon.Map) labels {
	l := labels{}
	for key, value := range attributes.All() {
		l[strings.TrimPrefix(key, "admission.")] = value.AsString()
	}
	return l
}

func serviceOf(resource pcommon.Resource) string {
	return labelsOf(resource.Attributes())["service.name"]
}

func (c *collector) addSpans(body []byte) error {
	traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
	if err != nil {
		return err
	}
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, s := range scope.Spans().All() {
				c.items = append(c.items, item{
					signal: "span", service: serviceOf(resource.Resource()), name: s.Name(), attributes: labelsOf(s.Attributes()),
					trace: s.TraceID(), span: s.SpanID(), parent: s.ParentSpanID(), start: s.StartTimestamp().AsTime(), end: s.EndTimestamp().AsTime(),
				})
			}
		}
	}
	return nil
}

func (c *collector) addMetrics(body []byte) error {
	metrics, err := new(pmetric.ProtoUnmarshaler).UnmarshalMetrics(body)
	if err != nil {
		return err
	}
	for _, resource := range metrics.ResourceMetrics().All() {
		for _, scope := range resource.ScopeMetrics().All() {
			for _, m := range scope.Metrics().All() {
				c.items = append(c.items, item{signal: "metric", service: serviceOf(resource.Resource()), name: m.Name()})
			}
		}
	}
	return nil
}

func (c *collector) addEvents(body []byte) error {
	logs, err := new(plog.ProtoUnmarshaler).UnmarshalLogs(body)
	if err != nil {
		return err
	}
	for _, resource := range logs.ResourceLogs().All() {
		for _, scope := range resource.ScopeLogs().All() {
			for _, e := range scope.LogRecords().All() {
				c.items = append(c.items, item{
					signal: "event", service: serviceOf(resource.Resource()), name: e.EventName(),
					attributes: labelsOf(e.Attributes()), trace: e.TraceID(), span: e.SpanID(),
				})
			}
		}
	}
	return nil
}

// find waits for an item that has each field that is set in want.
func (c *collector) find(t *testing.T, want item) (found item) {
	t.Helper()
	telemetrytest.Eventually(t, fmt.Sprintf("%+v", want), func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return slices.ContainsFunc(c.items, func(i item) bool {
			found = i
			return i.signal == want.signal && cmp.Or(want.service, i.service) == i.service && cmp.Or(want.name, i.name) == i.name &&
				cmp.Or(want.trace, i.trace) == i.trace && cmp.Or(want.span, i.span) == i.span && i.attributes.Has(want.attributes)
		})
	})
	return found
}
