package series

import "slices"

// SideBySide adds up the sets of different sources, over all of their windows.
// gauge combines the values of a gauge that two of them have.
func SideBySide(sets []Set, gauge func(id ID, a, b float64) float64) Set {
	var sum Set
	for _, s := range sets {
		if len(s.ids) == 0 {
			continue
		}
		if len(sum.ids) == 0 {
			sum, sum.cells = s, slices.Clone(s.cells)
			continue
		}
		sum.add(s, gauge)
	}
	return sum
}

// add changes the cells of s, which no other set shares.
func (s *Set) add(other Set, gauge func(id ID, a, b float64) float64) {
	s.start, s.end, s.origin = earliest(s.start, other.start), latest(s.end, other.end), mixed
	at := 0
	for i, id := range other.ids {
		for at < len(s.ids) && s.ids[at] != id && Compare(s.ids[at], id) < 0 {
			at++
		}
		if at == len(s.ids) || s.ids[at] != id {
			s.ids, s.cells = slices.Insert(slices.Clip(s.ids), at, id), slices.Insert(s.cells, at, other.cells[i])
		} else if a, b := s.cells[at], other.cells[i]; a != (Cell{}) || b != (Cell{}) {
			s.cells[at] = a.Plus(b)
			s.cells[at].Gauge = gauge(id, a.Gauge, b.Gauge)
		}
		at++
	}
}
