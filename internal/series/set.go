// Package series is the storage behind metrics.Snapshot. It lets the tracker
// build snapshots that users can only read, and it knows no series by name.
package series

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tierstat/tierstat/internal/hist"
	"github.com/tierstat/tierstat/internal/wide"
)

// ID identifies a series: a row of the catalog and its label values.
type ID struct {
	Metric        uint8
	Tier, Variant string
}

// Compare orders series by catalog row, then by label.
func Compare(a, b ID) int {
	if a.Metric != b.Metric {
		return cmp.Compare(a.Metric, b.Metric)
	}
	if a.Tier != b.Tier {
		return compareLabels(a.Tier, b.Tier)
	}
	return compareLabels(a.Variant, b.Variant)
}

// compareLabels puts "2:fs" before "10:fs".
func compareLabels(a, b string) int {
	return cmp.Or(cmp.Compare(leadingDigits(a), leadingDigits(b)), strings.Compare(a, b))
}

func leadingDigits(s string) (n int) {
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return n
}

// Cell is the value of a series. The fields for other kinds stay zero, so
// arithmetic on cells need not know the kind.
type Cell struct {
	Total     wide.Uint
	Gauge     float64
	Histogram *hist.Frozen
}

// Set is the immutable value of some series over a window of time.
type Set struct {
	ids        []ID // ordered by Compare; shared between a tracker's sets
	cells      []Cell
	start, end int64 // Unix nanoseconds; zero if unknown
}

// NewSet takes over ids, which are ordered and distinct, and their cells.
func NewSet(ids []ID, cells []Cell, start, end int64) Set { return Set{ids, cells, start, end} }

// IDs returns the series, in order. The caller does not change them.
func (s Set) IDs() []ID { return s.ids }

// Cells returns the value of each ID. The caller does not change them.
func (s Set) Cells() []Cell { return s.cells }

// Window returns the times that s covers, in Unix nanoseconds.
func (s Set) Window() (start, end int64) { return s.start, s.end }

// Plus adds two sets. A gauge that both have comes from t.
func (s Set) Plus(t Set) Set {
	sum := Set{ids: union(s.ids, t.ids), start: min(cmp.Or(s.start, t.start), cmp.Or(t.start, s.start)), end: max(s.end, t.end)}
	sum.cells = slices.Clone(s.alignedTo(sum.ids))
	next := 0
	for i, cell := range t.cells {
		for sum.ids[next] != t.ids[i] {
			next++
		}
		into := &sum.cells[next]
		*into = Cell{into.Total.Plus(cell.Total), cell.Gauge, into.Histogram.Plus(cell.Histogram)}
		next++
	}
	return sum
}

// Minus returns what s has counted since earlier, with the gauges of s. A set that
// began after earlier, or a series that went down, was reset in between and is all new.
func (s Set) Minus(earlier Set) Set {
	if earlier.end != 0 && s.start > earlier.end {
		return s
	}
	since := Set{s.ids, slices.Clone(s.cells), min(max(s.start, earlier.end), s.end), s.end}
	for i, before := range earlier.alignedTo(s.ids) {
		cell := &since.cells[i]
		if total, ok := cell.Total.Minus(before.Total); ok {
			cell.Total = total
		}
		cell.Histogram = cell.Histogram.Minus(before.Histogram)
	}
	return since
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

func union(a, b []ID) []ID {
	if sameIDs(a, b) {
		return a
	}
	if len(a) == 0 {
		return b
	}
	ids := slices.Concat(a, b)
	slices.SortFunc(ids, Compare)
	return slices.Compact(ids)
}

func sameIDs(a, b []ID) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0] || slices.Equal(a, b))
}
