package promexport

import (
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/otelwebhook/admission/exporters/internal/sdk"
)

// marker holds a registry for one Setup. The exporter's own collector registers twice
// without complaint, and then fails each scrape over duplicates. A registry recognises only
// a collector that describes a metric, so this describes one that it never sends.
type marker struct{}

func (marker) Describe(ch chan<- *prometheus.Desc) {
	ch <- prometheus.NewDesc("otelwebhook_exporters_marker", "Never collected.", nil, nil)
}

func (marker) Collect(chan<- prometheus.Metric) {}

// unscoping is a Registerer whose collectors drop the otel_scope_* labels from the
// middleware's metrics. Those names are unique without them, and an upgrade of the library
// then starts no new series. Other scopes keep theirs: two of them may share a name.
type unscoping struct{ prometheus.Registerer }

func (r unscoping) Register(c prometheus.Collector) error {
	return r.Registerer.Register(unscopedCollector{c})
}

type unscopedCollector struct{ prometheus.Collector }

func (c unscopedCollector) Collect(ch chan<- prometheus.Metric) {
	collected := make(chan prometheus.Metric, 64)
	go func() {
		defer close(collected)
		c.Collector.Collect(collected)
	}()
	for m := range collected {
		ch <- unscopedMetric{m}
	}
}

type unscopedMetric struct{ prometheus.Metric }

func (m unscopedMetric) Write(out *dto.Metric) error {
	err := m.Metric.Write(out)
	if slices.ContainsFunc(out.GetLabel(), func(l *dto.LabelPair) bool {
		return l.GetName() == "otel_scope_name" && l.GetValue() == sdk.MiddlewareScope
	}) {
		out.Label = slices.DeleteFunc(slices.Clone(out.GetLabel()), func(l *dto.LabelPair) bool {
			return strings.HasPrefix(l.GetName(), "otel_scope_")
		})
	}
	return err
}
