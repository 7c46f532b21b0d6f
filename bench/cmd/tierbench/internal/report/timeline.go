package report

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/harvest"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/load"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/results"
)

// maxPoints bounds a line, and so the page, however long the run.
const maxPoints = 300

// timeline makes the charts that run over time. A point covers step seconds.
type timeline struct {
	run    *results.Run
	step   int
	labels []string
	ticks  int
}

func newTimeline(run *results.Run) timeline {
	seconds := len(run.Measured.History)
	t := timeline{run: run, step: max(1, (seconds+maxPoints-1)/maxPoints)}
	// The axis runs on to a round number of points, so that its ticks are even.
	gaps := max(0, seconds-1) / t.step
	for _, tick := range []int{1, 2, 5, 10, 20, 30, 60} {
		if t.ticks = (gaps+tick-1)/tick + 1; t.ticks <= 10 {
			gaps = (t.ticks - 1) * tick
			break
		}
	}
	for point := range gaps + 1 {
		t.labels = append(t.labels, clock(point*t.step))
	}
	return t
}

func (t timeline) throughput() chart {
	c := t.chart("Throughput", "requests a second", Number)
	if t.run.Measured.OpenLoop {
		c.Lines = append(c.Lines, line{"planned", grey, t.measured(mean, func(s load.Second) float64 { return perSecond(s.Planned, s) })})
	}
	c.Lines = append(c.Lines, line{"succeeded", blue, t.measured(mean, func(s load.Second) float64 { return s.Rate })})
	if t.run.Measured.Total.Failures > 0 {
		c.Lines = append(c.Lines, line{"failed", red, t.measured(mean, func(s load.Second) float64 { return perSecond(s.Failures, s) })})
	}
	return c
}

func (t timeline) latency() chart {
	c := t.chart("Latency", "log scale", Latency)
	if t.run.Measured.OpenLoop {
		c.Note = "from the planned start, log scale"
	}
	percentile := func(name, color string, of func(load.Second) float64) line {
		return line{name, color, t.measured(slices.Max, func(s load.Second) float64 {
			if s.Requests == 0 {
				return math.NaN()
			}
			return of(s)
		})}
	}
	c.logarithmic, c.Lines = true, []line{
		percentile("p99", amber, func(s load.Second) float64 { return s.P99 }),
		percentile("p95", violet, func(s load.Second) float64 { return s.P95 }),
		percentile("p50", blue, func(s load.Second) float64 { return s.P50 }),
	}
	return c
}

func (t timeline) hits() chart {
	c := t.chart("Hits by tier", "share of requested chunks", axisPercent)
	requested := t.watched(mean, func(s harvest.Second) float64 { return float64(s.Requested) })
	share := func(name, color string, tiers ...harvest.Tier) line {
		shares := t.watched(mean, func(s harvest.Second) (hits float64) {
			for _, tier := range tiers {
				hits += float64(s.Hits[tier.Label])
			}
			return hits
		})
		for point := range shares {
			// A second can hold a request's hits without the request.
			shares[point] = min(shares[point], requested[point]) / requested[point]
		}
		return line{name, color, shares}
	}
	tiers, colors := t.run.Watched.Figures.Tiers, []string{blue, teal, violet, amber}
	c.lowestTop, c.Lines = 0.05, []line{share("all", grey, tiers...)}
	for i, tier := range tiers {
		c.Lines = append(c.Lines, share(tier.Label, colors[i%len(colors)], tier))
	}
	return c
}

func (t timeline) jobs() chart {
	c := t.chart("Jobs in flight", "sampled each second", Number)
	c.Lines = []line{
		{"promotions", blue, t.watched(slices.Max, func(s harvest.Second) float64 { return float64(s.Promotions) })},
		{"cascades", teal, t.watched(slices.Max, func(s harvest.Second) float64 { return float64(s.Cascades) })},
	}
	return c
}

func (t timeline) drops() chart {
	c := t.chart("Drops and failures", "a second", Number)
	c.Lines = []line{
		{"no room to promote", violet, t.watched(mean, func(s harvest.Second) float64 { return float64(s.AllocationFailures) })},
		{"failed jobs", red, t.watched(mean, func(s harvest.Second) float64 { return float64(s.FailedJobs) })},
		{"stores dropped", amber, t.watched(mean, func(s harvest.Second) float64 { return float64(s.StoresDropped) })},
	}
	return c
}

func capacity(figures harvest.Figures) chart {
	c := chart{Title: "Capacity curve", Note: "estimated hit rate of an LRU cache, by its size in chunks", format: axisPercent, categorical: true, lowestTop: 0.05}
	rates := line{Color: violet}
	for _, point := range figures.CapacityCurve {
		chunks, prefix := humanize.ComputeSI(float64(point.Chunks))
		c.labels = append(c.labels, Number(chunks)+prefix)
		rates.values = append(rates.values, point.HitRate)
	}
	c.Lines, c.labelCount = []line{rates}, len(c.labels)
	return c
}

func (t timeline) chart(title, note string, format func(float64) string) chart {
	return chart{Title: title, Note: note, labels: t.labels, labelCount: t.ticks, format: format, lowestTop: 4}
}

func (t timeline) measured(join func([]float64) float64, of func(load.Second) float64) []float64 {
	return t.points(join, func(second int) float64 { return of(t.run.Measured.History[second]) })
}

func (t timeline) watched(join func([]float64) float64, of func(harvest.Second) float64) []float64 {
	return t.points(join, func(second int) float64 {
		if history := t.run.Watched.History; second < len(history) && history[second].Known {
			return of(history[second])
		}
		return math.NaN()
	})
}

// points joins the seconds of each point, leaving out those that are NaN.
func (t timeline) points(join func([]float64) float64, of func(second int) float64) []float64 {
	points := make([]float64, len(t.labels))
	for point := range points {
		var known []float64
		for second := point * t.step; second < min((point+1)*t.step, len(t.run.Measured.History)); second++ {
			if value := of(second); !math.IsNaN(value) {
				known = append(known, value)
			}
		}
		if points[point] = math.NaN(); len(known) > 0 {
			points[point] = join(known)
		}
	}
	return points
}

func mean(values []float64) (mean float64) {
	for _, value := range values {
		mean += value / float64(len(values))
	}
	return mean
}

func perSecond(count int64, s load.Second) float64 {
	return float64(count) / max(s.Length, time.Nanosecond).Seconds()
}

// clock writes a time as 0:05, or 1:00:05.
func clock(seconds int) string {
	if seconds < 3600 {
		return fmt.Sprintf("%d:%02d", seconds/60, seconds%60)
	}
	return fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}

func axisPercent(share float64) string { return Number(100*share) + "%" }
