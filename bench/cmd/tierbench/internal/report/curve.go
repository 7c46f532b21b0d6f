package report

import (
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/harvest"
)

// labelRoom is the share of a plot's width, in percent, that a label needs on a phone.
const labelRoom = 15

// curve draws the capacity curve, and marks the primary tier's size and what
// the run achieved.
func curve(figures harvest.Figures) chart {
	c := chart{Title: "Capacity curve", Note: "estimated hit rate by chunks of RAM"}
	points := figures.CapacityCurve
	if len(points) == 0 {
		return c
	}
	sizes, rates, highest := make([]float64, len(points)), make([]float64, len(points)), 0.05
	for i, point := range points {
		sizes[i], rates[i], highest = float64(max(point.Chunks, 1)), point.HitRate, max(highest, point.HitRate)
	}
	smallest, largest, today := slices.Min(sizes), slices.Max(sizes), float64(figures.PrimaryChunks)
	if today > 0 {
		smallest, largest = min(smallest, today), max(largest, today)
	}
	if figures.HitRate != nil {
		highest = max(highest, *figures.HitRate)
	}
	c.X, c.Y = axis{from: smallest / 1.2, to: largest * 1.2, logarithmic: true}, linearAxis(highest, axisPercent)

	// The solid line covers the dashed one wherever the sizes have filled.
	filled := slices.Clone(rates)
	for i, point := range points {
		if point.LowerBound {
			filled[i] = math.NaN()
		} else {
			c.Marks = append(c.Marks, mark{violet, c.X.at(sizes[i]), c.Y.at(rates[i])})
		}
		if n := len(c.X.Ticks); n == 0 || c.X.at(sizes[i])-c.X.Ticks[n-1].At >= labelRoom {
			chunks, prefix := humanize.ComputeSI(sizes[i])
			c.X.tick(sizes[i], Number(chunks)+prefix)
		}
	}
	if len(c.Marks) > 0 {
		c.Lines = append(c.Lines, line{"estimate", violet, c.path(sizes, filled), ""})
	}
	if len(c.Marks) < len(points) {
		c.Lines = append(c.Lines, line{"at least: not filled yet", violet, c.path(sizes, rates), "dashed"})
	}

	if today > 0 {
		c.Lines = append(c.Lines, line{"today: " + Number(today), dark, c.path([]float64{today, today}, []float64{0, c.Y.from}), "dashed"})
	}
	if rate := figures.HitRate; rate != nil {
		c.Lines = append(c.Lines, line{"achieved, all tiers: " + Percent(*rate), teal, c.path([]float64{c.X.from, c.X.to}, []float64{*rate, *rate}), ""})
	}
	return c
}
