package ledger

import (
	"slices"
	"time"

	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/metrics"
)

// NoTier stands in for the tier of a metric that has no tier label.
const NoTier = Device - 1

// Sheet holds the total of each series. A series exists from the first time that
// its cell is asked for. Its owner locks it.
type Sheet struct {
	origin *series.Origin
	labels []string // of each place; empty until the tier is named
	// lines is indexed by metric, and then by tier from NoTier up.
	lines [][][]*line
	// ordered and ids are the lines in a snapshot's order. They are nil after a change.
	ordered []*line
	ids     []series.ID
	gains   gains
}

type line struct {
	id series.ID
	series.Cell
}

// NewSheet returns a sheet for tiers with these labels, the device's first. A tier
// whose label is empty has no series until it is named.
func NewSheet(labels []string) *Sheet {
	return &Sheet{origin: new(series.Origin), labels: slices.Clone(labels), lines: make([][][]*line, len(metrics.Catalog()))}
}

// Name gives a label to a tier that had none.
func (s *Sheet) Name(tier int, label string) { s.labels[PlaceOf(tier)] = label }

func (s *Sheet) named(tier int) bool { return s.labels[PlaceOf(tier)] != "" }

// Cell returns the cell of a metric that has no label besides the tier.
func (s *Sheet) Cell(m metrics.Metric, tier int) *series.Cell { return s.Variant(m, tier, "") }

// Variant returns the cell whose other label has the given value.
func (s *Sheet) Variant(m metrics.Metric, tier int, value string) *series.Cell {
	if s.lines[m] == nil {
		s.lines[m] = make([][]*line, 1+len(s.labels))
	}
	lines := &s.lines[m][tier-NoTier]
	for _, l := range *lines {
		if l.id.Variant == value {
			return &l.Cell
		}
	}
	l := &line{id: series.ID{Metric: uint8(m), Variant: value}}
	if tier != NoTier {
		l.id.Tier = s.labels[PlaceOf(tier)]
	}
	*lines, s.ordered = append(*lines, l), nil
	return &l.Cell
}

// GaugeIf sets a gauge that is absent while it is unknown.
func (s *Sheet) GaugeIf(known bool, m metrics.Metric, tier int, value float64) {
	if known {
		s.Cell(m, tier).Gauge = value
	} else if s.lines[m] != nil && s.lines[m][tier-NoTier] != nil {
		s.lines[m][tier-NoTier], s.ordered = nil, nil
	}
}

// Flag sets a gauge to 1 or 0.
func (s *Sheet) Flag(m metrics.Metric, tier int, value string, raised bool) {
	cell := s.Variant(m, tier, value)
	if cell.Gauge = 0; raised {
		cell.Gauge = 1
	}
}

// Doubt records whether a check fails.
func (s *Sheet) Doubt(check string, fails bool) { s.Flag(metrics.FailedChecks, NoTier, check, fails) }

// Snapshot returns a copy of every series, and the gains that follow from them.
func (s *Sheet) Snapshot(start, end time.Time) metrics.Snapshot {
	total := s.copy(start, end)
	if s.gains.update(s, total) {
		return s.copy(start, end)
	}
	return total
}

// copy returns snapshots that share their ids until a series comes or goes.
func (s *Sheet) copy(start, end time.Time) metrics.Snapshot {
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
	return metrics.Snapshot(series.NewSet(s.ids, cells, start, end).From(s.origin))
}
