package html

import (
	"math"
	"slices"

	"github.com/tierstat/tierstat/internal/view"
)

// plot is a chart with its points placed.
type plot struct {
	view.Chart
	x, y scale
	// tops are where each series is drawn: its values, or for a stacked one the sum so far.
	tops [][]float64
	// edges are where each point's strip of the plot begins, and where the last one ends.
	edges []float64
}

func newPlot(c view.Chart) plot {
	c.Series = slices.DeleteFunc(slices.Clone(c.Series), func(s view.Series) bool { return !slices.ContainsFunc(s.Values, view.Known) })
	p := plot{Chart: c, x: horizontal(c.X, c.At, c.Marks)}
	stack := make([]float64, len(c.At))
	var heights []float64
	for _, s := range c.Series {
		top := make([]float64, len(c.At))
		for i := range top {
			if top[i] = valueOf(s, i); s.Style == view.Stacked && view.Known(top[i]) {
				stack[i] += top[i]
				top[i] = stack[i]
			}
		}
		p.tops, heights = append(p.tops, top), append(heights, top...)
	}
	for _, level := range c.Levels {
		heights = append(heights, level.At)
	}
	p.y = vertical(c.Y, heights)
	p.edges = make([]float64, len(c.At)+1)
	for i := 1; i < len(c.At); i++ {
		p.edges[i] = (p.x.at(c.At[i-1]) + p.x.at(c.At[i])) / 2
	}
	p.edges[len(c.At)] = 100
	return p
}

func valueOf(s view.Series, point int) float64 {
	if point >= len(s.Values) {
		return math.NaN()
	}
	return s.Values[point]
}

func isBound(s view.Series, point int) bool { return point < len(s.LowerBound) && s.LowerBound[point] }

func (w *writer) chart(c view.Chart) {
	p := newPlot(c)
	id := w.card(c.Title, c.Note, false)
	w.legend(p)
	// The readings say all that the picture does.
	w.WriteString(`<div class="plot"><svg aria-hidden="true">`)
	for _, t := range p.y.ticks {
		w.printf(`<line x2="100%%" y1="%v%%" y2="%[1]v%%"/><text x="-8" y="%[1]v%%" dy="4" text-anchor="end">%s</text>`, t.at, t.label)
	}
	for _, t := range p.x.ticks {
		w.printf(`<text x="%v%%" y="100%%" dy="18" text-anchor="middle">%s</text>`, t.at, t.label)
	}
	w.bands(p)
	w.WriteString(`<svg viewBox="0 0 100 100" preserveAspectRatio="none">`)
	for _, stacked := range []bool{true, false} {
		for i, s := range p.Series {
			if stacked && s.Style == view.Stacked {
				w.area(p, s, p.tops[i])
			} else if !stacked && s.Style != view.Stacked {
				w.line(p, s)
			}
		}
	}
	w.WriteString(`</svg>`)
	w.marks(p)
	w.WriteString(`</svg>`)
	w.readings(p, id)
	w.WriteString(`</div></section>`)
}

// anchorAt keeps a mark's name inside the plot.
func anchorAt(at float64) string {
	switch {
	case at < labelRoom:
		return "start"
	case at > 100-labelRoom:
		return "end"
	}
	return "middle"
}

func (w *writer) legend(p plot) {
	w.WriteString(`<ul class="legend">`)
	for _, s := range p.Series {
		w.printf(`<li><i class="swatch c%d%s"></i><bdi>%s</bdi>`, s.Color, pick(s.Style != view.Stacked, " line"), s.Name)
	}
	if i := slices.IndexFunc(p.Series, func(s view.Series) bool { return s.Style != view.Stacked && slices.Contains(s.LowerBound, true) }); i >= 0 {
		w.printf(`<li><i class="swatch c%d line dotted"></i>lower bound`, p.Series[i].Color)
	}
	for _, level := range p.Levels {
		w.printf(`<li><i class="swatch line level"></i><bdi>%s</bdi>`, level.Name)
	}
	w.WriteString(`</ul>`)
}

// line is dotted towards a value that is a lower bound. A point between two gaps is a dot.
func (w *writer) line(p plot, s view.Series) {
	for _, dotted := range []bool{false, true} {
		if dotted && !slices.Contains(s.LowerBound, true) {
			break
		}
		w.printf(`<path class="c%d line%s" d="`, s.Color, pick(dotted, " dotted"))
		drawnTo := -1
		for i, at := range p.At {
			if !view.Known(valueOf(s, i)) {
				continue
			}
			from := i
			if i > 0 && view.Known(s.Values[i-1]) {
				from--
			}
			if (isBound(s, i) || isBound(s, from)) != dotted {
				continue
			}
			if drawnTo != from {
				w.printf("M%v %v", p.x.at(p.At[from]), p.y.at(s.Values[from]))
			}
			w.printf("L%v %v", p.x.at(at), p.y.at(s.Values[i]))
			drawnTo = i
		}
		w.WriteString(`"/>`)
	}
}

// area draws each run of known values as one shape, which reaches to the edges of its strips.
func (w *writer) area(p plot, s view.Series, top []float64) {
	w.printf(`<path class="c%d area" d="`, s.Color)
	for first := 0; first < len(top); first++ {
		if !view.Known(top[first]) {
			continue
		}
		last := first
		for last+1 < len(top) && view.Known(top[last+1]) {
			last++
		}
		bottom := func(i int) float64 { return p.y.at(top[i] - s.Values[i]) }
		w.printf("M%.2f %v", p.edges[first], p.y.at(top[first]))
		for i := first; i <= last; i++ {
			w.printf(" %v %v", p.x.at(p.At[i]), p.y.at(top[i]))
		}
		w.printf("H%.2fV%vL", p.edges[last+1], bottom(last))
		for i := last; i >= first; i-- {
			w.printf("%v %v ", p.x.at(p.At[i]), bottom(i))
		}
		w.printf("H%.2fz", p.edges[first])
		first = last
	}
	w.WriteString(`"/>`)
}

// bands joins those that are too close to tell apart, and names those that have room.
func (w *writer) bands(p plot) {
	named := math.Inf(-1)
	for i := 0; i < len(p.Bands); i++ {
		left, name := p.x.at(p.Bands[i].From), p.Bands[i].Name
		for i+1 < len(p.Bands) && p.x.at(p.Bands[i+1].From)-left < 1 {
			i++
		}
		w.printf(`<rect class="band" x="%v%%" width="%.2f%%" height="100%%"/>`, left, max(0, p.x.at(p.Bands[i].To)-left))
		if left-named >= labelRoom {
			w.printf(`<text class="band" x="%v%%" y="-6">%s</text>`, left, name)
			named = left
		}
	}
}

func (w *writer) marks(p plot) {
	for _, level := range p.Levels {
		w.printf(`<line class="level" x2="100%%" y1="%v%%" y2="%[1]v%%"/>`, p.y.at(level.At))
	}
	named := math.Inf(-1)
	for _, mark := range p.Marks {
		at := p.x.at(mark.At)
		w.printf(`<line class="mark" x1="%v%%" x2="%[1]v%%" y1="-3" y2="100%%"/>`, at)
		// A name that has no room above the plot goes inside it.
		height := 14
		if math.Abs(at-named) >= labelRoom {
			height, named = -8, at
		}
		w.printf(`<text class="mark" x="%v%%" y="%d" text-anchor="%s">%s</text>`, at, height, anchorAt(at), mark.Name)
	}
	for _, s := range p.Series {
		for i, at := range p.At {
			if s.Style == view.Dots && view.Known(valueOf(s, i)) {
				w.printf(`<circle class="c%d%s" cx="%v%%" cy="%v%%" r="3"/>`, s.Color, pick(isBound(s, i), " hollow"), p.x.at(at), p.y.at(s.Values[i]))
			}
		}
	}
}

// readings lays a strip over each point, which shows its values on hover and on focus.
// The strips are radio buttons, so that a chart is one stop of the Tab key and the
// arrow keys walk along it, with no script.
func (w *writer) readings(p plot, id string) {
	w.printf(`<div class="readings" role="radiogroup" aria-label="%s">`, p.Title)
	// Widths come in whole percents, which is too coarse for many points. Those are evenly spaced.
	even := len(p.At) > 25 && !p.X.Log
	for i, at := range p.At {
		if even {
			w.printf(`<label%s>`, pick(p.x.at(at) > 50, ` class="r"`))
		} else {
			w.printf(`<label class="w%d%s">`, max(1, wholePercent(p.edges[i+1]/100)-wholePercent(p.edges[i]/100)), pick(p.x.at(at) > 50, " r"))
		}
		known := slices.ContainsFunc(p.Series, func(s view.Series) bool { return view.Known(valueOf(s, i)) })
		if known {
			w.reading(p, id, i)
		}
		w.WriteString(`</label>`)
	}
	w.WriteString(`</div>`)
}

func (w *writer) reading(p plot, id string, point int) {
	name := label(p.X.Unit, p.At[point])
	if point < len(p.Labels) {
		name = p.Labels[point]
	}
	w.printf(`<input type="radio" name="%s"><span><em>%s</em>`, id, name)
	for _, s := range p.Series {
		if value := valueOf(s, point); view.Known(value) {
			w.printf(`<i class="c%d">%s </i><b>%s </b>`, s.Color, s.Name, view.AtLeast(isBound(s, point), label(p.Y.Unit, value)))
		}
	}
	w.WriteString(`</span>`)
}
