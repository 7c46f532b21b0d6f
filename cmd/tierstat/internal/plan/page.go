package plan

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/tierstat/tierstat/internal/view"
)

// page is the document with what only a page has: the result on top, and the warnings.
func (r *result) page() view.Document {
	d := view.Document{Title: "Cache plan", Subtitle: filepath.Base(r.options.paths[0])}
	if more := len(r.options.paths) - 1; more > 0 {
		d.Subtitle += fmt.Sprintf(" and %d more", more)
	}
	d.Add(r.headline())
	for _, warning := range r.Warnings {
		d.Add(view.Sentence{Tone: view.Warning, Label: "Warning", Text: warning})
	}
	d.Add(r.curveChart(), r.tiersSplit())
	d.Add(r.document().Blocks...)
	d.Add(r.diskChart())
	return d
}

func (r *result) headline() view.Facts {
	facts := view.Facts{Headline: true}
	if bottom := len(r.Tiers) - 1; bottom >= 0 {
		for _, a := range r.arrangements() {
			rate := view.AtLeast(!a.Filled(bottom), view.Percent(r.rate(sum(a.Tiers))))
			facts.Items = append(facts.Items, view.Fact{Name: a.name, Value: rate, Note: "with the tiers given"})
		}
	}
	facts.Items = append(facts.Items, view.Fact{Name: "best hit rate", Value: view.Percent(r.Unbounded.HitRate), Note: "of one cache that never evicts"})
	for _, m := range r.milestones(r.main()) {
		if m.Percent == 90 {
			facts.Items = append(facts.Items, view.Fact{Name: "90% of the best takes", Value: r.sizeText(m.space), Note: r.inFleet("an engine, prefix-aware")})
		}
	}
	return facts
}

// sizeText writes a size that is in bytes if there is a model, and else in blocks.
func (r *result) sizeText(s space) string {
	if r.TokenBytes == 0 {
		return view.Counted(s.Blocks, "block")
	}
	return view.Bytes(float64(s.budget))
}

// curveChart draws the hit rate at the tables' sizes, and at the powers of two around them.
func (r *result) curveChart() view.Chart {
	chart := view.Chart{
		Title: "Hit rate by size, in blocks", Note: r.inFleet("Sizes are one engine's. ") + "A line is dotted where the trace was too short to fill the cache.",
		X: view.Axis{Log: true}, Y: view.Axis{Unit: view.InShares},
	}
	unit, place := 1.0, func(s space) float64 { return float64(s.Blocks) }
	if r.TokenBytes > 0 {
		chart.Title, chart.X.Unit = "Hit rate by size", view.InBytes
		unit, place = float64(r.blockBytes()), func(s space) float64 { return float64(s.budget) }
	}
	for _, s := range r.Sizes {
		chart.At = append(chart.At, place(s.space))
	}
	for i, t := range r.Tiers {
		chart.At = append(chart.At, place(t.space))
		chart.Marks = append(chart.Marks, view.Mark{Name: r.options.tiers[i].title, At: place(t.space)})
	}
	const leastSpread = 256
	largest := slices.Max(chart.At)
	for size := math.Exp2(math.Ceil(math.Log2(max(min(slices.Min(chart.At), largest/leastSpread), unit)))); size < largest; size *= 2 {
		chart.At = append(chart.At, size)
	}
	slices.Sort(chart.At)
	chart.At = slices.Compact(chart.At)
	for _, a := range r.arrangements() {
		series := view.Series{Name: a.name, Color: a.color, Style: a.style}
		for _, size := range chart.At {
			blocks := int64(size / unit)
			series.Values, series.LowerBound = append(series.Values, r.rate(a.Hits(blocks))), append(series.LowerBound, blocks > a.Room())
		}
		chart.Series = append(chart.Series, series)
	}
	return chart
}

// tiersSplit draws where the prompt tokens would go.
func (r *result) tiersSplit() view.Split {
	if len(r.Tiers) == 0 {
		return view.Split{}
	}
	o, m := r.main(), r.measured
	served := view.Group{Name: "Served"}
	for i, tokens := range o.Tiers {
		served.Parts = append(served.Parts, view.Part{
			Name: r.options.tiers[i].title, Share: r.rate(tokens), LowerBound: !o.Filled(i), Color: []view.Color{view.Navy, view.Blue, view.Sky}[i],
		})
	}
	computed := view.Group{Name: "Computed", Parts: slices.DeleteFunc([]view.Part{
		{Name: "missed", Note: "seen before, but not in the engine's tiers", Share: r.rate(m.Reused - sum(o.Tiers)), Color: view.Orange},
		{Name: "no state", Note: "seen before, but after the last saved state", Share: r.lostToStates(), Color: view.Yellow},
		{Name: "new", Note: "no cache could have served them", Share: r.rate(r.PromptTokens - m.Repeated), Color: view.Grey},
	}, func(part view.Part) bool { return part.Share == 0 })}
	return view.Split{Title: "Where the prompt tokens would go" + r.inFleet(", with prefix-aware routing"), Groups: []view.Group{served, computed}}
}

// inFleet returns text that is only for a fleet.
func (r *result) inFleet(text string) string {
	if r.Fleet == nil {
		return ""
	}
	return text
}

// diskChart draws the disks' traffic. On a long trace, a point is the busiest of several minutes.
func (r *result) diskChart() view.Chart {
	const mostPoints = 240
	minutes := r.main().Minutes
	if r.Disk == nil || r.Disk.ReadRate == nil || len(minutes) < 2 {
		return view.Chart{}
	}
	last := minutes[len(minutes)-1].Start
	step := (last / mostPoints).Truncate(time.Minute) + time.Minute
	chart := view.Chart{Title: "Disk traffic a second" + r.inFleet(", with prefix-aware routing"), X: view.Axis{Unit: view.InElapsed}, Y: view.Axis{Unit: view.InBytes}}
	if step > time.Minute {
		chart.Note = "Each point is the busiest minute of " + view.Duration(step.Seconds()) + "."
	}
	for point := range last/step + 1 {
		chart.At = append(chart.At, (point * step).Seconds())
	}
	reads, writes := make([]float64, len(chart.At)), make([]float64, len(chart.At))
	for _, minute := range minutes {
		read, written := r.blocksMoved(minute)
		point := minute.Start / step
		reads[point], writes[point] = max(reads[point], read*r.minuteRate()), max(writes[point], written*r.minuteRate())
	}
	chart.Series = []view.Series{{Name: "reads", Color: view.Blue, Values: reads}, {Name: "writes", Color: view.Orange, Values: writes}}
	return chart
}
