package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/barchart"
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
	"github.com/grafana/grafana-foundation-sdk/go/units"

	"github.com/tierstat/tierstat/metrics"
)

const gridWidth, panelHeight = 24, 8

type row struct {
	title  string
	panels []panel
}

type panel struct {
	title, about, unit string
	// bySize draws a bar for each cache size, in place of lines over time.
	bySize  bool
	queries []query
}

type query struct{ legend, expr string }

func dashboardFile() ([]byte, error) {
	//nolint:staticcheck // only recent versions of Grafana import the newer schema
	board := dashboard.NewDashboardBuilder("Tiered KV cache").Uid("tierstat").Tags([]string{"tierstat"}).
		Time("now-1h", "now").Refresh("1m").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus"))

	// Each variable narrows the choices of the next.
	s := scope{window: "$__rate_interval"}
	var matchers []string
	for _, v := range []struct{ name, label string }{{"model", "model_name"}, {"instance", "instance"}, {"engine", "engine"}, {"watched", "watched"}} {
		board.WithVariable(labelVariable(s, v.name, v.label))
		matchers = append(matchers, fmt.Sprintf(`%s=~"$%s"`, v.label, v.name))
		s.engines = strings.Join(matchers, ", ")
	}
	board.WithVariable(labelVariable(s, "tier", metrics.TierLabel))
	s.tiers = metrics.TierLabel + `=~"$tier"`

	var id uint32
	for _, r := range rows(s) {
		id++
		board.WithRow(dashboard.NewRowBuilder(r.title).Id(id))
		width := uint32(gridWidth / perLine(len(r.panels)))
		for _, p := range r.panels {
			id++
			if p.bySize {
				board.WithPanel(p.bars().Id(id).Span(width).Height(panelHeight))
			} else {
				board.WithPanel(p.lines().Id(id).Span(width).Height(panelHeight))
			}
		}
	}
	built, err := board.Build()
	if err != nil {
		return nil, err
	}
	content, err := json.MarshalIndent(built, "", "  ")
	return append(content, '\n'), err
}

// perLine puts up to three panels on one line, and more on two.
func perLine(panels int) int {
	if panels <= 3 {
		return panels
	}
	return (panels + 1) / 2
}

func dataSource() common.DataSourceRef {
	return common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}
}

// labelVariable offers the values that any kind of engine has: one that embeds the
// tracker, one under tierstat watch, or vLLM or SGLang itself. Its "All" is ".*", which
// also matches a host that lacks the label.
func labelVariable(s scope, name, label string) *dashboard.QueryVariableBuilder {
	anyOf := func(names ...string) string {
		for i, series := range names {
			names[i] = fmt.Sprintf("last_over_time(%s[$__range])", s.selector(series, label+`!=""`))
		}
		return "(" + strings.Join(names, " or ") + ")"
	}
	// An engine that a watch reads is offered only as that watch's, which has its causes too.
	watched := watchedInstances(scope{}.wholeRange().last(metrics.PromptTokens, `engine_instance!=""`))
	values := fmt.Sprintf("query_result(group by (%s) (%s or %s unless on (instance) %s))", label,
		anyOf(metrics.ChunkQueries.String(), metrics.CachedTokens.String(), metrics.StoredChunks.String()), anyOf(vllmTokens, sglangPrompt), watched)
	return dashboard.NewQueryVariableBuilder(name).Label(strings.ToUpper(name[:1]) + name[1:]).
		Datasource(dataSource()).Query(dashboard.StringOrMap{String: &values}).Regex(`/="(.*)"/`).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortNaturalAsc).
		Multi(true).IncludeAll(true).AllValue(".*").
		Current(dashboard.VariableOption{
			Text:  dashboard.StringOrArrayOfString{String: new("All")},
			Value: dashboard.StringOrArrayOfString{String: new("$__all")},
		})
}

func (p panel) targets() (targets []cog.Builder[variants.Dataquery]) {
	for i, q := range p.queries {
		target := prometheus.NewDataqueryBuilder().RefId(string(rune('A' + i))).Expr(q.expr).LegendFormat(q.legend).Range()
		if p.bySize {
			target.Instant().Format(prometheus.PromQueryFormatTable)
		}
		targets = append(targets, target)
	}
	return targets
}

func tooltip() *common.VizTooltipOptionsBuilder {
	return common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending)
}

func (p panel) lines() *timeseries.PanelBuilder {
	lines := timeseries.NewPanelBuilder().Title(p.title).Description(p.about).
		Datasource(dataSource()).Targets(p.targets()).
		Unit(p.unit).Min(0).Tooltip(tooltip()).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true))
	if p.unit == units.PercentUnit {
		lines.Max(1)
	}
	return lines
}

// bars sorts the sizes as numbers, because as text "10000" comes before "625".
func (p panel) bars() *barchart.PanelBuilder {
	type object = map[string]any
	chunks := metrics.CapacityMisses.Describe().Label
	return barchart.NewPanelBuilder().Title(p.title).Description(p.about).
		Datasource(dataSource()).Targets(p.targets()).
		Transformations([]dashboard.DataTransformerConfig{
			{Id: "convertFieldType", Options: object{"conversions": []object{{"targetField": chunks, "destinationType": "number"}}}},
			{Id: "sortBy", Options: object{"sort": []object{{"field": chunks}}}},
			{Id: "organize", Options: object{"excludeByName": object{"Time": true, chunks: true}, "renameByName": object{"Value": p.queries[0].legend}}},
		}).
		XField(sizeLabel).OverrideByName(sizeLabel, []dashboard.DynamicConfigValue{{Id: "unit", Value: "string"}}).XTickLabelRotation(-45).
		Orientation(common.VizOrientationVertical).Unit(p.unit).Min(0).Max(1).Tooltip(tooltip())
}
