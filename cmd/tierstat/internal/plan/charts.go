package plan

import (
	"math"
	"slices"
	"time"

	"github.com/tierstat/tierstat/internal/view"
)

// curveChart draws the hit rate from the smallest size of the tables to the largest.
func (r *result) curveChart() view.Chart {
	chart := view.Chart{Title: "Hit rate by size, in blocks", X: view.Axis{Log: true}, Y: view.Axis{Unit: view.InShares}}
	unit := max(float64(r.blockBytes()), 1)
	if r.TokenBytes > 0 {
		chart.Title, chart.X.Unit = "Hit rate by size", view.InBytes
	}
	if r.Fleet != nil {
		chart.Note = "Sizes are one engine's. "
	}
	chart.Note += "A line is dotted where the trace was too short to fill the cache."
	var sizes []int64
	for _, s := range r.Sizes {
		sizes = append(sizes, s.Blocks)
	}
	for i, t := range r.Tiers {
		sizes = append(sizes, t.Blocks)
		chart.Marks = append(chart.Marks, view.Mark{Name: r.options.tiers[i].title, At: float64(t.Blocks) * unit})
	}
	// Points between the tables' sizes show where the curve bends.
	const steps = 32
	from, to := float64(slices.Min(sizes))/2, float64(slices.Max(sizes))
	for step := range steps {
		sizes = append(sizes, int64(math.Ceil(from*math.Pow(to/from, float64(step)/steps))))
	}
	slices.Sort(sizes)
	sizes = slices.Compact(sizes)
	for _, blocks := range sizes {
		chart.At = append(chart.At, float64(blocks)*unit)
	}
	for _, a := range r.arrangements() {
		series := view.Series{Name: a.name, Color: a.color}
		for _, blocks := range sizes {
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
	return view.Split{Title: "Where the prompt tokens would go" + r.mainSuffix(), Groups: []view.Group{served, computed}}
}

func (r *result) mainSuffix() string {
	if r.Fleet != nil {
		return ", with prefix-aware routing"
	}
	return ""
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
	chart := view.Chart{Title: "Disk traffic a second" + r.mainSuffix(), X: view.Axis{Unit: view.InElapsed}, Y: view.Axis{Unit: view.InBytes}}
	if step > time.Minute {
		chart.Note = "Each point is the busiest minute of " + view.Duration(step.Seconds()) + "."
	}
	for point := range last/step + 1 {
		chart.At = append(chart.At, (point * step).Seconds())
	}
	reads, writes := make([]float64, len(chart.At)), make([]float64, len(chart.At))
	for _, minute := range minutes {
		read, written := r.bytesOf(minute)
		point := minute.Start / step
		reads[point], writes[point] = max(reads[point], read/time.Minute.Seconds()), max(writes[point], written/time.Minute.Seconds())
	}
	chart.Series = []view.Series{{Name: "reads", Color: view.Blue, Values: reads}, {Name: "writes", Color: view.Orange, Values: writes}}
	return chart
}
