package view

import (
	"math"
	"slices"
)

// Color is one of a palette that readers who confuse red with green can tell apart.
// Cool colors stand for what was served, and warm ones for what was lost.
type Color uint8

// The colors.
const (
	Ink Color = iota
	Grey
	Navy
	Blue
	Sky
	Teal
	Orange
	Yellow
	Red
	Purple
	Pink
	Brown
	Olive
	Pale
)

// Split is one bar that shows how a whole divides. Text leaves it out.
type Split struct {
	Title, Note string
	Groups      []Group
}

// Group is the parts of a [Split] that belong together, such as all that was served.
type Group struct {
	Name  string
	Parts []Part
}

// Part is a share of the whole, from 0 to 1.
type Part struct {
	Name, Note string
	Share      float64
	LowerBound bool
	Color      Color
	// Avoidable is true of a loss that some change would win back.
	Avoidable bool
}

// Total adds up the parts.
func (g Group) Total() (total Part) {
	for _, part := range g.Parts {
		total.Share, total.LowerBound = total.Share+part.Share, total.LowerBound || part.LowerBound
	}
	return total
}

// Text writes the part's share.
func (p Part) Text() string { return AtLeast(p.LowerBound, Percent(p.Share)) }

// Empty implements [Block].
func (s Split) Empty() bool {
	return !slices.ContainsFunc(s.Groups, func(g Group) bool { return len(g.Parts) > 0 })
}

// Chart is series over one horizontal axis. Text leaves it out.
type Chart struct {
	Title, Note string
	X, Y        Axis
	// At is where the points are, in rising order.
	At []float64
	// Labels name the points when one is hovered. Without them, their place on X does.
	Labels []string
	Series []Series
	// Marks are vertical lines, such as today's size, and Levels horizontal ones.
	Marks, Levels []Mark
	// Bands shade parts of X, such as the time of a fault.
	Bands []Band
}

// Axis says what a direction measures. Its ends and ticks follow from the values.
type Axis struct {
	Unit Unit
	Log  bool
	// The axis reaches at least to Max. A linear X that has a Max runs from Min to Max exactly.
	Min, Max float64
}

// Unit says how a chart writes its values.
type Unit uint8

// The units.
const (
	InNumbers Unit = iota
	InShares       // from 0 to 1
	InBytes
	InSeconds
	InElapsed   // seconds since a start, written as 1:05
	InClockTime // Unix seconds, written as a time of day
)

// Series is a value for each of a chart's points. NaN is unknown, and leaves a gap.
type Series struct {
	Name   string
	Color  Color
	Style  Style
	Values []float64
	// LowerBound marks the values that are only lower bounds. A line is dotted there.
	LowerBound []bool
}

// Style is how a series is drawn.
type Style uint8

// The styles.
const (
	Line    Style = iota
	Dots          // a line with a dot at each point
	Stacked       // an area on top of the stacked series before it
)

// Mark is a named place on an axis.
type Mark struct {
	Name string
	At   float64
}

// Band is a named stretch of the horizontal axis.
type Band struct {
	Name     string
	From, To float64
}

// Known reports whether a value can be drawn.
func Known(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }

// OrNaN turns a figure that may be unknown into a chart's value.
func OrNaN(value float64, known bool) float64 {
	if !known {
		return math.NaN()
	}
	return value
}

// Empty implements [Block].
func (c Chart) Empty() bool {
	return len(c.At) == 0 || !slices.ContainsFunc(c.Series, func(s Series) bool { return slices.ContainsFunc(s.Values, Known) })
}
