package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/harvest"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/load"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/results"
	"github.com/tierstat/tierstat/metrics"
)

// maxPoints bounds a line, and so the page, however long the run.
const maxPoints = 300

// timeline makes the charts that run over time. A point covers step seconds.
type timeline struct {
	run  *results.Run
	step int
	// edges are the times at which the points begin, and the last one ends.
	edges []float64
	// sums has the tracker's counts for each point, so that a busy second weighs more in a share.
	sums []metrics.Snapshot
	// frame has the time axis and the faults, which all of these charts share.
	frame chart
}

// series is a line's values, one for each point. NaN is unknown.
type series struct {
	name, color string
	values      []float64
}

func newTimeline(run *results.Run) timeline {
	seconds := len(run.Measured.History)
	t := timeline{run: run, step: max(1, (seconds+maxPoints-1)/maxPoints)}
	for second := 0; second < seconds; second += t.step {
		t.edges = append(t.edges, float64(second))
	}
	t.edges = append(t.edges, float64(seconds))
	for some := range slices.Chunk(run.Watched.History, t.step) {
		var sum metrics.Snapshot
		for _, second := range some {
			sum = sum.Plus(second)
		}
		t.sums = append(t.sums, sum)
	}

	t.frame.X = axis{to: float64(max(1, seconds))}
	every := 3600 * (1 + seconds/5/3600)
	for _, round := range []int{1800, 900, 600, 300, 120, 60, 30, 15, 10, 5, 2, 1} {
		if seconds <= 5*round {
			every = round
		}
	}
	for second := 0; second <= seconds; second += every {
		t.frame.X.tick(float64(second), clock(second))
	}
	t.frame.Bands = bandsOf(run.Faults, t.frame.X)
	return t
}

// bandsOf joins faults that are too close to tell apart, and names those that have room.
func bandsOf(faults []results.Fault, x axis) (bands []band) {
	named := math.Inf(-1)
	for _, fault := range faults {
		left, right := x.at(fault.From.Seconds()), x.at(fault.To.Seconds())
		if last := len(bands) - 1; last >= 0 && left-bands[last].Left < 100.0/maxPoints {
			bands[last].Width = right - bands[last].Left
			continue
		}
		next := band{Left: left, Width: right - left}
		if left-named >= labelRoom {
			next.Name, named = fault.Name, left
		}
		bands = append(bands, next)
	}
	return bands
}

func (t timeline) throughput() chart {
	var all []series
	if t.run.Measured.OpenLoop {
		all = append(all, series{"planned", grey, t.measured(mean, func(s load.Second) float64 { return perSecond(s.Planned, s) })})
	}
	all = append(all, series{"succeeded", blue, t.measured(mean, func(s load.Second) float64 { return s.Rate })})
	if t.run.Measured.Total.Failures > 0 {
		all = append(all, series{"failed", red, t.measured(mean, func(s load.Second) float64 { return perSecond(s.Failures, s) })})
	}
	return t.counts("Throughput", "requests a second", all...)
}

func (t timeline) latency() chart {
	note := "log scale"
	if t.run.Measured.OpenLoop {
		note = "from the planned start, log scale"
	}
	percentile := func(name, color string, of func(load.Second) float64) series {
		return series{name, color, t.measured(slices.Max, func(s load.Second) float64 {
			return orNaN(max(of(s), load.Milliseconds(time.Nanosecond)), s.Requests > 0)
		})}
	}
	all := []series{
		percentile("p99", amber, func(s load.Second) float64 { return s.P99 }),
		percentile("p95", violet, func(s load.Second) float64 { return s.P95 }),
		percentile("p50", blue, func(s load.Second) float64 { return s.P50 }),
	}
	lowest, highest := extent(all)
	return t.lines("Latency", note, logAxis(min(lowest, highest), highest, Latency), all)
}

func (t timeline) hitRate() chart {
	all := []series{{"all", dark, t.summed(func(s metrics.Snapshot) float64 { return orNaN(s.HitRate()) })}}
	for _, tier := range t.run.Watched.Figures.ByTier {
		all = append(all, series{tier.Label, t.colorOf(tier.Label), t.summed(func(s metrics.Snapshot) float64 {
			return orNaN(harvest.HitRateOf(s, tier.Label))
		})})
	}
	_, highest := extent(all)
	return t.lines("Hit rate", "share of prompt tokens, by tier", linearAxis(max(highest, 0.05), axisPercent), all)
}

func (t timeline) fullness() chart {
	var all []series
	for _, tier := range t.run.Watched.Figures.Contents {
		all = append(all, series{tier.Label, t.colorOf(tier.Label), t.watched(slices.Max, func(s metrics.Snapshot) float64 {
			return orNaN(harvest.FullnessOf(s, tier.Label))
		})})
	}
	return t.lines("Fullness", "share of each tier in use", linearAxis(1, axisPercent), all)
}

// causeLayers are stacked from the bottom, so the chunks that no cache could have had are on top.
var causeLayers = []struct{ name, color string }{
	{"unused", pink}, {"evicted", blue}, {"expired", teal}, {"refused", amber}, {"failed", red}, {"cleared", violet}, {"new", pale},
}

func (t timeline) causes() chart {
	c := t.frame
	c.Title, c.Note, c.Y = "Why chunks were computed", "estimated shares", linearAxis(1, axisPercent)
	below := make([]float64, len(t.edges)-1)
	for _, cause := range causeLayers {
		var path strings.Builder
		for point, share := range t.summed(func(s metrics.Snapshot) float64 { return shareOf(cause.name, s.Causes()) }) {
			if share > 0 {
				path.WriteString(c.box(t.edges[point], t.edges[point+1], below[point], below[point]+share))
				below[point] += share
			}
		}
		if path.Len() > 0 {
			c.Lines = append(c.Lines, line{cause.name, cause.color, path.String(), "area"})
		}
	}
	return c
}

func shareOf(cause string, shares []metrics.CauseShare) float64 {
	for _, share := range shares {
		if share.Cause == cause {
			return share.Share
		}
	}
	return 0
}

func (t timeline) jobs() chart {
	return t.counts("Jobs in flight", "sampled each second",
		series{"promotions", blue, t.watched(slices.Max, total(metrics.ActivePromotions))},
		series{"cascades", teal, t.watched(slices.Max, total(metrics.ActiveCascades))})
}

func (t timeline) drops() chart {
	return t.counts("Drops and failures", "a second",
		series{"no room to promote", violet, t.watched(mean, total(metrics.AllocationFailures))},
		series{"failed jobs", red, t.watched(mean, total(metrics.PromotionFailures, metrics.CascadeFailures))},
		series{"stores dropped", amber, t.watched(mean, total(metrics.StoresDropped))})
}

func total(of ...metrics.Metric) func(metrics.Snapshot) float64 {
	return func(s metrics.Snapshot) (sum float64) {
		for _, m := range of {
			sum += s.Value(m)
		}
		return sum
	}
}

// colorOf gives a tier the same color in every chart.
func (t timeline) colorOf(label string) string {
	at := slices.IndexFunc(t.run.Watched.Figures.Tiers, func(tier harvest.Tier) bool { return tier.Label == label })
	if colors := []string{blue, teal, violet, amber}; at >= 0 {
		return colors[at%len(colors)]
	}
	return pink // the device
}

func (t timeline) counts(title, note string, all ...series) chart {
	_, highest := extent(all)
	return t.lines(title, note, linearAxis(max(highest, 4), Number), all)
}

// lines puts each point in the middle of its time.
func (t timeline) lines(title, note string, y axis, all []series) chart {
	c := t.frame
	c.Title, c.Note, c.Y = title, note, y
	middles := make([]float64, len(t.edges)-1)
	for i := range middles {
		middles[i] = (t.edges[i] + t.edges[i+1]) / 2
	}
	for _, s := range all {
		c.Lines = append(c.Lines, line{s.name, s.color, c.path(middles, s.values), ""})
	}
	return c
}

func (t timeline) measured(join func([]float64) float64, of func(load.Second) float64) []float64 {
	return points(t.run.Measured.History, t.step, join, of)
}

func (t timeline) watched(join func([]float64) float64, of func(metrics.Snapshot) float64) []float64 {
	return points(t.run.Watched.History, t.step, join, func(s metrics.Snapshot) float64 { return orNaN(of(s), harvest.WasRead(s)) })
}

func (t timeline) summed(of func(metrics.Snapshot) float64) (values []float64) {
	for _, sum := range t.sums {
		values = append(values, of(sum))
	}
	return values
}

// points joins the figures of each step seconds, leaving out those that are unknown.
func points[Second any](history []Second, step int, join func([]float64) float64, of func(Second) float64) (values []float64) {
	for seconds := range slices.Chunk(history, step) {
		var known []float64
		for _, second := range seconds {
			if value := of(second); !math.IsNaN(value) {
				known = append(known, value)
			}
		}
		if len(known) == 0 {
			values = append(values, math.NaN())
		} else {
			values = append(values, join(known))
		}
	}
	return values
}

// extent returns the lowest and the highest known value. The highest is always positive.
func extent(all []series) (lowest, highest float64) {
	lowest, highest = math.Inf(1), load.Milliseconds(time.Nanosecond)
	for _, s := range all {
		for _, value := range s.values {
			if !math.IsNaN(value) {
				lowest, highest = min(lowest, value), max(highest, value)
			}
		}
	}
	return lowest, highest
}

func orNaN(value float64, known bool) float64 {
	if !known {
		return math.NaN()
	}
	return value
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
