package report

import (
	"html/template"
	"math"
	"slices"

	"github.com/go-analyze/charts"

	"github.com/tierstat/tierstat/bench/internal/display"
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
	lowestTop       float64
	stacked, valued bool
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
	font := charts.FontStyle{FontSize: 9.5, FontColor: charts.ColorFromHex("#5b677a")}
	var colors []charts.Color
	var series charts.LineSeriesList
	for _, l := range c.Lines {
		values := slices.Clone(l.values)
		for i, v := range values {
			if math.IsNaN(v) {
				values[i] = charts.GetNullValue()
			}
		}
		colors = append(colors, charts.ColorFromHex(l.Color))
		series = append(series, charts.LineSeries{
			Values: values,
			Label:  charts.SeriesLabel{Show: &c.valued, ValueFormatter: display.Percent, FontStyle: font, Offset: charts.OffsetInt{Left: -16, Top: -10}},
		})
	}
	option := charts.NewLineChartOptionWithSeries(series)
	option.Theme = charts.MakeTheme(charts.ThemeOption{
		AxisStrokeColor: charts.ColorFromHex("#c5cdd9"), AxisSplitLineColor: charts.ColorFromHex("#edf0f5"),
		BackgroundColor: charts.ColorWhite, TextColor: font.FontColor, SeriesColors: colors,
	})
	option.Padding = charts.NewBox(4, 14, 14, 2)
	option.LineStrokeWidth = 1.8
	option.Legend.Show = new(false)
	option.StackSeries, option.FillOpacity = &c.stacked, 150
	option.Symbol = charts.Symbol{Shape: charts.SymbolNone}
	if len(c.labels) <= 20 {
		option.Symbol = charts.Symbol{Shape: charts.SymbolDot, Size: 2.5}
	}
	option.XAxis = charts.XAxisOption{Labels: c.labels, LabelCount: c.labelCount, LabelFontStyle: font, BoundaryGap: new(c.valued || len(c.labels) == 1)}
	top, steps := axis(max(c.highest(), c.lowestTop))
	option.YAxis = []charts.YAxisOption{{Min: new(0.0), Max: &top, LabelCount: steps + 1, LabelFontStyle: font, ValueFormatter: c.format}}

	painter := charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: 560, Height: 200})
	if err := painter.LineChart(option); err != nil {
		return "", err
	}
	svg, err := painter.Bytes()
	return template.HTML(svg), err
}

func (c chart) highest() (highest float64) {
	for i := range c.labels {
		sum := 0.0
		for _, l := range c.Lines {
			if v := l.values[i]; !math.IsNaN(v) {
				if !c.stacked {
					sum = 0
				}
				sum += v
				highest = max(highest, sum)
			}
		}
	}
	return highest
}

// axis returns a top for values up to highest, in at most five round steps.
func axis(highest float64) (top float64, steps int) {
	unit := math.Pow(10, math.Floor(math.Log10(highest/5)))
	for _, multiple := range []float64{1, 2, 5, 10} {
		steps = int(math.Ceil(highest/(multiple*unit) - 1e-9))
		if top = float64(steps) * multiple * unit; steps <= 5 {
			break
		}
	}
	return top, steps
}
