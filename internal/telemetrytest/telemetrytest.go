// Package telemetrytest collects the middleware's telemetry in memory, through the
// real SDK, for the tests of all modules.
package telemetrytest

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/otelwebhook/admission/otelwebhook"
)

// Telemetry is an SDK with all three signals kept in memory.
type Telemetry struct {
	TracerProvider *sdktrace.TracerProvider
	MeterProvider  *sdkmetric.MeterProvider
	LoggerProvider *sdklog.LoggerProvider
	Spans          *tracetest.SpanRecorder

	t      testing.TB
	reader *sdkmetric.ManualReader
	events events
}

// New returns an SDK that samples every span.
func New(t testing.TB) *Telemetry {
	tel := &Telemetry{t: t, Spans: tracetest.NewSpanRecorder(), reader: sdkmetric.NewManualReader()}
	tel.TracerProvider = sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.AlwaysSample()), sdktrace.WithSpanProcessor(tel.Spans))
	tel.MeterProvider = sdkmetric.NewMeterProvider(sdkmetric.WithReader(tel.reader))
	tel.LoggerProvider = sdklog.NewLoggerProvider(sdklog.WithProcessor(sdklog.NewSimpleProcessor(&tel.events)))
	return tel
}

// Options returns the options that point the middleware at this SDK, then more.
func (tel *Telemetry) Options(more ...otelwebhook.Option) []otelwebhook.Option {
	return append([]otelwebhook.Option{
		otelwebhook.WithTracerProvider(tel.TracerProvider),
		otelwebhook.WithMeterProvider(tel.MeterProvider),
		otelwebhook.WithLoggerProvider(tel.LoggerProvider),
	}, more...)
}

// Eventually waits for something that another goroutine is about to do.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Span waits for a span to end, fails unless it is the only one, and forgets it.
func (tel *Telemetry) Span() sdktrace.ReadOnlySpan {
	tel.t.Helper()
	Eventually(tel.t, "a span", func() bool { return len(tel.Spans.Ended()) > 0 })
	spans := tel.Spans.Ended()
	if len(spans) != 1 {
		tel.t.Fatalf("got %d spans, want 1", len(spans))
	}
	tel.Spans.Reset()
	return spans[0]
}

// Labels are attributes as text, with "admission." cut from the keys.
type Labels map[string]string

// LabelsOf converts attributes.
func LabelsOf(attributes []attribute.KeyValue) Labels {
	labels := Labels{}
	for _, kv := range attributes {
		labels[strings.TrimPrefix(string(kv.Key), "admission.")] = kv.Value.String()
	}
	return labels
}

// Admission converts those attributes that the middleware adds to otelhttp's.
func Admission(attributes []attribute.KeyValue) Labels {
	return LabelsOf(slices.DeleteFunc(slices.Clone(attributes), func(kv attribute.KeyValue) bool {
		return !strings.HasPrefix(string(kv.Key), "admission.") && kv.Key != "error.type" && kv.Key != "user.name"
	}))
}

// Has reports whether l includes every pair of want. "" matches an absent key.
func (l Labels) Has(want Labels) bool {
	for key, value := range want {
		if l[key] != value {
			return false
		}
	}
	return true
}

// Point is one series.
type Point struct {
	Labels    Labels
	Count     int64   // a sum's or a gauge's value, or a histogram's count
	Sum       float64 // of a histogram
	Exemplars [][]byte
}

// Metrics collects, and returns the instruments by name.
func (tel *Telemetry) Metrics() map[string]metricdata.Metrics {
	tel.t.Helper()
	var collected metricdata.ResourceMetrics
	if err := tel.reader.Collect(context.Background(), &collected); err != nil {
		tel.t.Fatal(err)
	}
	byName := map[string]metricdata.Metrics{}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			byName[m.Name] = m
		}
	}
	return byName
}

// Names returns the names of the instruments that have series, sorted.
func (tel *Telemetry) Names() []string { return slices.Sorted(maps.Keys(tel.Metrics())) }

// Points collects, and returns the series of one instrument.
func (tel *Telemetry) Points(name string) []Point {
	tel.t.Helper()
	switch data := tel.Metrics()[name].Data.(type) {
	case metricdata.Sum[int64]:
		var points []Point
		for _, p := range data.DataPoints {
			points = append(points, Point{Labels: LabelsOf(p.Attributes.ToSlice()), Count: p.Value, Exemplars: traceIDs(p.Exemplars)})
		}
		return points
	case metricdata.Gauge[int64]:
		var points []Point
		for _, p := range data.DataPoints {
			points = append(points, Point{Labels: LabelsOf(p.Attributes.ToSlice()), Count: p.Value})
		}
		return points
	case metricdata.Histogram[int64]:
		return histogramPoints(data)
	case metricdata.Histogram[float64]:
		return histogramPoints(data)
	}
	return nil
}

func histogramPoints[N int64 | float64](data metricdata.Histogram[N]) (points []Point) {
	for _, p := range data.DataPoints {
		points = append(points, Point{
			Labels: LabelsOf(p.Attributes.ToSlice()), Sum: float64(p.Sum), Exemplars: traceIDs(p.Exemplars),
			Count: int64(p.Count), //nolint:gosec // No test counts that far.
		})
	}
	return points
}

func traceIDs[N int64 | float64](exemplars []metricdata.Exemplar[N]) (ids [][]byte) {
	for _, e := range exemplars {
		ids = append(ids, e.TraceID)
	}
	return ids
}

// Count adds up the series of an instrument that have the labels.
func (tel *Telemetry) Count(name string, with Labels) (total int64) {
	tel.t.Helper()
	for _, p := range tel.Points(name) {
		if p.Labels.Has(with) {
			total += p.Count
		}
	}
	return total
}

// WantCount fails the test unless Count is want.
func (tel *Telemetry) WantCount(name string, with Labels, want int64) {
	tel.t.Helper()
	if got := tel.Count(name, with); got != want {
		tel.t.Errorf("%s%v = %d, want %d", name, with, got, want)
	}
}

// WantNoOverflow fails the test if an instrument has passed the SDK's limit on series. It
// looks for the series, whose value may well be zero.
func (tel *Telemetry) WantNoOverflow() {
	tel.t.Helper()
	for _, name := range tel.Names() {
		if slices.ContainsFunc(tel.Points(name), func(p Point) bool { return p.Labels["otel.metric.overflow"] != "" }) {
			tel.t.Errorf("%s has overflowed", name)
		}
	}
}

// Events returns the log records so far.
func (tel *Telemetry) Events() []sdklog.Record {
	tel.events.mu.Lock()
	defer tel.events.mu.Unlock()
	return slices.Clone(tel.events.records)
}

// EventAttributes returns the attributes of a log record.
func EventAttributes(record *sdklog.Record) (attributes []attribute.KeyValue) {
	record.WalkAttributes(func(kv attribute.KeyValue) bool {
		attributes = append(attributes, kv)
		return true
	})
	return attributes
}

type events struct {
	mu      sync.Mutex
	records []sdklog.Record
}

// Export refuses an ended context, as the real exporters do.
func (e *events) Export(ctx context.Context, records []sdklog.Record) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for i := range records {
		e.records = append(e.records, records[i].Clone())
	}
	return nil
}

func (*events) ForceFlush(context.Context) error { return nil }
func (*events) Shutdown(context.Context) error   { return nil }
