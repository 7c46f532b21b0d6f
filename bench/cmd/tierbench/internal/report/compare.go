package report

import (
	"cmp"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/harvest"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/load"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/results"
	"github.com/tierstat/tierstat/internal/view"
	"github.com/tierstat/tierstat/metrics"
)

// figure is one figure of one run.
type figure struct {
	place
	text string
	// value is nil for a figure that is unknown or only a bound, which has no change.
	value *float64
	// share marks a figure whose change is in percentage points.
	share bool
}

// place says in which row a figure goes. Rows are in the order of their part,
// of their section's first appearance, and then of size.
type place struct {
	part          int
	section, name string
	size          int64
}

// Compare writes the figures of a and b with the change from a to b, and then the
// settings in which they differ.
func Compare(w io.Writer, a, b results.Stored) error {
	figures := view.Table{Header: view.Cells("", "A", "B", "change")}
	figures.Add("name", a.Summary.TestName, b.Summary.TestName)
	figures.Add("tag", a.Summary.Tag, b.Summary.Tag)
	figures.Add("started", a.Summary.Timestamp, b.Summary.Timestamp)
	figures.Add("state", string(a.Status.State), string(b.Status.State))
	section := ""
	for _, p := range pair(figuresOf(a), figuresOf(b)) {
		if p.section != section {
			section = p.section
			figures.Add()
			figures.Add(section)
		}
		figures.Add("  "+p.name, cmp.Or(p.runs[0].text, view.Unknown), cmp.Or(p.runs[1].text, view.Unknown), change(p.runs[0], p.runs[1]))
	}

	// These have a table of their own, so that a long path does not widen the columns above.
	var settings view.Table
	settingsA, settingsB := settingsOf(a), settingsOf(b)
	either := maps.Clone(settingsA)
	maps.Copy(either, settingsB)
	maps.DeleteFunc(either, func(name, _ string) bool { return settingsA[name] == settingsB[name] })
	if len(either) > 0 {
		settings.Add("settings that differ", "A", "B")
	}
	for _, name := range slices.Sorted(maps.Keys(either)) {
		settings.Add("  "+name, cmp.Or(settingsA[name], view.Unknown), cmp.Or(settingsB[name], view.Unknown))
	}

	d := view.Document{Blocks: slices.Concat([]view.Block{figures, settings}, notesOn("A", a), notesOn("B", b))}
	_, err := io.WriteString(w, d.Text())
	return err
}

// notesOn says what a reader must know before trusting a run's figures.
func notesOn(name string, run results.Stored) (notes []view.Block) {
	if run.Status.FormatVersion == 1 {
		notes = append(notes, view.Sentence{Text: name + " is in format 1: it counted lookups, not delivered tokens, so it has no hit rate."},
			view.Sentence{Text: "Its curve evicted in another order, and does not say which sizes are lower bounds."})
	}
	for _, warning := range run.Status.Warnings {
		notes = append(notes, view.Sentence{Text: name + " has a warning: " + warning})
	}
	return notes
}

// listing collects the figures of one run.
type listing struct {
	all []figure
	at  place
}

func (l *listing) add(name string, value float64, format func(float64) string) {
	l.at.name = name
	l.all = append(l.all, figure{place: l.at, text: format(value), value: &value})
}

func (l *listing) addShare(name string, value *float64) {
	l.at.name = name
	l.all = append(l.all, figure{l.at, view.Optional(value, view.Percent), value, true})
}

func (l *listing) addReuse(reuse harvest.Reuse) {
	l.addShare("hit rate", reuse.HitRate)
	for _, tier := range reuse.ByTier {
		l.addShare("from "+tier.Label, &tier.HitRate)
	}
}

func (l *listing) nextPart(section string) { l.at = place{part: l.at.part + 1, section: section} }

func figuresOf(run results.Stored) []figure {
	var l listing
	l.nextPart("throughput")
	total := run.Summary.Measurements
	l.add("seconds", total.DurationSeconds, view.Number)
	l.add("requests/s", total.Rate, view.Number)
	l.add("requests/s per core", total.RatePerCore, view.Number)
	for _, operation := range run.Operations {
		l.at.section = operation.Metric
		l.addOperation(operation.Measurements.Stats, operation.Metric == load.Request)
	}

	figures, _ := run.Server.Best()
	l.nextPart("cache")
	l.addReuse(figures.Reuse)
	for _, class := range figures.Classes {
		if len(figures.Classes) > 1 || class.Name != metrics.DefaultClass { // which would repeat the whole
			l.at.section = "class " + class.Name
			l.addReuse(class.Reuse)
		}
	}
	l.nextPart("why chunks were computed")
	for _, cause := range figures.Causes {
		l.addShare(cause.Name, &cause.Share)
	}
	l.nextPart("")
	l.addTiers(figures)
	l.nextPart("capacity curve")
	for _, point := range figures.CapacityCurve {
		l.at.name, l.at.size = view.Counted(point.Chunks, "chunk"), point.Chunks
		f := figure{place: l.at, text: view.AtLeast(point.LowerBound, view.Percent(point.HitRate)), share: true}
		if !point.LowerBound && run.Status.FormatVersion > 1 {
			f.value = &point.HitRate
		}
		l.all = append(l.all, f)
	}
	return l.all
}

func (l *listing) addOperation(s load.Stats, whole bool) {
	l.add("count", float64(s.Requests), view.Number)
	if whole {
		l.add("failures", float64(s.Failures), view.Number)
	}
	if s.Requests == 0 {
		return
	}
	l.add("p50", s.P50, Latency)
	l.add("p99", s.P99, Latency)
	if whole {
		l.add("p99.9", s.P999, Latency)
		l.add("p99.99", s.P9999, Latency)
		l.add("max", s.Max, Latency)
	}
}

func (l *listing) addTiers(figures harvest.Figures) {
	for i, tier := range figures.Tiers {
		l.at.section = "tier " + tier.Label
		l.add("lookup hits", tier.Hits, view.Number)
		l.addShare("of requested chunks", tier.HitShare)
		if i > 0 {
			l.add("read", tier.ReadBytes, view.Bytes)
			l.add("written", tier.WriteBytes, view.Bytes)
			l.add("failed jobs", tier.PromotionFailures+tier.CascadeFailures, view.Number)
			l.add("stores dropped", tier.StoresDropped, view.Number)
		}
	}
	for _, tier := range figures.Contents {
		l.at.section = "tier " + tier.Label
		l.addShare("full", tier.Fullness)
		if tier.Evicted != nil {
			l.add("chunks evicted", *tier.Evicted, view.Number)
		}
	}
}

func settingsOf(run results.Stored) map[string]string {
	h := run.Summary.Hardware
	settings := map[string]string{
		"processor": h.CPUModel, "cores": strconv.Itoa(h.Cores), "system": h.OS + "/" + h.Arch, "Go": h.GoVersion,
	}
	for name, value := range run.Summary.Config {
		if name != "name" && name != "tag" && name != "dest" {
			settings["-"+name] = value
		}
	}
	return settings
}

// pairing is a row: a figure of each run, or a zero one where a run lacks it.
type pairing struct {
	place
	runs [2]figure
}

func pair(a, b []figure) (rows []*pairing) {
	byPlace, sections := map[place]*pairing{}, map[string]int{}
	for run, figures := range [][]figure{a, b} {
		for _, f := range figures {
			if byPlace[f.place] == nil {
				byPlace[f.place] = &pairing{place: f.place}
				rows = append(rows, byPlace[f.place])
				sections[f.section] = cmp.Or(sections[f.section], len(rows))
			}
			byPlace[f.place].runs[run] = f
		}
	}
	slices.SortStableFunc(rows, func(x, y *pairing) int {
		return cmp.Or(cmp.Compare(x.part, y.part), cmp.Compare(sections[x.section], sections[y.section]), cmp.Compare(x.size, y.size))
	})
	return rows
}

func change(from, to figure) string {
	if from.value == nil || to.value == nil {
		return ""
	}
	switch a, b := *from.value, *to.value; {
	case a == b:
		return "same"
	case from.share:
		return signed(b-a, view.Points)
	case a == 0:
		return "from zero"
	case b >= 10*a:
		return "×" + view.Number(b/a)
	default:
		return signed(b/a-1, view.PercentChange)
	}
}

// signed never writes a change as "-0.0".
func signed(change float64, format func(float64) string) string {
	if math.Abs(change) < 0.0005 {
		return "about the same"
	}
	return format(change)
}
