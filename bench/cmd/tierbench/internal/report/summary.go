package report

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/harvest"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/results"
)

// Summary returns the table that closes a run.
func Summary(run *results.Run) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "operation\trequests\tfailures\trate/s\tp50\tp99\tmax")
	for _, o := range run.Measured.Operations {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", o.Name, Number(float64(o.Requests)), Number(float64(o.Failures)),
			Number(o.Rate), Latency(o.P50), Latency(o.P99), Latency(o.Max))
	}
	table.Flush()

	figures, _ := run.Server.Best()
	fmt.Fprintf(&text, "\nhit rate %s\n", describe(figures.Reuse))
	if figures.Incomplete {
		fmt.Fprintln(&text, "That may cover only a part of the run: see the warnings.")
	}
	if len(figures.Classes) > 1 {
		for _, class := range figures.Classes {
			fmt.Fprintf(table, "  %s\t%s\n", Text(class.Name), describe(class.Reuse))
		}
		table.Flush()
	}
	if figures.Advice != "" {
		fmt.Fprintln(&text, Text(figures.Advice))
	}
	for _, verdict := range run.Status.Thresholds {
		fmt.Fprintln(&text, verdict.Text)
	}
	return text.String()
}

func describe(reuse harvest.Reuse) string {
	if reuse.HitRate == nil {
		return "unknown: no served tokens were reported"
	}
	var tiers []string
	for _, tier := range reuse.ByTier {
		tiers = append(tiers, Text(tier.Label)+" "+Percent(tier.HitRate))
	}
	return fmt.Sprintf("%s of %s tokens (%s)", Percent(*reuse.HitRate), Optional(reuse.PromptTokens, Number), strings.Join(tiers, ", "))
}
