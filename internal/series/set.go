// Package series is the storage behind metrics.Snapshot. It lets this project
// build snapshots that users can only read, and it knows no series by name.
package series

import (
	"maps"
	"slices"
	"time"

	"github.com/tierstat/tierstat/internal/hist"
	"github.com/tierstat/tierstat/internal/wide"
)

// Cell is the value of a series. The fields for other kinds stay zero, so
// arithmetic on cells need not know the kind.
type Cell struct {
	Total     wide.Uint
	Gauge     float64
	Histogram *hist.Frozen
}

// Plus adds every field.
func (c Cell) Plus(d Cell) Cell {
	return Cell{c.Total.Plus(d.Total), c.Gauge + d.Gauge, c.Histogram.Plus(d.Histogram)}
}

// Set is the immutable value of some series over a window of time.
type Set struct {
	ids        []ID // ordered by Compare; shared between a tracker's sets
	cells      []Cell
	start, end time.Time // zero if unknown
	origin     *Origin   // nil if there is no series
}

// NewSet takes over ids, which are ordered and distinct, and their cells.
func NewSet(ids []ID, cells []Cell, start, end time.Time) Set {
	return Set{ids: ids, cells: cells, start: plain(start), end: plain(end)}.From(decoded)
}

// Collect returns a set of the given cells.
func Collect(cells map[ID]Cell, start, end time.Time) Set {
	ids := slices.SortedFunc(maps.Keys(cells), Compare)
	ordered := slices.Grow([]Cell(nil), len(ids))
	for _, id := range ids {
		ordered = append(ordered, cells[id])
	}
	return NewSet(ids, ordered, start, end)
}

// Storable reports whether a set can hold t, which it keeps as Unix nanoseconds do.
func Storable(t time.Time) bool { return t.IsZero() || t.Unix() >= 0 && t.UTC().Year() <= 2261 }

// plain drops the zone and the monotonic reading, which JSON does not keep.
func plain(t time.Time) time.Time {
	if t.IsZero() {
		return time.Time{}
	}
	return time.Unix(0, t.UnixNano())
}

// IDs returns the series, in order. The caller does not change them.
func (s Set) IDs() []ID { return s.ids }

// Cells returns the value of each ID. The caller does not change them.
func (s Set) Cells() []Cell { return s.cells }

// Window returns the times that s covers.
func (s Set) Window() (start, end time.Time) { return s.start, s.end }

// Map renames each series, or drops it if rename says false. Series that get the
// same name are added up.
func (s Set) Map(rename func(ID) (ID, bool)) Set {
	cells := make(map[ID]Cell, len(s.ids))
	for i, id := range s.ids {
		if id, keep := rename(id); keep {
			cells[id] = cells[id].Plus(s.cells[i])
		}
	}
	return Collect(cells, s.start, s.end).From(s.origin)
}

// With returns s with more series, which are added to any that it has already.
func (s Set) With(more map[ID]Cell) Set {
	cells := make(map[ID]Cell, len(s.ids)+len(more))
	maps.Copy(cells, more)
	for i, id := range s.ids {
		cells[id] = cells[id].Plus(s.cells[i])
	}
	if s.origin == nil {
		return Collect(cells, s.start, s.end)
	}
	return Collect(cells, s.start, s.end).From(s.origin)
}
