// Package report draws a run as one HTML page that needs no script and no network.
package report

import (
	"bytes"
	_ "embed"
	"html/template"

	"github.com/tierstat/tierstat/bench/internal/display"
	"github.com/tierstat/tierstat/bench/internal/harvest"
	"github.com/tierstat/tierstat/bench/internal/results"
)

//go:embed report.html.tmpl
var layout string

type page struct {
	*results.Run
	Figures harvest.Figures
	Source  string
	Charts  []chart
	Step    int
}

// HTML returns report.html.
func HTML(run *results.Run) ([]byte, error) {
	p := page{Run: run}
	p.Figures, p.Source = run.Server.Best()
	t := newTimeline(run)
	p.Step = t.step
	p.Charts = []chart{t.throughput(), t.latency(), t.hits(), capacity(p.Figures), t.jobs(), t.drops()}

	optional := func(format func(float64) string) func(*float64) string {
		return func(x *float64) string { return display.Optional(x, format) }
	}
	view, err := template.New("report").Funcs(template.FuncMap{
		"number": display.Number, "latency": display.Latency, "bytes": display.Bytes, "percent": display.Percent,
		"count":        func(n int64) string { return display.Number(float64(n)) },
		"maybeNumber":  optional(display.Number),
		"maybePercent": optional(display.Percent),
		"maybeLatency": optional(display.Latency),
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
