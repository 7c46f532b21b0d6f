package report

import (
	"html/template"
	"math"
	"slices"
	"time"

	"github.com/go-analyze/charts"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/load"
)

const (
	blue   = "#2563eb"
	teal   = "#0d9488"
	amber  = "#d97706"
	red    = "#dc2626"
	violet = "#7c3aed"
	grey   = "#a8b3c4"
)

// chart is a line chart. A NaN is a gap in its line.
type chart struct {
	Title, Note string
	Lines       []line
	labels      []string
	// labelCount is how many of the labels to show.
	labelCount int
	format     func(float64) string
	// lowestTop is the least that the axis reaches.
	lowestTop float64

	logarithmic, categorical bool
}

type line struct {
	Name, Color string
	values      []float64
}

// Empty reports whether there is nothing to draw.
func (c chart) Empty() bool {
	return !slices.ContainsFunc(c.Lines, func(l line) bool {
		return slices.ContainsFunc(l.values, func(v float64) bool { return !math.IsNaN(v) })
	})
}

// SVG draws the chart. Its only text is numbers: names go in the page's legend.
func (c chart) SVG() (template.HTML, error) {
	font := charts.FontStyle{FontSize: 9, FontColor: charts.ColorFromHex("#5b677a")}
	var colors []charts.Color
	var series charts.LineSeriesList
	lowest, highest := math.Inf(1), math.Inf(-1)
	for _, l := range c.Lines {
		values := make([]float64, len(l.values))
		for i, v := range l.values {
			if c.logarithmic { // the library has no such scale
				v = math.Log10(max(v, load.Milliseconds(time.Nanosecond)))
			}
			if values[i] = charts.GetNullValue(); !math.IsNaN(v) {
				values[i], lowest, highest = v, min(lowest, v), max(highest, v)
			}
		}
		colors, series = append(colors, charts.ColorFromHex(l.Color)), append(series, charts.LineSeries{Values: values})
	}
	option := charts.NewLineChartOptionWithSeries(series)
	option.Theme = charts.MakeTheme(charts.ThemeOption{
		AxisStrokeColor: charts.ColorFromHex("#c5cdd9"), AxisSplitLineColor: charts.ColorFromHex("#edf0f5"),
		BackgroundColor: charts.ColorWhite, TextColor: font.FontColor, SeriesColors: colors,
	})
	option.Padding = charts.NewBox(4, 14, 14, 2)
	option.LineStrokeWidth = 1.8
	option.Legend.Show = new(false)
	option.Symbol = charts.Symbol{Shape: charts.SymbolDot, Size: 1} // shows a point between two gaps
	if len(c.labels) <= 20 {
		option.Symbol.Size = 2.5
	}
	option.XAxis = charts.XAxisOption{Labels: c.labels, LabelCount: c.labelCount, LabelFontStyle: font, BoundaryGap: new(c.categorical || len(c.labels) == 1)}
	option.YAxis = []charts.YAxisOption{c.valueAxis(lowest, highest)}
	option.YAxis[0].LabelFontStyle = font

	painter := charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: 560, Height: 200})
	if err := painter.LineChart(option); err != nil {
		return "", err
	}
	svg, err := painter.Bytes()
	return template.HTML(svg), err
}

// valueAxis covers the values in powers of ten, or from zero in at most five
// round steps.
func (c chart) valueAxis(lowest, highest float64) charts.YAxisOption {
	if c.logarithmic {
		bottom, top := math.Floor(lowest), math.Floor(highest)+1
		format := func(power float64) string { return c.format(math.Pow(10, power)) }
		return charts.YAxisOption{Min: &bottom, Max: &top, LabelCount: int(top-bottom) + 1, ValueFormatter: format}
	}
	highest = max(highest, c.lowestTop)
	step := math.Pow(10, math.Floor(math.Log10(highest/5)))
	for _, growth := range []float64{2, 2.5, 2} {
		if highest > 5*step {
			step *= growth
		}
	}
	steps := math.Ceil(highest / step)
	return charts.YAxisOption{Min: new(0.0), Max: new(steps * step), LabelCount: int(steps) + 1, ValueFormatter: c.format}
}
