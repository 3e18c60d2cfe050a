package otelwebhook

import (
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/otelwebhook/admission/semconv"
)

// series is an attribute set, ready to record with. Building one costs several
// times as much as the recording.
type series struct {
	add    []metric.AddOption
	record []metric.RecordOption
}

func newSeries(set attribute.Set) *series {
	option := metric.WithAttributeSet(set)
	return &series{add: []metric.AddOption{option}, record: []metric.RecordOption{option}}
}

// table holds up to limit series. The SDK keeps 2,000 for each instrument and
// sends any further one, be it the first timeout, to a series without labels.
// So each instrument has tables of falling detail whose limits add up to less,
// and a measurement goes to the first that has its series or room for it.
type table[K comparable] struct {
	limit  int // zero if the keys are few by construction
	mu     sync.RWMutex
	series map[K]*series
}

// find returns the series of key. If there is none, room says whether add may work.
func (t *table[K]) find(key K) (s *series, room bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.series[key], t.hasRoom()
}

func (t *table[K]) hasRoom() bool { return t.limit == 0 || len(t.series) < t.limit }

// add returns the series of key, or nil if it is new and the table is full.
func (t *table[K]) add(key K, set attribute.Set) *series {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.series[key] == nil && t.hasRoom() {
		if t.series == nil {
			t.series = map[K]*series{}
		}
		t.series[key] = newSeries(set)
	}
	return t.series[key]
}

// lookup returns the series of l, or nil if it is new and the table is full.
func lookup(t *table[labels], l labels) *series {
	if s, room := t.find(l); s != nil || !room {
		return s
	}
	// These are cut from a string that holds the whole envelope.
	l.resource, l.subresource = strings.Clone(l.resource), strings.Clone(l.subresource)
	return t.add(l, attribute.NewSet(l.appendTo(nil)...))
}

const (
	maxDetailedSeries = 1000
	maxFoldedSeries   = 900
)

// foldingTables first give up a call's detail, then its webhook's name. They
// always keep the outcome, allowed and the error type.
type foldingTables struct{ detailed, byWebhook, totals table[labels] }

func (t *foldingTables) init() {
	t.detailed.limit, t.byWebhook.limit = maxDetailedSeries, maxFoldedSeries
}

func (t *foldingTables) lookup(l labels) *series {
	if s := lookup(&t.detailed, l); s != nil {
		return s
	}
	l = labels{webhook: l.webhook, outcome: l.outcome, allowed: l.allowed, errorType: l.errorType}
	if s := lookup(&t.byWebhook, l); s != nil {
		return s
	}
	l.webhook = semconv.Other
	return lookup(&t.totals, l)
}
