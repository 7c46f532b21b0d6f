package metrics

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tierstat/tierstat/internal/view"
)

const curveDoesNotFit = "This curve does not fit this cache, so do not size by it: see the doubts."

// curveSize is a size of the curve as it is written.
type curveSize struct {
	CapacityPoint
	chunks, bytes, rate string
	today               bool
}

// curveSizes has today's size among the curve's, which the curve itself may lack.
func (v shown) curveSizes() (sizes []curveSize) {
	curve := v.s.CapacityCurve()
	today, known := v.s.CacheChunks()
	at, found := slices.BinarySearchFunc(curve, today, func(p CapacityPoint, chunks int64) int { return cmp.Compare(p.Chunks, chunks) })
	if known && !found && curve != nil {
		point := CapacityPoint{Chunks: today, HitRate: math.NaN()}
		if hit, _, known := v.s.evidence().ideal(v.s.shownCurve()); known {
			// It has surely filled only if a larger size has.
			point.HitRate, point.LowerBound = hit, at == len(curve) || curve[at].LowerBound
		}
		curve = slices.Insert(curve, at, point)
	}
	for _, p := range curve {
		sizes = append(sizes, curveSize{p, view.Count(p.Chunks), v.s.sizeInBytes(p.Chunks), view.AtLeast(p.LowerBound, view.Percent(p.HitRate)), known && p.Chunks == today})
	}
	return shortened(sizes)
}

// A curve of more than longCurve sizes ends flatSizes into a last run of equal lower bounds.
const longCurve, flatSizes = 11, 2

// shortened leaves out the sizes that say nothing new, but never today's.
func shortened(sizes []curveSize) []curveSize {
	if len(sizes) <= longCurve {
		return sizes
	}
	flat, last := len(sizes), sizes[len(sizes)-1]
	for flat > 0 && sizes[flat-1].LowerBound && sizes[flat-1].rate == last.rate {
		flat--
	}
	end := min(flat+flatSizes, len(sizes))
	return append(sizes[:end:end], slices.DeleteFunc(sizes[end:], func(size curveSize) bool { return !size.today })...)
}

// curveNote says what the curve stands for, unless it stands for nothing.
func (v shown) curveNote(ifItFits string) string {
	if !v.s.CurveFits() {
		return curveDoesNotFit
	}
	return ifItFits
}

func (v shown) sharing() string {
	if v.s.shownCurve() == sharedCurve {
		return "The curve is of one cache that all the engines share."
	}
	return ""
}

// remarks are what a reader of the curve's figures has to know.
func (v shown) remarks() string {
	return strings.TrimSpace(v.sharing() + " " + v.s.eventsCurveNote(v.curveSizes()))
}

// curveRows lay the curve across a terminal, which has more width than height.
func (v shown) curveRows() view.Table {
	var chunks, bytes, rates, marks []string
	for _, size := range v.curveSizes() {
		chunks, bytes, rates, marks = append(chunks, size.chunks), append(bytes, size.bytes), append(rates, size.rate), append(marks, "")
		if size.today {
			marks[len(marks)-1] = "today"
		}
	}
	t := view.Table{Note: v.curveNote(v.remarks())}
	t.AddIfAny("", marks...)
	t.AddIfAny("LRU chunks", chunks...)
	t.AddIfAny("size", bytes...)
	t.AddIfAny("would hit", rates...)
	return t
}

func (v shown) CurveTable() view.Table {
	t := view.Table{Title: "The curve in figures", Header: view.Cells("LRU chunks", "size", "would hit")}
	bounds := ""
	for _, size := range v.curveSizes() {
		if size.today {
			size.chunks += " (today)"
		}
		if size.LowerBound {
			bounds = "≥ marks a lower bound: a cache of that size has not filled yet."
		}
		t.Rows = append(t.Rows, view.Row{Marked: size.today, Cells: []view.Cell{{Text: size.chunks}, {Text: size.bytes}, {Text: size.rate, Bar: size.HitRate}}})
	}
	t.Note = v.curveNote(strings.TrimSpace(v.remarks() + " " + bounds))
	return t
}

func (v shown) CurveChart() view.Chart {
	c := view.Chart{Title: "Would more space help?", X: view.Axis{Unit: view.InBytes, Log: true}, Y: view.Axis{Unit: view.InShares, Max: 0.05}}
	chunk, inBytes := v.s.chunkBytes()
	note := "Estimated hit rate of an LRU cache, by its size"
	if v.sharing() != "" {
		c.Title, note = "What would one shared cache hit?", "Estimated hit rate of an LRU cache that all the engines share, by its size"
	}
	if !inBytes {
		chunk, c.X.Unit, note = 1, view.InNumbers, note+" in chunks"
	}
	c.Note = v.curveNote(note)
	line := view.Series{Name: "would hit", Color: view.Blue, Style: view.Dots}
	if !v.s.CurveFits() {
		line.Name, line.Color = "does not fit", view.Grey
	}
	for _, size := range v.curveSizes() {
		at, name := float64(size.Chunks)*chunk, view.Counted(size.Chunks, "chunk")
		short := name
		if inBytes {
			short, name = size.bytes, size.bytes+", "+name
		}
		if size.today {
			c.Marks = []view.Mark{{Name: "today: " + short, At: at}}
		}
		if view.Known(size.HitRate) {
			c.At, c.Labels = append(c.At, at), append(c.Labels, name)
			line.Values, line.LowerBound = append(line.Values, size.HitRate), append(line.LowerBound, size.LowerBound)
		}
	}
	c.Series = []view.Series{line}
	if rate, known := v.s.HitRate(); known {
		c.Levels = []view.Mark{{Name: "real hit rate: " + view.Percent(rate), At: rate}}
	}
	return c
}
