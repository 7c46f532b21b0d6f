// Package report shows runs to people: as a page, as a closing table, and side by side.
package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/results"
	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/internal/view"
	"github.com/tierstat/tierstat/internal/view/html"
	"github.com/tierstat/tierstat/internal/view/parts"
)

// HTML returns report.html, which needs no script and no network.
func HTML(run *results.Run) []byte { return html.File(document(run)) }

func document(run *results.Run) view.Document {
	figures, source := run.Server.Best()
	cache, t := parts.Of(series.Set(figures.Counted)), newHistory(run)
	d := view.Document{
		Title: run.Name + " · " + run.Tag,
		Subtitle: fmt.Sprintf("%s · %s · %s · %s", run.Description, run.Measured.Start.UTC().Format("2006-01-02 15:04:05 UTC"),
			view.Duration(run.Measured.Elapsed.Seconds()), run.Hardware),
	}
	hitRate := cache.Headline()
	if figures.Incomplete {
		hitRate.Note += ", in a part of the run"
	}
	d.Add(view.Facts{Headline: true, Items: []view.Fact{hitRate}})
	d.Add(notices(run.Status)...)
	d.Add(cache.Verdict()...)
	d.Add(loadTiles(run), cache.Split())

	served, computed := t.Reuse()
	fullness, _ := t.Tiers()
	d.Add(served, computed, cache.CurveChart(), fullness, t.throughput(), t.requestLatency(), t.Jobs(), t.Drops())
	if len(run.Faults) > 0 {
		d.Add(view.Sentence{Tone: view.Aside, Text: "Shaded bands mark when a disk fault was on."})
	}
	if t.step > 1 {
		d.Add(view.Sentence{Tone: view.Aside, Text: fmt.Sprintf("A point covers %d seconds: their mean for rates and shares, their highest for request latency, fullness and jobs.", t.step)})
	}
	if source == results.FromPrometheus {
		d.Add(view.Sentence{Tone: view.Aside, Text: "The cache's totals are from Prometheus."})
	}
	d.Add(view.Heading("In detail"), operationsTable(run.Measured.Operations), cache.Tiers(), cache.CurveTable(), cache.Classes(), cache.Totals(),
		failuresTable(run.Measured.Failures), configuration(run.Config))
	return d
}

func notices(status results.Status) (sentences []view.Block) {
	if status.State == results.Interrupted {
		sentences = append(sentences, view.Sentence{Tone: view.Warning, Text: "The run was interrupted. This is what had been measured."})
	}
	sentences = append(sentences, view.Sentence{Tone: view.Failure, Label: "error", Text: status.Error})
	for _, verdict := range status.Thresholds {
		s := view.Sentence{Text: verdict.Text}
		if !verdict.Passed {
			s.Tone = view.Failure
		}
		sentences = append(sentences, s)
	}
	for _, warning := range status.Warnings {
		sentences = append(sentences, view.Sentence{Tone: view.Warning, Label: "warning", Text: warning})
	}
	return sentences
}

func loadTiles(run *results.Run) view.Facts {
	total := run.Measured.Total
	tiles := []view.Fact{
		{Name: "Requests", Value: view.Count(total.Requests), Note: view.Count(total.Failures) + " failed"},
		{Name: "Requests a second", Value: view.Number(total.Rate), Note: view.Number(run.RatePerCore()) + " per core"},
	}
	if total.Failures > 0 {
		tiles[0].Tone = view.Failure
	}
	if total.Requests > 0 {
		tiles = append(tiles,
			view.Fact{Name: "Latency p50", Value: Latency(total.P50), Note: "mean " + Latency(total.Mean)},
			view.Fact{Name: "Latency p99", Value: Latency(total.P99), Note: "max " + Latency(total.Max)})
	}
	return view.Facts{Headline: true, Items: tiles}
}

func configuration(flags map[string]string) view.Facts {
	f := view.Facts{Title: "Configuration"}
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		f.Items = append(f.Items, view.Fact{Name: "-" + name, Value: cmp.Or(flags[name], `""`)})
	}
	return f
}

// Latency writes the milliseconds in which a run keeps its times.
func Latency(ms float64) string { return view.Duration(ms / 1000) }
