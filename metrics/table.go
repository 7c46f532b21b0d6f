package metrics

import (
	"strings"

	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/internal/view"
	"github.com/tierstat/tierstat/internal/view/parts"
)

// shown is a snapshot as people see it.
type shown struct{ s Snapshot }

func init() { parts.Of = func(set series.Set) parts.Snapshot { return shown{Snapshot(set)} } }

// String prints a table with a column per tier, the figures that belong to no tier, the
// capacity curve, the [Snapshot.Doubts] and the [Snapshot.Findings]. It leaves out the
// rows and columns of things that did not happen.
func (s Snapshot) String() string {
	v := shown{s}
	totals := v.Totals()
	totals.Title = ""
	totals.Items = append(totals.Items, v.reuseLines().Items...)
	var d view.Document
	d.Add(v.tiersOrTheirNames(), totals, v.curveRows())
	d.Add(v.Verdict()...)
	return d.Text()
}

// column is one tier's figures, and the snapshot that they come from.
type column struct {
	TierStats
	all Snapshot
}

// tierRows reach both the text and the page.
var tierRows = []struct {
	name string
	cell func(column) string
}{
	{"served", column.served},
	{"holds", func(c column) string { return holding(c.TierStats) }},
	{"figures", func(c column) string { return view.When(c.all.Value(Incomplete, c.Label) > 0, "incomplete") }},
	{"chunks stored", func(c column) string { return ifAny(c.Stored) }},
	{"chunks evicted", func(c column) string { return ifAny(c.Evicted) }},
	{"eviction age p50, p99", func(c column) string { return quantiles(c.EvictionAge) }},
	{"chunks expired", func(c column) string { return ifAny(c.Expired) }},
	{"chunks refused", func(c column) string { return ifAny(c.Refused) }},
	{"chunks failed", func(c column) string { return ifAny(c.Failed) }},
	{"clears", func(c column) string { return ifAny(c.Clears) }},
	{"queries", func(c column) string { return c.lookups(c.Queries) }},
	{"hits", func(c column) string { return c.lookups(c.Hits) }},
	{"hits/queries", func(c column) string { return view.When(c.Queries > 0, view.Percent(c.HitRate())) }},
	{"lookup p50, p99", func(c column) string { return quantiles(c.SyncDelay) }},
	{"retry wait p50, p99", func(c column) string { return quantiles(c.AsyncDelay) }},
	{"abandoned retries", func(c column) string { return ifAny(c.AbandonedRetries) }},
	{"promoted", func(c column) string { return moved(c.Promotions.Bytes) }},
	{"promotion p50, p99", func(c column) string { return quantiles(c.PromotionLatency) }},
	{"promotions wasted", func(c column) string {
		return view.When(c.ChunksUsed+c.ChunksWasted > 0, view.Percent(c.WastedShare()))
	}},
	{"promotions failed", func(c column) string { return ifAny(c.Promotions.Failures) }},
	{"promotions in flight", func(c column) string { return inFlight(c.Promotions) }},
	{"cascaded", func(c column) string { return moved(c.Cascades.Bytes) }},
	{"cascades failed", func(c column) string { return ifAny(c.Cascades.Failures) }},
	{"cascades in flight", func(c column) string { return inFlight(c.Cascades) }},
	{"stores dropped", func(c column) string { return ifAny(c.StoresDropped) }},
}

// lookups is blank for a host that reports none.
func (c column) lookups(n uint64) string {
	return view.When(c.all.count(ChunkQueries) > 0 && c.all.has(ChunkQueries, c.Label), view.Count(n))
}

// served is the tier's part of the hit rate, or a plain count where prompts are unknown.
func (c column) served() string {
	if prompt := c.all.count(PromptTokens); prompt > 0 {
		return view.Percent(share(c.CachedTokens, prompt))
	}
	return view.When(c.CachedTokens > 0, view.Count(c.CachedTokens)+" tokens")
}

// activeTiers leaves out those without a figure, such as the primary tier of an engine that has only a GPU.
func (v shown) activeTiers() (columns []column) {
	for _, label := range v.s.tierLabels() {
		if tier := v.s.tier(label); tier != (TierStats{Label: label}) {
			columns = append(columns, column{tier, v.s})
		}
	}
	return columns
}

func (v shown) Tiers() view.Table {
	t := view.Table{Title: "Tiers", Header: view.Cells("tier")}
	columns := v.activeTiers()
	for _, c := range columns {
		t.Header = append(t.Header, view.Cell{Text: c.Label})
	}
	for _, row := range tierRows {
		cells := make([]string, len(columns))
		for i, c := range columns {
			cells[i] = row.cell(c)
		}
		t.AddIfAny(row.name, cells...)
	}
	return t
}

func (v shown) Fullness(label string) (float64, bool) { return v.s.tier(label).Fullness() }

// tiersOrTheirNames shows that a tracker is there before it has counted anything.
func (v shown) tiersOrTheirNames() view.Table {
	t := v.Tiers()
	if !t.Empty() || v.s.count(PromptTokens) > 0 {
		return t
	}
	names := []string{"tier"}
	for _, tier := range v.s.Tiers() {
		names = append(names, tier.Label)
	}
	if len(names) == 1 {
		names[0] = "no tiers"
	}
	return view.Table{Rows: []view.Row{{Cells: view.Cells(names...)}}}
}

func (v shown) Totals() view.Facts {
	s, f := v.s, view.Facts{Title: "Other figures"}
	f.Add("loaded to device", movedIn(s.count(DeviceLoadBytes), s.Value(DeviceLoadTime)))
	f.Add("stored from device", movedIn(s.count(DeviceStoreBytes), s.Value(DeviceStoreTime)))
	f.Add("allocation failures", ifAny(s.count(AllocationFailures)))
	for id, cell := range s.of(Misuse) {
		f.Add("misuse: "+id.Variant, ifAny(cell.Total.Uint64()))
	}
	f.Add("capacity curve", view.When(s.count(s.shownCurve().requests) > 0 && s.CapacityCurve() == nil, "unknown: too few chunks were sampled in this time"))
	unknown := s.count(UnknownSeries)
	f.Add("unknown series", view.When(unknown > 0, view.Count(unknown)+" left out; upgrade tierstat to read them"))
	return f
}

// namedClasses are none while every request has the default class.
func (v shown) namedClasses() []ReuseStats {
	if classes := v.s.Classes(); len(classes) != 1 || classes[0].Class != DefaultClass {
		return classes
	}
	return nil
}

// reuseLines say in text what a page shows as its headline, split and classes.
func (v shown) reuseLines() (f view.Facts) {
	f.Add("hit rate", v.s.Reuse().describe())
	for _, class := range v.namedClasses() {
		f.Add("  "+class.Class, class.describe())
	}
	var causes []string
	for _, cause := range v.s.Causes() {
		causes = append(causes, view.Percent(cause.Share)+" "+cause.Cause)
	}
	f.Add("chunks computed", view.When(causes != nil, view.Count(v.s.count(ComputedChunks))+": about "+strings.Join(causes, ", ")))
	return f
}

func (r ReuseStats) describe() string {
	rate, known := r.HitRate()
	return view.When(known, view.Percent(rate)+" of "+view.Count(r.PromptTokens)+" prompt tokens")
}

func (v shown) Classes() view.Table {
	t := view.Table{Title: "Hit rate by class", Header: view.Cells("class", "prompt tokens", "hit rate")}
	var serving []string
	for _, tier := range v.s.Reuse().Tiers {
		if tier.Tokens > 0 {
			serving, t.Header = append(serving, tier.Label), append(t.Header, view.Cell{Text: "from " + tier.Label})
		}
	}
	for _, class := range v.namedClasses() {
		rate, _ := class.HitRate()
		cells := []view.Cell{{Text: class.Class}, {Text: view.Count(class.PromptTokens)}, {Text: view.Percent(rate), Bar: rate}}
		for _, label := range serving {
			cells = append(cells, view.Cell{Text: view.Percent(share(v.s.count(CachedTokens, label, class.Class), class.PromptTokens))})
		}
		t.Rows = append(t.Rows, view.Row{Cells: cells})
	}
	return t
}

var remedyTitles = map[string]string{
	routing: "Route by prefix", space: "Add space", admission: "Store more of what is computed", slowTier: "Speed up the slow tier",
	failingTier: "Mend the failing tier", ttl: "Keep chunks for longer", resets: "Reset the cache less often",
}

func (v shown) Verdict() (sentences []view.Block) {
	for _, doubt := range v.s.Doubts() {
		sentences = append(sentences, view.Sentence{Tone: view.Warning, Title: "Some figures are in doubt", Label: "doubt (" + doubt.Check + ")", Text: doubt.Text})
	}
	for i, finding := range v.s.Findings() {
		sentences = append(sentences, view.Sentence{
			Tone: view.Advice, Title: remedyTitles[finding.Remedy], Label: view.Count(i+1) + ". " + finding.Remedy,
			Figure: view.Points(finding.Gain), Text: finding.Text,
		})
	}
	if sentences == nil {
		return []view.Block{view.Sentence{Title: "No findings", Text: v.s.Advice()}}
	}
	return sentences
}
