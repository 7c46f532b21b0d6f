package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

const (
	blue   = "#2563eb"
	teal   = "#0d9488"
	amber  = "#d97706"
	red    = "#dc2626"
	violet = "#7c3aed"
	pink   = "#db2777"
	dark   = "#334155"
	pale   = "#dde3ec"
	grey   = "#b6c0cf"
)

// chart is a figure of the page. Its positions are percentages of the plot, so
// the plot fits any screen while its text keeps its size.
type chart struct {
	Title, Note string
	X, Y        axis
	Lines       []line
	Bands       []band
	Marks       []mark
}

// Empty reports whether there is nothing to draw.
func (c chart) Empty() bool {
	return !slices.ContainsFunc(c.Lines, func(l line) bool { return l.Path != "" })
}

// line is an SVG path with its entry in the legend.
type line struct {
	Name, Color, Path string
	// Style is its class in the page: empty, "dashed" or "area".
	Style string
}

// band shades the time in which a fault was on.
type band struct {
	Name        string
	Left, Width float64
}

// mark is a dot.
type mark struct {
	Color string
	X, Y  float64
}

type tick struct {
	At    float64
	Label string
}

// axis places values between two ends. For the vertical one the first end is
// the highest value, because SVG counts from the top.
type axis struct {
	from, to    float64
	logarithmic bool
	Ticks       []tick
}

// at returns a value's position, from 0 to 100.
func (a axis) at(value float64) float64 {
	share := (value - a.from) / (a.to - a.from)
	if a.logarithmic {
		share = math.Log(value/a.from) / math.Log(a.to/a.from)
	}
	return math.Round(10_000*min(max(share, 0), 1)) / 100
}

func (a *axis) tick(value float64, label string) { a.Ticks = append(a.Ticks, tick{a.at(value), label}) }

// linearAxis reaches from zero to highest in at most five round steps.
func linearAxis(highest float64, format func(float64) string) axis {
	step := math.Pow(10, math.Floor(math.Log10(highest/5)))
	for _, growth := range []float64{2, 2.5, 2} {
		if highest > 5*step {
			step *= growth
		}
	}
	steps := int(math.Ceil(highest / step))
	a := axis{from: float64(steps) * step}
	for i := range steps + 1 {
		a.tick(float64(i)*step, format(float64(i)*step))
	}
	return a
}

// logAxis covers positive values in whole powers of ten.
func logAxis(lowest, highest float64, format func(float64) string) axis {
	bottom, top := int(math.Floor(math.Log10(lowest))), int(math.Floor(math.Log10(highest)))+1
	a := axis{from: math.Pow10(top), to: math.Pow10(bottom), logarithmic: true}
	for power := bottom; power <= top; power++ {
		a.tick(math.Pow10(power), format(math.Pow10(power)))
	}
	return a
}

// path joins points. A NaN leaves a gap, and a point between two gaps is a dot.
func (c chart) path(xs, ys []float64) string {
	var path strings.Builder
	for i, y := range ys {
		switch {
		case math.IsNaN(y):
		case i == 0 || math.IsNaN(ys[i-1]):
			fmt.Fprintf(&path, "M%v %vh0", c.X.at(xs[i]), c.Y.at(y))
		default:
			fmt.Fprintf(&path, "L%v %v", c.X.at(xs[i]), c.Y.at(y))
		}
	}
	return path.String()
}

// box returns the path of a rectangle.
func (c chart) box(left, right, bottom, top float64) string {
	return fmt.Sprintf("M%v %vH%vV%vH%[1]vz", c.X.at(left), c.Y.at(bottom), c.X.at(right), c.Y.at(top))
}

func axisPercent(share float64) string { return Number(100*share) + "%" }
