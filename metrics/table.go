package metrics

import (
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// column is one tier's figures, and the snapshot that they come from.
type column struct {
	TierStats
	all Snapshot
}

var tierRows = []struct {
	name string
	cell func(column) string
}{
	{"tier", func(c column) string { return printable(c.Label) }},
	{"served", column.served},
	{"holds", func(c column) string { return holding(c.TierStats) }},
	{"figures", func(c column) string { return when(c.all.Value(Incomplete, c.Label) > 0, "incomplete") }},
	{"chunks stored", func(c column) string { return ifAny(c.Stored) }},
	{"chunks evicted", func(c column) string { return ifAny(c.Evicted) }},
	{"eviction age p50, p99", func(c column) string { return quantiles(c.EvictionAge) }},
	{"chunks expired", func(c column) string { return ifAny(c.Expired) }},
	{"chunks refused", func(c column) string { return ifAny(c.Refused) }},
	{"chunks failed", func(c column) string { return ifAny(c.Failed) }},
	{"clears", func(c column) string { return ifAny(c.Clears) }},
	{"queries", func(c column) string { return c.lookups(c.Queries) }},
	{"hits", func(c column) string { return c.lookups(c.Hits) }},
	{"hits/queries", func(c column) string { return when(c.Queries > 0, percent(c.HitRate())) }},
	{"lookup p50, p99", func(c column) string { return quantiles(c.SyncDelay) }},
	{"retry wait p50, p99", func(c column) string { return quantiles(c.AsyncDelay) }},
	{"abandoned retries", func(c column) string { return ifAny(c.AbandonedRetries) }},
	{"promoted", func(c column) string { return moved(c.Promotions.Bytes) }},
	{"promotion p50, p99", func(c column) string { return quantiles(c.PromotionLatency) }},
	{"promotions wasted", func(c column) string { return when(c.ChunksUsed+c.ChunksWasted > 0, percent(c.WastedShare())) }},
	{"promotions failed", func(c column) string { return ifAny(c.Promotions.Failures) }},
	{"promotions in flight", func(c column) string { return inFlight(c.Promotions) }},
	{"cascaded", func(c column) string { return moved(c.Cascades.Bytes) }},
	{"cascades failed", func(c column) string { return ifAny(c.Cascades.Failures) }},
	{"cascades in flight", func(c column) string { return inFlight(c.Cascades) }},
	{"stores dropped", func(c column) string { return ifAny(c.StoresDropped) }},
}

// lookups is blank for a host that reports none.
func (c column) lookups(n uint64) string {
	return when(c.all.count(ChunkQueries) > 0 && c.all.has(ChunkQueries, c.Label), commas(n))
}

// served is the tier's part of the hit rate, or a plain count where prompts are unknown.
func (c column) served() string {
	if prompt := c.all.count(PromptTokens); prompt > 0 {
		return percent(share(c.CachedTokens, prompt))
	}
	return when(c.CachedTokens > 0, commas(c.CachedTokens)+" tokens")
}

// String prints a table with a column per tier, the figures that belong to no
// tier, the capacity curve and the [Snapshot.Advice]. It leaves out the rows of
// things that did not happen.
func (s Snapshot) String() string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	s.printTiers(table)
	s.printTotals(table)
	s.printCurve(table)
	if advice := s.Advice(); advice != "" {
		_, _ = io.WriteString(table, "\n"+advice+"\n")
	}
	_ = table.Flush() // A strings.Builder cannot fail.
	return out.String()
}

func (s Snapshot) printTiers(table io.Writer) {
	var columns []column
	for _, label := range s.tierLabels() {
		// The device has series even on a host that has none.
		if tier := s.tier(label); tier != (TierStats{Label: DeviceLabel}) {
			columns = append(columns, column{tier, s})
		}
	}
	if len(columns) == 0 {
		_, _ = io.WriteString(table, "no tiers\n")
	}
	for _, row := range tierRows {
		cells := make([]string, len(columns))
		for i, c := range columns {
			cells[i] = row.cell(c)
		}
		printRow(table, row.name, cells...)
	}
}

func (s Snapshot) printTotals(table io.Writer) {
	printRow(table, "loaded to device", movedIn(s.count(DeviceLoadBytes), s.Value(DeviceLoadTime)))
	printRow(table, "stored from device", movedIn(s.count(DeviceStoreBytes), s.Value(DeviceStoreTime)))
	printRow(table, "allocation failures", ifAny(s.count(AllocationFailures)))
	for id, cell := range s.of(Misuse) {
		printRow(table, "misuse: "+printable(id.Variant), ifAny(cell.Total.Uint64()))
	}
	unknown := s.count(UnknownSeries)
	printRow(table, "unknown series", when(unknown > 0, commas(unknown)+" left out; upgrade tierstat to read them"))

	printRow(table, "hit rate", s.Reuse().describe())
	if classes := s.Classes(); len(classes) > 1 || len(classes) == 1 && classes[0].Class != DefaultClass {
		for _, class := range classes {
			printRow(table, "  "+printable(class.Class), class.describe())
		}
	}
	var causes []string
	for _, cause := range s.Causes() {
		causes = append(causes, percent(cause.Share)+" "+printable(cause.Cause))
	}
	printRow(table, "chunks computed", when(causes != nil, commas(s.count(ComputedChunks))+": about "+strings.Join(causes, ", ")))
}

func (r ReuseStats) describe() string {
	rate, known := r.HitRate()
	return when(known, percent(rate)+" of "+commas(r.PromptTokens)+" prompt tokens")
}

func (s Snapshot) printCurve(table io.Writer) {
	var chunks, bytes, rates []string
	for _, point := range s.CapacityCurve() {
		rate := percent(point.HitRate)
		if point.LowerBound {
			rate = "≥" + rate
		}
		chunks, bytes, rates = append(chunks, humanize.Comma(point.Chunks)), append(bytes, s.sizeInBytes(point.Chunks)), append(rates, rate)
	}
	if chunks != nil {
		_, _ = io.WriteString(table, "\n")
	}
	printRow(table, "LRU chunks", chunks...)
	printRow(table, "size", bytes...)
	printRow(table, "would hit", rates...)
}

// printRow leaves out a row whose cells are all blank.
func printRow(table io.Writer, name string, cells ...string) {
	if slices.ContainsFunc(cells, func(cell string) bool { return cell != blank }) {
		_, _ = io.WriteString(table, name+"\t"+strings.Join(cells, "\t")+"\n")
	}
}
