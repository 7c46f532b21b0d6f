package metrics

import (
	"fmt"
	"io"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
)

const blank = "-"

var tierRows = []struct {
	name string
	cell func(TierStats) string
}{
	{"tier", func(t TierStats) string { return printable(t.Label) }},
	{"queries", func(t TierStats) string { return commas(t.Queries) }},
	{"hits", func(t TierStats) string { return commas(t.Hits) }},
	{"hits/queries", func(t TierStats) string { return when(t.Queries > 0, percent(t.HitRate())) }},
	{"lookup p50, p99", func(t TierStats) string { return quantiles(t.SyncDelay) }},
	{"retry wait p50, p99", func(t TierStats) string { return quantiles(t.AsyncDelay) }},
	{"abandoned retries", func(t TierStats) string { return when(t.AbandonedRetries > 0, commas(t.AbandonedRetries)) }},
	{"promoted", func(t TierStats) string { return moved(t.Promotions) }},
	{"promotion p50, p99", func(t TierStats) string { return quantiles(t.PromotionLatency) }},
	{"promotions wasted", func(t TierStats) string { return when(t.ChunksUsed+t.ChunksWasted > 0, percent(t.WastedShare())) }},
	{"promotions failed", func(t TierStats) string { return when(t.Promotions.Failures > 0, commas(t.Promotions.Failures)) }},
	{"promotions in flight", func(t TierStats) string { return inFlight(t.Promotions) }},
	{"cascaded", func(t TierStats) string { return moved(t.Cascades) }},
	{"cascades failed", func(t TierStats) string { return when(t.Cascades.Failures > 0, commas(t.Cascades.Failures)) }},
	{"cascades in flight", func(t TierStats) string { return inFlight(t.Cascades) }},
	{"stores dropped", func(t TierStats) string { return when(t.StoresDropped > 0, commas(t.StoresDropped)) }},
}

// String prints a table with a column per tier, then the figures that belong
// to no tier. It leaves out the rows of things that did not happen.
func (s Snapshot) String() string {
	tiers := s.Tiers()
	if len(tiers) == 0 {
		return "no tiers\n"
	}
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	for _, row := range tierRows {
		cells := make([]string, len(tiers))
		for i, tier := range tiers {
			cells[i] = row.cell(tier)
		}
		if slices.ContainsFunc(cells, func(cell string) bool { return cell != blank }) {
			printRow(table, row.name, cells...)
		}
	}
	s.printTotals(table)
	_ = table.Flush() // a strings.Builder cannot fail
	return out.String()
}

func (s Snapshot) printTotals(table io.Writer) {
	if n := s.count(AllocationFailures); n > 0 {
		printRow(table, "allocation failures", commas(n))
	}
	for id, cell := range s.of(Misuse) {
		if n := cell.Total.Uint64(); n > 0 {
			printRow(table, "misuse: "+printable(id.Variant), commas(n))
		}
	}
	if s.Requested() > 0 {
		printRow(table, "true hit rate", percent(s.HitRate())+" of "+commas(s.Requested())+" chunks requested")
	}
	if curve := s.CapacityCurve(); len(curve) > 0 {
		var chunks, rates []string
		for _, point := range curve {
			chunks, rates = append(chunks, humanize.Comma(point.Chunks)), append(rates, percent(point.HitRate))
		}
		_, _ = io.WriteString(table, "\n")
		printRow(table, "LRU chunks", chunks...)
		printRow(table, "would hit", rates...)
	}
}

func printRow(table io.Writer, name string, cells ...string) {
	_, _ = io.WriteString(table, name+"\t"+strings.Join(cells, "\t")+"\n")
}

func when(happened bool, cell string) string {
	if !happened {
		return blank
	}
	return cell
}

// printable escapes what would break the table or steer a terminal.
func printable(label string) string {
	quoted := strconv.Quote(label)
	return quoted[1 : len(quoted)-1]
}

func commas(n uint64) string { return humanize.BigComma(new(big.Int).SetUint64(n)) }

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func moved(jobs JobStats) string { return when(jobs.Bytes > 0, humanize.IBytes(jobs.Bytes)) }

func inFlight(jobs JobStats) string {
	return when(jobs.Active > 0, fmt.Sprintf("%d, oldest %.3fs, pinning %s", jobs.Active, jobs.OldestSeconds, percent(jobs.PrimaryUsage)))
}

func quantiles(h Histogram) string {
	return when(h.Count() > 0, twoDigits(h.Quantile(0.5))+", "+twoDigits(h.Quantile(0.99)))
}

// twoDigits drops the digits that a quantile does not know.
func twoDigits(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 100 {
		unit *= 10
	}
	return d.Round(unit).String()
}
