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
	Tables  []table
	Step    int
}

// HTML returns report.html, which needs no script and no network.
func HTML(run *results.Run) ([]byte, error) {
	figures, source := run.Server.Best()
	t := newTimeline(run)
	p := page{
		Run: run, Figures: figures, Source: source, Step: t.step,
		Charts: []chart{t.hitRate(), t.causes(), t.fullness(), curve(figures), t.throughput(), t.latency(), t.jobs(), t.drops()},
		Tables: []table{
			classesTable(figures), contentsTable(figures), causesTable(figures), curveTable(figures),
			operationsTable(run.Measured.Operations), tiersTable(figures), failuresTable(run.Measured.Failures),
		},
	}
	view, err := template.New("report").Funcs(template.FuncMap{
		"number": Number, "count": count, "latency": Latency, "percent": Percent,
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
