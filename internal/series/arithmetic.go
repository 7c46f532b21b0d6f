package series

import (
	"slices"
	"time"
)

// Plus adds the counters and histograms of two sets. The gauges are those of
// later alone, so a gauge that it lacks is gone.
func (s Set) Plus(later Set, isGauge func(ID) bool) Set {
	if len(later.ids) == 0 {
		return s
	}
	sum := later
	sum.start, sum.end = earliest(s.start, later.start), latest(s.end, later.end)
	sum.origin = s.originWith(later)
	if !sameIDs(s.ids, later.ids) {
		ids := append(slices.DeleteFunc(slices.Clone(s.ids), isGauge), later.ids...)
		slices.SortFunc(ids, Compare)
		sum.ids = slices.Compact(ids)
	}
	sum.cells = slices.Clone(later.alignedTo(sum.ids))
	for i, earlier := range s.alignedTo(sum.ids) {
		earlier.Gauge = 0
		sum.cells[i] = earlier.Plus(sum.cells[i])
	}
	return sum
}

// Minus returns what s has counted since earlier, with the gauges of s. If s does
// not continue earlier, all of it is new. A counter that fell shows a restart too,
// but in a sum of several sources it says nothing of the other counters.
func (s Set) Minus(earlier Set) Set {
	single := s.origin != mixed
	if !s.continues(earlier) || single && !s.hasCountersOf(earlier) {
		return s
	}
	since := s
	since.cells = slices.Clone(s.cells)
	if since.start = latest(s.start, earlier.end); since.start.After(s.end) {
		since.start = s.end
	}
	for i, before := range earlier.alignedTo(s.ids) {
		cell := &since.cells[i]
		total, totalRose := cell.Total.Minus(before.Total)
		histogram, histogramRose := cell.Histogram.Minus(before.Histogram)
		if totalRose && histogramRose {
			cell.Total, cell.Histogram = total, histogram
		} else if single {
			return s
		}
	}
	return since
}

func (s Set) hasCountersOf(earlier Set) bool {
	if sameIDs(s.ids, earlier.ids) {
		return true
	}
	for i, cell := range earlier.cells {
		cell.Gauge = 0
		if _, found := slices.BinarySearchFunc(s.ids, earlier.ids[i], Compare); !found && cell != (Cell{}) {
			return false
		}
	}
	return true
}

// alignedTo returns the cell of s for each of ids, or a zero one.
func (s Set) alignedTo(ids []ID) []Cell {
	if sameIDs(s.ids, ids) {
		return s.cells
	}
	cells := make([]Cell, len(ids))
	for i, id := range s.ids {
		if at, found := slices.BinarySearchFunc(ids, id, Compare); found {
			cells[at] = s.cells[i]
		}
	}
	return cells
}

func sameIDs(a, b []ID) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0] || slices.Equal(a, b))
}

// earliest ignores a time that is unknown.
func earliest(a, b time.Time) time.Time {
	if b.IsZero() || !a.IsZero() && a.Before(b) {
		return a
	}
	return b
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
