package tiering

import (
	"slices"
	"strconv"

	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/metrics"
)

// sheet has a cell for each series that the catalog gives this tracker.
type sheet struct {
	ids   []series.ID
	cells []series.Cell
	// places holds the index of each cell, by metric, tier and variant. A
	// metric without tiers is under Primary.
	places [][][]int
}

func newSheet(t *MetricsTracker, capacities []int64) sheet {
	var s sheet
	var ids []series.ID // in the order of places
	for _, m := range metrics.Catalog() {
		row := m.Describe()
		variants := row.Variants
		if m == metrics.CapacityMisses {
			for _, chunks := range capacities {
				variants = append(variants, strconv.FormatInt(chunks, 10))
			}
		} else if row.Label == "" {
			variants = []string{""}
		}
		places := make([][]int, len(t.labels))
		for tier := range places {
			if label, has := t.labelIn(row.Tiers, tier); has {
				for _, variant := range variants {
					places[tier] = append(places[tier], len(ids))
					ids = append(ids, series.ID{Metric: uint8(m), Tier: label, Variant: variant})
				}
			}
		}
		s.places = append(s.places, places)
	}
	s.ids, s.cells = slices.SortedFunc(slices.Values(ids), series.Compare), make([]series.Cell, len(ids))
	for _, places := range slices.Concat(s.places...) {
		for i, unsorted := range places {
			places[i], _ = slices.BinarySearchFunc(s.ids, ids[unsorted], series.Compare)
		}
	}
	return s
}

func (t *MetricsTracker) labelIn(set metrics.TierSet, tier int) (label string, has bool) {
	switch set {
	case metrics.NoTiers:
		return "", tier == Primary
	case metrics.SecondaryTiers:
		return t.labels[tier], tier != Primary
	case metrics.DetectorTiers:
		return t.labels[tier], tier != Primary && t.config.Tiers[tier-1].Backpressure != nil
	}
	return t.labels[tier], true
}

func (s *sheet) cell(m metrics.Metric, tier int) *series.Cell { return s.variant(m, tier, 0) }

func (s *sheet) variant(m metrics.Metric, tier, variant int) *series.Cell {
	return &s.cells[s.places[m][tier][variant]]
}
