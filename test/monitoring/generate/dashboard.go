package main

import (
	"encoding/json"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

// sampleInterval is the default over OTLP. $__rate_interval is at least four times it.
const sampleInterval = "1m"

// Sizes in Grafana's grid.
const (
	gridWidth   = 24
	statWidth   = 4
	panelHeight = 8
)

func dashboardJSON() ([]byte, error) {
	builder := dashboard.NewDashboardBuilder("Admission webhooks"). //nolint:staticcheck // Older Grafanas read only this schema.
									Uid("admission-webhooks").Tags([]string{"kubernetes", "admission"}).
									Time("now-1h", "now").Refresh("1m").Tooltip(dashboard.DashboardCursorSyncCrosshair).
									WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus")).
		// All jobs is the listed ones: a wildcard would take in every program's target_info.
		WithVariable(variable("job", "Job", `label_values(admission_webhook_active_requests, job)`)).
		WithVariable(variable("webhook", "Webhook", `label_values(admission_webhook_active_requests{job=~"$job"}, admission_webhook_name)`))

	var id uint32
	for _, r := range rows() {
		id++
		builder.WithRow(dashboard.NewRowBuilder(r.question).Id(id))
		var width, graphs uint32 = gridWidth, 0
		for _, p := range r.panels {
			if p.stat {
				width -= statWidth
			} else {
				graphs++
			}
		}
		for _, p := range r.panels {
			id++
			builder.WithPanel(p.builder(id, width/graphs))
		}
	}
	built, err := builder.Build()
	if err != nil {
		return nil, err
	}
	text, err := json.MarshalIndent(built, "", "  ")
	return append(text, '\n'), err
}

func variable(name, label, query string) *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder(name).Label(label).Datasource(datasource).
		Query(dashboard.StringOrMap{String: &query}).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc).
		Multi(true).IncludeAll(true).
		Current(dashboard.VariableOption{
			Text:  dashboard.StringOrArrayOfString{ArrayOfString: []string{"All"}},
			Value: dashboard.StringOrArrayOfString{ArrayOfString: []string{"$__all"}},
		})
}

func (p panel) builder(id, graphWidth uint32) cog.Builder[dashboard.Panel] {
	var targets []cog.Builder[variants.Dataquery]
	for i, q := range p.queries {
		target := prometheus.NewDataqueryBuilder().RefId("ABCD"[i : i+1]).Expr(q.expr).LegendFormat(q.legend).Exemplar(q.exemplars).Interval(sampleInterval).Range()
		if p.stat {
			target.Instant()
		}
		targets = append(targets, target)
	}
	if p.stat {
		return stat.NewPanelBuilder().Id(id).Title(p.title).Description(p.description).Datasource(datasource).Targets(targets).
			Span(statWidth).Height(panelHeight).Unit(p.unit).NoValue("no calls").GraphMode(common.BigValueGraphModeNone).
			ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
			Thresholds(dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).
				Steps([]dashboard.Threshold{{Color: "green"}, {Color: "red", Value: &p.alarm}}))
	}
	return timeseries.NewPanelBuilder().Id(id).Title(p.title).Description(p.description).Datasource(datasource).Targets(targets).
		Interval(sampleInterval).Span(graphWidth).Height(panelHeight).Unit(p.unit).AxisSoftMin(0).FillOpacity(10).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom))
}
