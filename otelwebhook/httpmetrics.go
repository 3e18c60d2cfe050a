package otelwebhook

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	httpconv "go.opentelemetry.io/otel/semconv/v1.43.0"
)

// maxHTTPSeries limits the first two of httpTables. The third holds at most the
// 900 statuses that net/http can send.
const maxHTTPSeries = 500

var (
	withoutHost = attribute.NewDenyKeysFilter(httpconv.ServerAddressKey, httpconv.ServerPortKey)
	statusOnly  = attribute.NewAllowKeysFilter(httpconv.HTTPResponseStatusCodeKey)
)

// httpTables bound otelhttp's series, which take labels from the Host header.
// They first give up the host, then all but the status.
type httpTables struct{ detailed, anyHost, byStatus table[attribute.Distinct] }

func newHTTPTables() *httpTables {
	t := new(httpTables)
	t.detailed.limit, t.anyHost.limit = maxHTTPSeries, maxHTTPSeries
	return t
}

func (t *httpTables) bound(opts []metric.RecordOption) []metric.RecordOption {
	set := metric.NewRecordConfig(opts).Attributes()
	s := lookupSet(&t.detailed, set)
	if s == nil {
		set, _ = set.Filter(withoutHost)
		s = lookupSet(&t.anyHost, set)
	}
	if s == nil {
		set, _ = set.Filter(statusOnly)
		s = lookupSet(&t.byStatus, set)
	}
	return s.record
}

func lookupSet(t *table[attribute.Distinct], set attribute.Set) *series {
	key := set.Equivalent()
	if s, room := t.find(key); s != nil || !room {
		return s
	}
	return t.add(key, attribute.NewSet(clipped(set.ToSlice())...))
}

// guardedMeterProvider puts httpTables between otelhttp's histograms and the SDK.
type guardedMeterProvider struct {
	metric.MeterProvider
	series *httpTables
}

func (p guardedMeterProvider) Meter(name string, opts ...metric.MeterOption) metric.Meter {
	return guardedMeter{p.MeterProvider.Meter(name, opts...), p.series}
}

type guardedMeter struct {
	metric.Meter
	series *httpTables
}

func (m guardedMeter) Int64Histogram(name string, opts ...metric.Int64HistogramOption) (metric.Int64Histogram, error) {
	histogram, err := m.Meter.Int64Histogram(name, opts...)
	return guardedInt64Histogram{histogram, m.series}, err
}

func (m guardedMeter) Float64Histogram(name string, opts ...metric.Float64HistogramOption) (metric.Float64Histogram, error) {
	histogram, err := m.Meter.Float64Histogram(name, opts...)
	return guardedFloat64Histogram{histogram, m.series}, err
}

type guardedInt64Histogram struct {
	metric.Int64Histogram
	series *httpTables
}

func (h guardedInt64Histogram) Record(ctx context.Context, value int64, opts ...metric.RecordOption) {
	h.Int64Histogram.Record(ctx, value, h.series.bound(opts)...)
}

type guardedFloat64Histogram struct {
	metric.Float64Histogram
	series *httpTables
}

func (h guardedFloat64Histogram) Record(ctx context.Context, value float64, opts ...metric.RecordOption) {
	h.Float64Histogram.Record(ctx, value, h.series.bound(opts)...)
}
