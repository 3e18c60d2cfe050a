package record

import (
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/otelwebhook/admission/otelwebhook/internal/fact"
	"github.com/otelwebhook/admission/otelwebhook/internal/verdict"
	"github.com/otelwebhook/admission/semconv"
)

// The SDK keeps 2,000 series for each instrument and sends any further one, be it the
// first timeout, to a series without labels. So each kind of call has room of its own,
// and as that fills up, a call with new labels gives up detail instead.
const (
	// How many series a kind of call may have before a new one loses its namespace, its
	// rule too, and all but the webhook and the outcome. The five kinds take 1,250.
	withNamespace = 150
	withRule      = 200
	withDetail    = 250
	// withWebhook is the room that all kinds share for the last of these. It leaves 100
	// for series that have lost the webhook too, which is more than there can be.
	withWebhook = 650
)

// callKind is a kind of call that has room of its own.
type callKind uint8

const (
	plainAllow callKind = iota
	mutation
	warnedAllow
	denial
	otherCall
	callKinds
)

func (l *labels) callKind() callKind {
	switch {
	case l.outcome == verdict.Denied:
		return denial
	case l.outcome != verdict.Allowed, l.errorType != verdict.NoError:
		return otherCall
	case l.warned == fact.True:
		return warnedAllow
	case l.mutated == fact.True:
		return mutation
	}
	return plainAllow
}

// series is an attribute set, ready to record with. Building one costs several
// times as much as the recording.
type series struct {
	add     []metric.AddOption
	record  []metric.RecordOption
	observe []metric.ObserveOption
	// related is set, on a requests series that has its calls' detail, at its first use.
	related atomic.Pointer[related]
}

// related are a call's series in the other instruments.
type related struct {
	duration *series
	// outcome is in failures for a failed call, and otherwise in responses.
	outcome *series
}

func newSeries(list attributeList) *series {
	option := metric.WithAttributeSet(attribute.NewSet(list...))
	return &series{add: []metric.AddOption{option}, record: []metric.RecordOption{option}, observe: []metric.ObserveOption{option}}
}

// table holds the series of one instrument. Metrics.mu guards it.
type table map[labels]*series

// get returns the series of l, which it adds if need be.
func (t table) get(l labels) *series {
	if t[l] == nil {
		// These may be cut from a longer string, which the table would keep alive.
		for _, text := range []*string{&l.resource, &l.subresource, &l.namespace, &l.rule} {
			*text = strings.Clone(*text)
		}
		var list attributeList
		l.appendTo(&list)
		t[l] = newSeries(list)
	}
	return t[l]
}

// getWithin is get for a series that counts in used. It returns nil for a new one once
// that has reached limit.
func (t table) getWithin(l labels, used *int, limit int) *series {
	if s := t[l]; s != nil || *used >= limit {
		return s
	}
	*used++
	return t.get(l)
}

// foldingTable is the table of an instrument with unbounded labels.
type foldingTable struct {
	table
	detailed [callKinds]int
	bare     int
}

// fold returns the series with the most of l that there is room for. detailed is false
// if that has only the webhook and the outcome.
func (t *foldingTable) fold(l labels) (s *series, detailed bool) {
	used := &t.detailed[l.callKind()]
	if s := t.getWithin(l, used, withNamespace); s != nil {
		return s, true
	}
	l.namespace = otherIfSet(l.namespace)
	if s := t.getWithin(l, used, withRule); s != nil {
		return s, true
	}
	l.rule = otherIfSet(l.rule)
	if s := t.getWithin(l, used, withDetail); s != nil {
		return s, true
	}
	l = labels{
		webhook:    l.webhook,
		outcome:    l.outcome,
		allowed:    l.allowed,
		errorType:  l.errorType,
		failedOpen: l.failedOpen,
		mutated:    l.mutated,
		warned:     l.warned,
	}
	if s := t.getWithin(l, &t.bare, withWebhook); s != nil {
		return s, false
	}
	l.webhook = otherWebhook
	return t.get(l), false
}

func otherIfSet(value string) string {
	if value == "" {
		return ""
	}
	return semconv.Other
}
