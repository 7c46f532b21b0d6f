package tiering

import (
	"slices"

	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/metrics"
)

// noTier stands in for the tier of a metric that has no tier label.
const noTier = Device - 1

// sheet holds the total of each series. A series exists from the first time that
// the reader asks for its cell.
type sheet struct {
	labels []string // of each place
	// lines is indexed by metric, and then by tier from noTier up.
	lines [][][]*line
	// ordered and ids are the lines in a snapshot's order. They are nil after a change.
	ordered []*line
	ids     []series.ID
}

type line struct {
	id series.ID
	series.Cell
}

func newSheet(labels []string) sheet {
	return sheet{labels: labels, lines: make([][][]*line, len(metrics.Catalog()))}
}

func (s *sheet) cell(m metrics.Metric, tier int) *series.Cell { return s.variant(m, tier, "") }

// variant returns the cell whose other label has the given value.
func (s *sheet) variant(m metrics.Metric, tier int, value string) *series.Cell {
	if s.lines[m] == nil {
		s.lines[m] = make([][]*line, 1+len(s.labels))
	}
	lines := &s.lines[m][tier-noTier]
	for _, l := range *lines {
		if l.id.Variant == value {
			return &l.Cell
		}
	}
	l := &line{id: series.ID{Metric: uint8(m), Variant: value}}
	if tier != noTier {
		l.id.Tier = s.labels[placeOf(tier)]
	}
	*lines, s.ordered = append(*lines, l), nil
	return &l.Cell
}

// gaugeIf sets a gauge that is absent while it is unknown.
func (s *sheet) gaugeIf(known bool, m metrics.Metric, tier int, value float64) {
	if known {
		s.cell(m, tier).Gauge = value
	} else if s.lines[m] != nil && s.lines[m][tier-noTier] != nil {
		s.lines[m][tier-noTier], s.ordered = nil, nil
	}
}

// copy returns every series. The ids are shared until a series comes or goes.
func (s *sheet) copy() ([]series.ID, []series.Cell) {
	if s.ordered == nil {
		s.ordered = slices.Concat(slices.Concat(s.lines...)...)
		slices.SortFunc(s.ordered, func(a, b *line) int { return series.Compare(a.id, b.id) })
		s.ids = make([]series.ID, len(s.ordered))
		for i, l := range s.ordered {
			s.ids[i] = l.id
		}
	}
	cells := make([]series.Cell, len(s.ordered))
	for i, l := range s.ordered {
		cells[i] = l.Cell
	}
	return s.ids, cells
}
