package report

import (
	"fmt"
	"strings"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/harvest"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/results"
	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/internal/view"
	"github.com/tierstat/tierstat/internal/view/parts"
)

// Summary returns the table that closes a run.
func Summary(run *results.Run) string {
	table := view.Table{Header: view.Cells("operation", "requests", "failures", "rate/s", "p50", "p99", "max")}
	for _, o := range run.Measured.Operations {
		table.Add(o.Name, view.Count(o.Requests), view.Count(o.Failures), view.Number(o.Rate), Latency(o.P50), Latency(o.P99), Latency(o.Max))
	}
	figures, _ := run.Server.Best()
	var d view.Document
	d.Add(table, view.Sentence{Text: "hit rate " + describe(figures.Reuse)})
	if figures.Incomplete {
		d.Add(view.Sentence{Text: "That may cover only a part of the run: see the warnings."})
	}
	if len(figures.Classes) > 1 {
		var classes view.Facts
		for _, class := range figures.Classes {
			classes.Add("  "+class.Name, describe(class.Reuse))
		}
		d.Add(classes)
	}
	d.Add(parts.Of(series.Set(figures.Counted)).Verdict()...)
	for _, verdict := range run.Status.Thresholds {
		d.Add(view.Sentence{Text: verdict.Text})
	}
	return d.Text()
}

func describe(reuse harvest.Reuse) string {
	if reuse.HitRate == nil {
		return "unknown: no served tokens were reported"
	}
	var tiers []string
	for _, tier := range reuse.ByTier {
		tiers = append(tiers, tier.Label+" "+view.Percent(tier.HitRate))
	}
	return fmt.Sprintf("%s of %s tokens (%s)", view.Percent(*reuse.HitRate), view.Optional(reuse.PromptTokens, view.Number), strings.Join(tiers, ", "))
}
