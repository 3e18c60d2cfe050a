package otelwebhook

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/otelwebhook/admission/otelwebhook/internal/verdict"
	"github.com/otelwebhook/admission/otelwebhook/internal/wire"
	"github.com/otelwebhook/admission/semconv"
)

// maxUnusualCodeSeries is what the SDK's limit leaves of admission.webhook.responses,
// which also has up to 8 series for each webhook.
const maxUnusualCodeSeries = 350

// usualDenialCodes are those whose series start at zero.
var usualDenialCodes = []int{
	http.StatusBadRequest, http.StatusForbidden, http.StatusUnprocessableEntity,
	http.StatusTooManyRequests, http.StatusInternalServerError,
}

// metrics are the instruments of one MeterProvider. Its handlers share them
// because they share the SDK's cardinality limit.
type metrics struct {
	requests    metric.Int64Counter
	responses   metric.Int64Counter
	failures    metric.Int64Counter
	duration    metric.Float64Histogram
	utilization metric.Float64Histogram
	active      metric.Int64ObservableUpDownCounter

	webhooks       *webhooks
	requestSeries  foldingTables
	durationSeries foldingTables
	unusualCodes   table[labels]
	few            table[labels] // series that maxWebhooks alone bounds
	httpSeries     *httpTables

	mu       sync.Mutex
	unseeded []*webhook
}

var (
	// firstGlobal stands in for the first provider that is installed globally, and
	// from then on hands out that provider's meters.
	firstGlobal = otel.GetMeterProvider()

	sharedMu sync.Mutex
	shared   = map[metric.MeterProvider]*metrics{}
)

func metricsOf(provider metric.MeterProvider) *metrics {
	meter := meterOf(provider)
	if !reflect.ValueOf(provider).Comparable() || !reflect.ValueOf(meter).Comparable() {
		return newMetrics(meter) // Comparing them would panic.
	}
	if meter == meterOf(firstGlobal) {
		provider = firstGlobal // Handlers made before and after the installation share too.
	}
	sharedMu.Lock()
	defer sharedMu.Unlock()
	if shared[provider] == nil {
		shared[provider] = newMetrics(meter)
	}
	return shared[provider]
}

func meterOf(provider metric.MeterProvider) metric.Meter {
	return provider.Meter(ScopeName, metric.WithInstrumentationVersion(Version))
}

func newMetrics(meter metric.Meter) *metrics {
	m := &metrics{webhooks: newWebhooks(), httpSeries: newHTTPTables()}
	m.requestSeries.init()
	m.durationSeries.init()
	m.unusualCodes.limit = maxUnusualCodeSeries
	if err := m.createInstruments(meter); err != nil {
		otel.Handle(err)
		if m.requests == nil || m.responses == nil || m.failures == nil || m.duration == nil || m.utilization == nil {
			_ = m.createInstruments(noop.Meter{})
		}
	}
	return m
}

func (m *metrics) createInstruments(meter metric.Meter) error {
	var errs [7]error
	m.requests, errs[0] = meter.Int64Counter(semconv.RequestsName,
		metric.WithUnit(semconv.RequestsUnit), metric.WithDescription(semconv.RequestsDescription))
	m.responses, errs[1] = meter.Int64Counter(semconv.ResponsesName,
		metric.WithUnit(semconv.ResponsesUnit), metric.WithDescription(semconv.ResponsesDescription))
	m.failures, errs[2] = meter.Int64Counter(semconv.FailuresName,
		metric.WithUnit(semconv.FailuresUnit), metric.WithDescription(semconv.FailuresDescription))
	m.duration, errs[3] = meter.Float64Histogram(semconv.DurationName,
		metric.WithUnit(semconv.DurationUnit), metric.WithDescription(semconv.DurationDescription),
		metric.WithExplicitBucketBoundaries(semconv.DurationBuckets()...))
	m.utilization, errs[4] = meter.Float64Histogram(semconv.TimeoutUtilizationName,
		metric.WithUnit(semconv.TimeoutUtilizationUnit), metric.WithDescription(semconv.TimeoutUtilizationDescription),
		metric.WithExplicitBucketBoundaries(semconv.TimeoutUtilizationBuckets()...))
	m.active, errs[5] = meter.Int64ObservableUpDownCounter(semconv.ActiveRequestsName,
		metric.WithUnit(semconv.ActiveRequestsUnit), metric.WithDescription(semconv.ActiveRequestsDescription))
	_, errs[6] = meter.RegisterCallback(m.observe, m.active)
	return errors.Join(errs[:]...)
}

// declare returns the webhook of a configured name, with its alerting series at
// zero so that increase() sees the first denial or failure.
func (m *metrics) declare(name string) *webhook {
	hook := m.webhooks.byName(name)
	hook.listed.Store(true)
	m.seed(context.Background(), hook)
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Contains(m.unseeded, hook) {
		m.unseeded = append(m.unseeded, hook)
	}
	return hook
}

func (m *metrics) seed(ctx context.Context, hook *webhook) {
	m.responses.Add(ctx, 0, m.responseSeries(hook.name, wire.True, semconv.CodeUnset).add...)
	for _, code := range usualDenialCodes {
		m.responses.Add(ctx, 0, m.responseSeries(hook.name, wire.False, code).add...)
	}
	for why := verdict.Timeout; why < verdict.HandlerError; why++ {
		m.failures.Add(ctx, 0, lookup(&m.few, labels{webhook: hook.name, errorType: why}).add...)
	}
}

// observe runs at the start of each collection.
func (m *metrics) observe(ctx context.Context, observer metric.Observer) error {
	// The global provider drops what is recorded before an SDK is installed, so
	// the zeros are recorded again now that there is one.
	m.mu.Lock()
	for _, hook := range m.unseeded {
		m.seed(ctx, hook)
	}
	m.unseeded = nil
	m.mu.Unlock()

	for hook := range m.webhooks.all() {
		if active := hook.active.Load(); active > 0 || hook.listed.Load() {
			observer.ObserveInt64(m.active, active, metric.WithAttributes(semconv.WebhookNameKey.String(hook.name)))
		}
	}
	return nil
}

// record counts a call. ctx carries its span, for exemplars.
func (m *metrics) record(ctx context.Context, d *decision) {
	if !d.webhook.listed.Load() {
		d.webhook.listed.Store(true)
	}
	l := d.labels()
	m.requests.Add(ctx, 1, m.requestSeries.lookup(l).add...)
	m.duration.Record(ctx, d.duration.Seconds(), m.durationSeries.lookup(labels{
		webhook: l.webhook, operation: l.operation, outcome: l.outcome, allowed: l.allowed, code: l.code, reason: l.reason,
	}).record...)
	if d.budget > 0 {
		m.utilization.Record(ctx, float64(d.duration)/float64(d.budget), lookup(&m.few, labels{webhook: l.webhook}).record...)
	}
	switch d.Outcome {
	case verdict.Failed:
		m.failures.Add(ctx, 1, lookup(&m.few, labels{webhook: l.webhook, errorType: l.errorType}).add...)
	case verdict.Allowed, verdict.Denied, verdict.InvalidRequest:
		m.responses.Add(ctx, 1, m.responseSeries(l.webhook, l.allowed, l.code).add...)
	}
}

func (m *metrics) responseSeries(name string, allowed wire.Flag, code int) *series {
	l := labels{webhook: name, allowed: allowed, code: code}
	if allowed == wire.True && code == semconv.CodeUnset || allowed == wire.False && slices.Contains(usualDenialCodes, code) {
		return lookup(&m.few, l)
	}
	if s := lookup(&m.unusualCodes, l); s != nil {
		return s
	}
	return lookup(&m.few, labels{webhook: name, allowed: allowed})
}
