// Package report shows runs to people: as a page, as a closing table, and side by side.
package report

import (
	"bytes"
	_ "embed"
	"html/template"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/harvest"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/results"
)

//go:embed page.html.tmpl
var layout string

type page struct {
	*results.Run
	Figures harvest.Figures
	Source  string
	Charts  []chart
	Step    int
}

// HTML returns report.html, which needs no script and no network.
func HTML(run *results.Run) ([]byte, error) {
	p := page{Run: run}
	p.Figures, p.Source = run.Server.Best()
	t := newTimeline(run)
	p.Step = t.step
	p.Charts = []chart{t.throughput(), t.latency(), t.hits(), capacity(p.Figures), t.jobs(), t.drops()}

	optional := func(format func(float64) string) func(*float64) string {
		return func(x *float64) string { return Optional(x, format) }
	}
	view, err := template.New("report").Funcs(template.FuncMap{
		"number": Number, "latency": Latency, "bytes": Bytes, "percent": Percent,
		"count":        func(n int64) string { return Number(float64(n)) },
		"maybeNumber":  optional(Number),
		"maybePercent": optional(Percent),
		"maybeLatency": optional(Latency),
	}).Parse(layout)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if err := view.Execute(&out, p); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}
