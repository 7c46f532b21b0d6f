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
	if !s.start.IsZero() && (sum.start.IsZero() || s.start.Before(sum.start)) {
		sum.start = s.start
	}
	sum.end = latest(s.end, later.end)
	if s.origin != nil && s.origin != later.origin {
		sum.origin = elsewhere
	}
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
// not continue earlier, all of it is new.
func (s Set) Minus(earlier Set) Set {
	if !s.sameSource(earlier) || !s.hasCountersOf(earlier) {
		return s
	}
	since := s
	since.cells = slices.Clone(s.cells)
	if since.start = latest(s.start, earlier.end); since.start.After(s.end) {
		since.start = s.end
	}
	for i, before := range earlier.alignedTo(s.ids) {
		cell := &since.cells[i]
		var totalRose, histogramRose bool
		cell.Total, totalRose = cell.Total.Minus(before.Total)
		cell.Histogram, histogramRose = cell.Histogram.Minus(before.Histogram)
		if !totalRose || !histogramRose {
			return s
		}
	}
	return since
}

// Replaces reports whether s and other are known to come from different sources.
func (s Set) Replaces(other Set) bool {
	return s.origin != other.origin && s.local() && other.local()
}

func (s Set) local() bool { return s.origin != nil && s.origin != elsewhere }

// sameSource goes by the start where it cannot go by the origin, because a
// source's totals all begin at the same time.
func (s Set) sameSource(other Set) bool {
	if s.local() && other.local() {
		return s.origin == other.origin
	}
	return s.start.Equal(other.start)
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

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
