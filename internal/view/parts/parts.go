// Package parts hands the blocks that show one snapshot from package metrics, which
// prints them, to the pages, which draw them. They then need no place in its API.
package parts

import (
	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/internal/view"
)

// Of returns the parts of a snapshot. Package metrics sets it when it is initialised.
var Of func(series.Set) Snapshot

// Snapshot makes the blocks that show one snapshot. Those that it knows nothing for are empty.
type Snapshot interface {
	// Headline is the hit rate, or what stands in for it. Its value is "unknown" if nothing does.
	Headline() view.Fact
	// Verdict is the doubts and then the findings, or else the advice.
	Verdict() []view.Block
	// Split has two groups: what each tier served, and what was computed for each cause.
	Split() view.Split
	// TierColor is the same in every chart.
	TierColor(label string) view.Color
	Fullness(label string) (share float64, known bool)
	CurveChart() view.Chart
	CurveTable() view.Table
	Tiers() view.Table
	Classes() view.Table
	// Totals are the figures that belong to no tier.
	Totals() view.Facts
}
