package ledger

import (
	"slices"
	"time"

	"github.com/tierstat/tierstat/metrics"
)

// recentSpan is the least that the gauges of findings look back. The most is twice that.
const recentSpan = 5 * time.Minute

// gains publishes the findings of recent traffic, so that a dashboard need not work them out.
type gains struct {
	from, next metrics.Snapshot
	remedies   []string // that have a series
	// These are as at the last update. Findings cost more than the rest of a snapshot,
	// so they wait until their evidence has changed.
	computed, doubts float64
}

// update reports whether it changed the sheet.
func (g *gains) update(s *Sheet, total metrics.Snapshot) bool {
	computed, doubts := total.Value(metrics.ComputedChunks), total.Value(metrics.FailedChecks)
	if total.End().Sub(g.next.End()) >= recentSpan {
		g.from, g.next = g.next, total
	} else if doubts == g.doubts && computed-g.computed <= (g.computed-g.from.Value(metrics.ComputedChunks))/100 {
		return false
	}
	g.computed, g.doubts = computed, doubts
	for _, remedy := range g.remedies {
		s.Variant(metrics.FindingGain, NoTier, remedy).Gauge = 0
	}
	for _, finding := range total.Minus(g.from).Findings() {
		s.Variant(metrics.FindingGain, NoTier, finding.Remedy).Gauge = finding.Gain
		if !slices.Contains(g.remedies, finding.Remedy) {
			g.remedies = append(g.remedies, finding.Remedy)
		}
	}
	return len(g.remedies) > 0
}
