// Package timeline charts a cache over time, for the page and for tierbench's report.
package timeline

import (
	"math"
	"slices"

	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/internal/view"
	"github.com/tierstat/tierstat/internal/view/parts"
	"github.com/tierstat/tierstat/metrics"
)

// Step is the time that one point covers.
type Step struct {
	// Counted is what happened in it. An empty snapshot leaves a gap.
	Counted metrics.Snapshot
	Seconds float64
	// Readings are the snapshots whose highest gauges stand for it. Without any, Counted's do.
	Readings []metrics.Snapshot
}

// Timeline makes charts. Each is empty if the host reports nothing for it.
type Timeline struct {
	// Frame has what the charts share: the horizontal axis, a place for each step, and any bands.
	Frame view.Chart
	Steps []Step
}

// Reuse returns two charts: what each tier served, and what was computed for each cause.
func (t Timeline) Reuse() (served, computed view.Chart) {
	splits := make([]view.Split, len(t.Steps))
	for i, step := range t.Steps {
		splits[i] = parts.Of(series.Set(step.Counted)).Split()
	}
	title, whole := "Hit rate", "prompt tokens"
	if !slices.ContainsFunc(t.Steps, func(s Step) bool { return s.Counted.Value(metrics.PromptTokens) > 0 }) {
		title, whole = "Loaded from cache", "the tokens that the GPU lacked"
	}
	shares := view.Axis{Unit: view.InShares, Max: 0.05}
	tiers, total := stack(splits, 0)
	slices.SortFunc(tiers, func(a, b view.Series) int { return series.CompareLabels(a.Name, b.Name) })
	if len(tiers) != 1 {
		tiers = append(tiers[:min(len(tiers), maxTiers)], total)
	}
	causes, _ := stack(splits, 1)
	return t.Chart(title, "Share of "+whole+", by the tier that served them", shares, tiers...),
		t.Chart("Why the rest was computed", "Share of "+whole+", by estimated cause", shares, causes...)
}

// stack turns one group of each split into a series for each part, and one for their total.
// A part that a split lacks is zero there, and unknown only where the whole split is.
func stack(splits []view.Split, group int) (layers []view.Series, total view.Series) {
	zeros := make([]float64, len(splits))
	for i, split := range splits {
		zeros[i] = view.OrNaN(0, !split.Empty())
	}
	total = view.Series{Name: "total", Values: slices.Clone(zeros), LowerBound: make([]bool, len(splits))}
	for i, split := range splits {
		if split.Empty() {
			continue
		}
		// A part that is new goes under the one that follows it in this split, which keeps their order.
		above := len(layers)
		for _, part := range slices.Backward(split.Groups[group].Parts) {
			at := slices.IndexFunc(layers, func(s view.Series) bool { return s.Name == part.Name })
			if at < 0 {
				at = above
				layers = slices.Insert(layers, at, view.Series{
					Name: part.Name, Color: part.Color, Style: view.Stacked, Values: slices.Clone(zeros), LowerBound: make([]bool, len(splits)),
				})
			}
			layers[at].Values[i], layers[at].LowerBound[i], above = part.Share, part.LowerBound, at
			total.Values[i], total.LowerBound[i] = total.Values[i]+part.Share, total.LowerBound[i] || part.LowerBound
		}
	}
	return layers, total
}

// maxTiers is the most that one chart tells apart. The table of tiers has them all.
const maxTiers = 6

// Tiers returns two charts: how full each tier was, and how long it kept a chunk that nobody used.
func (t Timeline) Tiers() (fullness, age view.Chart) {
	var full, ages []view.Series
	for _, label := range t.labels() {
		color := parts.Of(series.Set{}).TierColor(label)
		full = append(full, view.Series{Name: label, Color: color, Values: t.peak(func(s metrics.Snapshot) float64 {
			return view.OrNaN(parts.Of(series.Set(s)).Fullness(label))
		})})
		ages = append(ages, view.Series{Name: label, Color: color, Values: t.quantile(0.5, metrics.EvictionAge, label)})
	}
	return t.Chart("Fullness", "Share of each tier in use", view.Axis{Unit: view.InShares, Max: 1}, full...),
		t.Chart("Eviction age", "Median time from a chunk's last use to its eviction", view.Axis{Unit: view.InSeconds}, ages...)
}

func (t Timeline) labels() (labels []string) {
	for _, step := range t.Steps {
		for _, id := range series.Set(step.Counted).IDs() {
			if m := metrics.Metric(id.Metric); m == metrics.EvictionAge || m == metrics.TierChunks || m == metrics.TierBytes {
				labels = append(labels, id.Tier)
			}
		}
	}
	slices.SortFunc(labels, series.CompareLabels)
	labels = slices.Compact(labels)
	return labels[:min(len(labels), maxTiers)]
}

// Jobs charts the jobs in flight, for a host that had any.
func (t Timeline) Jobs() view.Chart {
	if !t.had(metrics.ActivePromotions, metrics.ActiveCascades, metrics.ReadBytes, metrics.WriteBytes) {
		return view.Chart{}
	}
	return t.Chart("Jobs in flight", "Reads from the lower tiers, and writes to them", view.Axis{Max: 4},
		view.Series{Name: "promotions", Color: view.Blue, Values: t.peak(sumOf(metrics.ActivePromotions))},
		view.Series{Name: "cascades", Color: view.Orange, Values: t.peak(sumOf(metrics.ActiveCascades))})
}

// Latency charts the slowest lookups and promotions.
func (t Timeline) Latency() view.Chart {
	return t.Chart("Cache latency", "p99 over all tiers, on a log scale", view.Axis{Unit: view.InSeconds, Log: true},
		view.Series{Name: "lookup", Color: view.Ink, Values: t.quantile(0.99, metrics.LookupSyncDelay)},
		view.Series{Name: "retry wait", Color: view.Orange, Values: t.quantile(0.99, metrics.LookupAsyncDelay)},
		view.Series{Name: "promotion", Color: view.Blue, Values: t.quantile(0.99, metrics.PromotionLatency)})
}

// Drops charts the kinds of trouble that there were.
func (t Timeline) Drops() view.Chart {
	var all []view.Series
	for _, kind := range []struct {
		name  string
		color view.Color
		of    []metrics.Metric
	}{
		{"chunks with no room in RAM", view.Blue, []metrics.Metric{metrics.AllocationFailures}},
		{"jobs failed", view.Ink, []metrics.Metric{metrics.PromotionFailures, metrics.CascadeFailures}},
		{"stores dropped", view.Orange, []metrics.Metric{metrics.StoresDropped}},
	} {
		if t.had(kind.of...) {
			all = append(all, view.Series{Name: kind.name, Color: kind.color, Values: t.values(func(s Step) float64 { return sumOf(kind.of...)(s.Counted) / s.Seconds })})
		}
	}
	return t.Chart("Drops and failures", "Per second", view.Axis{}, all...)
}

// Chart draws series that have a value for each step.
func (t Timeline) Chart(title, note string, y view.Axis, all ...view.Series) view.Chart {
	c := t.Frame
	c.Title, c.Note, c.Y, c.Series = title, note, y, all
	return c
}

func (t Timeline) had(of ...metrics.Metric) bool {
	return slices.ContainsFunc(t.peak(sumOf(of...)), func(v float64) bool { return v > 0 })
}

func sumOf(of ...metrics.Metric) func(metrics.Snapshot) float64 {
	return func(s metrics.Snapshot) (sum float64) {
		for _, m := range of {
			sum += s.Value(m)
		}
		return view.OrNaN(sum, len(series.Set(s).IDs()) > 0)
	}
}

func (t Timeline) values(of func(Step) float64) []float64 {
	values := make([]float64, len(t.Steps))
	for i, step := range t.Steps {
		values[i] = of(step)
	}
	return values
}

func (t Timeline) quantile(q float64, m metrics.Metric, labels ...string) []float64 {
	return t.values(func(s Step) float64 {
		h := s.Counted.Histogram(m, labels...)
		return view.OrNaN(h.Quantile(q).Seconds(), h.Count() > 0)
	})
}

func (t Timeline) peak(of func(metrics.Snapshot) float64) []float64 {
	return t.values(func(s Step) float64 {
		if s.Readings == nil {
			return of(s.Counted)
		}
		highest := math.NaN()
		for _, reading := range s.Readings {
			if value := of(reading); math.IsNaN(highest) || value > highest {
				highest = value
			}
		}
		return highest
	})
}
