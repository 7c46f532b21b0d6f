package html

import (
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/tierstat/tierstat/internal/view"
)

func draw(blocks ...view.Block) string {
	_, body, _ := strings.Cut(string(File(view.Document{Blocks: blocks})), "<body>")
	return body
}

func all(page, pattern string) (groups []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(page, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

func TestEveryStringStaysText(t *testing.T) {
	const s = "\"'><stray>\u202e%s"
	cells := []view.Cell{{Text: s, Query: s}, {Text: s, Bar: 1}}
	links := view.Links{Name: s, Items: []view.Link{{Text: s, Query: s}}}
	page := string(Live(view.Document{Title: s, Subtitle: s, Blocks: []view.Block{
		view.Heading(s), links, view.Sentence{Title: s, Label: s, Figure: s, Text: s},
		view.Facts{Title: s, Items: []view.Fact{{Name: s, Value: s, Note: s}}},
		view.Facts{Headline: true, Items: []view.Fact{{Name: s, Value: s, Note: s}}},
		view.Table{Title: s, Note: s, Header: cells, Rows: []view.Row{{Cells: cells}}, Pages: links, Search: &view.Search{Label: s, Field: s, Value: s, Keep: map[string][]string{s: {s}}}},
		view.Split{Title: s, Note: s, Groups: []view.Group{{Name: s, Parts: []view.Part{{Name: s, Note: s, Share: 1}}}}},
		view.Chart{
			Title: s, Note: s, At: []float64{1}, Labels: []string{s}, Series: []view.Series{{Name: s, Values: []float64{1}}},
			Marks: []view.Mark{{Name: s}}, Levels: []view.Mark{{Name: s}}, Bands: []view.Band{{Name: s}},
		},
	}}, time.Second))
	assert.NotRegexp(t, "<stray|\"'|\u202e|%!", strings.ReplaceAll(page, Policy()[:20], ""))
	assert.Greater(t, strings.Count(page, `&#34;&#39;&gt;&lt;stray&gt;\u202e%s`), 40)
	assert.NotContains(t, page, " style=", "the policy forbids it")
}

func TestACurveMarksTodayAndDotsItsLowerBounds(t *testing.T) {
	page := draw(view.Chart{
		X: view.Axis{Unit: view.InBytes, Log: true}, Y: view.Axis{Unit: view.InShares}, At: []float64{1 << 30, 2 << 30, 4 << 30},
		Series: []view.Series{{Style: view.Dots, Values: []float64{0.1, 0.5, 0.9}, LowerBound: []bool{false, false, true}}},
		Marks:  []view.Mark{{Name: "today", At: 2 << 30}},
	})
	// The axes run from 1/1.25 to 4×1.25 GiB on a log scale, and from 100% down to 0.
	assert.Equal(t, []string{"M12.18 90L12.18 90L50 50"}, all(page, `line" d="(.*?)"`))
	assert.Equal(t, []string{"M50 50L87.82 10"}, all(page, `line dotted" d="(.*?)"`))
	assert.Equal(t, []string{"50"}, all(page, `<line class="mark" x1="(.*?)%"`))
	assert.Equal(t, []string{"1 GiB", "2 GiB", "4 GiB"}, all(page, `<em>(.*?)<`))
	assert.Equal(t, []string{"10.0%", "50.0%", "≥90.0%"}, all(page, `<b>(.*?) <`))
}

func TestAreasStackAndWhatIsUnknownIsAGap(t *testing.T) {
	page := draw(view.Chart{X: view.Axis{Max: 4}, At: []float64{0.5, 1.5, 2.5, 3.5}, Series: []view.Series{
		{Style: view.Stacked, Values: []float64{2, math.NaN(), 4, 4}},
		{Style: view.Stacked, Values: []float64{8, math.NaN(), math.NaN(), math.NaN()}},
		{Name: "never known", Values: []float64{math.NaN()}},
	}})
	assert.Equal(t, []string{
		"M0.00 80 12.5 80H25.00V100L12.5 100 H0.00zM50.00 60 62.5 60 87.5 60H100.00V100L87.5 100 62.5 100 H50.00z",
		"M0.00 0 12.5 0H25.00V80L12.5 80 H0.00z",
	}, all(page, `area" d="(.*?)"`))
	assert.Equal(t, 3, strings.Count(page, `type="radio"`))
	assert.NotContains(t, page, "never known")
}

func TestTicksAreRound(t *testing.T) {
	labels := func(s scale) (labels []string) {
		for _, tick := range s.ticks {
			labels = append(labels, tick.label)
		}
		return labels
	}
	assert.Equal(t, []string{"0%", "20%", "40%", "60%", "80%", "100%"}, labels(vertical(view.Axis{Unit: view.InShares}, []float64{1 + 1e-12})))
	assert.Equal(t, []string{"0", "10k", "20k", "30k", "40k"}, labels(vertical(view.Axis{}, []float64{31_000})))
	assert.Equal(t, []string{"10 µs", "100 µs", "1 ms", "10 ms"}, labels(vertical(view.Axis{Unit: view.InSeconds, Log: true}, []float64{0, 2e-5, 3e-3})))
	assert.Equal(t, []string{"0:00", "0:30", "1:00", "1:30"}, labels(horizontal(view.Axis{Unit: view.InElapsed, Max: 100}, nil, nil)))
}

func TestAnyFiguresDrawInsideThePlot(t *testing.T) {
	figure := rapid.OneOf(rapid.Float64(), rapid.Float64Range(0, 1), rapid.SampledFrom([]float64{0, math.NaN(), math.Inf(1)}))
	axis := rapid.Custom(func(t *rapid.T) view.Axis {
		return view.Axis{Unit: view.Unit(rapid.IntRange(0, int(view.InClockTime)).Draw(t, "unit")), Log: rapid.Bool().Draw(t, "log")}
	})
	rapid.Check(t, func(t *rapid.T) {
		page := draw(view.Chart{X: axis.Draw(t, "x"), Y: axis.Draw(t, "y"), At: rapid.SliceOfN(figure, 0, 5).Draw(t, "at"), Series: []view.Series{
			{Style: view.Style(rapid.IntRange(0, int(view.Stacked)).Draw(t, "style")), Values: rapid.SliceOfN(figure, 0, 5).Draw(t, "values")},
		}})
		assert.NotRegexp(t, `NaN|Inf|%!`, page)
		assert.Less(t, len(page), 20_000)
	})
}
