package report

import (
	"fmt"
	"strings"
	"text/tabwriter"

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
	if figures, _ := run.Server.Best(); figures.HitRate != nil {
		var tiers []string
		for _, tier := range figures.Tiers {
			tiers = append(tiers, Text(tier.Label)+" "+Optional(tier.HitShare, Percent))
		}
		fmt.Fprintf(&text, "hit rate %s (%s)\n", Percent(*figures.HitRate), strings.Join(tiers, ", "))
	}
	for _, verdict := range run.Status.Thresholds {
		fmt.Fprintln(&text, verdict.Text)
	}
	return text.String()
}
