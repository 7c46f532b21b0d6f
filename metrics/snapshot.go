package metrics

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/tierstat/tierstat/internal/series"
)

// Snapshot is the value of every series over a window of time: counters and
// histograms cover the window, and gauges are as at its end. It is immutable
// and cheap to copy. The zero Snapshot is empty.
type Snapshot series.Set

// Source gives cumulative snapshots. A tracker and an [Accumulator] are sources.
type Source interface {
	Stats() Snapshot
}

// ID identifies a series. It is comparable, so exporters can cache by it.
type ID struct {
	Metric Metric
	// Tier is the value of [TierLabel], or empty.
	Tier string
	// Variant is the value of the metric's other label, or empty.
	Variant string
}

// Labels yields the name and value of each of the series' labels.
func (id ID) Labels() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		if id.Tier != "" && !yield(TierLabel, id.Tier) {
			return
		}
		if id.Variant != "" {
			yield(id.Metric.row().Label, id.Variant)
		}
	}
}

// Series is one series of a snapshot.
type Series struct {
	ID
	// Value is a counter's or gauge's value, in the metric's unit.
	Value float64
	// Histogram is empty unless the metric is a histogram.
	Histogram Histogram
}

// All yields every series, ordered by metric and then by label.
func (s Snapshot) All() iter.Seq[Series] {
	return func(yield func(Series) bool) {
		cells := s.set().Cells()
		for i, id := range s.set().IDs() {
			m := Metric(id.Metric)
			if !yield(Series{ID{m, id.Tier, id.Variant}, m.value(cells[i]), Histogram{cells[i].Histogram}}) {
				return
			}
		}
	}
}

// Value returns a counter or gauge. labels are label values, the tier's first;
// the series are summed over any label left out. It is zero if none matches.
func (s Snapshot) Value(m Metric, labels ...string) float64 { return m.value(s.sum(m, labels...)) }

// Histogram returns a histogram, chosen and summed as by [Snapshot.Value].
func (s Snapshot) Histogram(m Metric, labels ...string) Histogram {
	return Histogram{s.sum(m, labels...).Histogram}
}

// Start returns when the window began, or the zero time for an empty snapshot.
func (s Snapshot) Start() time.Time {
	start, _ := s.set().Window()
	return start
}

// End returns when the snapshot was taken, or the zero time for an empty one.
func (s Snapshot) End() time.Time {
	_, end := s.set().Window()
	return end
}

// Plus adds counters and histograms exactly. The gauges are those of the snapshot
// that was taken later, or of other if they were taken at the same time.
func (s Snapshot) Plus(other Snapshot) Snapshot {
	if other.End().Before(s.End()) {
		return other.followedBy(s)
	}
	return s.followedBy(other)
}

func (s Snapshot) followedBy(later Snapshot) Snapshot {
	isGauge := func(id series.ID) bool { return Metric(id.Metric).row().Kind == KindGauge }
	return Snapshot(s.withDenominators().set().Plus(later.withDenominators().set(), isGauge))
}

// Minus returns what was counted between an earlier snapshot of the same source
// and s, with the gauges of s. If the source restarted or was swapped for another
// in between, it is all of s.
func (s Snapshot) Minus(earlier Snapshot) Snapshot {
	return Snapshot(s.withDenominators().set().Minus(earlier.withDenominators().set()))
}

func (s Snapshot) set() series.Set { return series.Set(s) }

// of yields the series of one metric.
func (s Snapshot) of(m Metric) iter.Seq2[series.ID, series.Cell] {
	return func(yield func(series.ID, series.Cell) bool) {
		ids, cells := s.set().IDs(), s.set().Cells()
		i, _ := slices.BinarySearchFunc(ids, m, func(id series.ID, m Metric) int { return cmp.Compare(Metric(id.Metric), m) })
		for i < len(ids) && Metric(ids[i].Metric) == m && yield(ids[i], cells[i]) {
			i++
		}
	}
}

func (s Snapshot) sum(m Metric, labels ...string) series.Cell {
	sum, _ := s.find(m, labels...)
	return sum
}

func (s Snapshot) has(m Metric, labels ...string) bool {
	_, found := s.find(m, labels...)
	return found
}

func (s Snapshot) find(m Metric, labels ...string) (sum series.Cell, found bool) {
	for id, cell := range s.of(m) {
		values := []string{id.Tier, id.Variant}
		if id.Tier == "" {
			values = values[1:]
		}
		if len(labels) <= len(values) && slices.Equal(labels, values[:len(labels)]) {
			sum, found = sum.Plus(cell), true
		}
	}
	return sum, found
}

func (s Snapshot) count(m Metric, labels ...string) uint64 { return s.sum(m, labels...).Total.Uint64() }

func (m Metric) value(cell series.Cell) float64 {
	switch {
	case m.row().Kind == KindGauge:
		return cell.Gauge
	case m.countsTime():
		return cell.Total.Seconds()
	}
	return cell.Total.Float()
}
