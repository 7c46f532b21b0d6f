package report

import (
	"math"
	"slices"
	"time"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/harvest"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/load"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/results"
	"github.com/tierstat/tierstat/internal/view"
	"github.com/tierstat/tierstat/internal/view/timeline"
)

// maxPoints bounds a line, and so the page, however long the run.
const maxPoints = 120

// history adds the load's own charts to the cache's. A point covers step seconds.
type history struct {
	timeline.Timeline
	measured load.Result
	step     int
}

func newHistory(run *results.Run) history {
	seconds := len(run.Measured.History)
	h := history{measured: run.Measured, step: max(1, (seconds+maxPoints-1)/maxPoints)}
	for second := 0; second < seconds; second += h.step {
		h.Frame.At = append(h.Frame.At, float64(second)+float64(h.step)/2)
	}
	h.Frame.X = view.Axis{Unit: view.InElapsed, Max: float64(h.step * len(h.Frame.At))}
	for _, fault := range run.Faults {
		h.Frame.Bands = append(h.Frame.Bands, view.Band{Name: fault.Name, From: fault.From.Seconds(), To: fault.To.Seconds()})
	}
	for readings := range slices.Chunk(run.Watched.History, h.step) {
		step := timeline.Step{Readings: readings}
		for _, second := range readings {
			if harvest.WasRead(second) {
				step.Counted, step.Seconds = step.Counted.Plus(second), step.Seconds+1
			}
		}
		h.Steps = append(h.Steps, step)
	}
	return h
}

func (h history) throughput() view.Chart {
	var all []view.Series
	if h.measured.OpenLoop {
		all = append(all, h.series("planned", view.Grey, mean, func(s load.Second) float64 { return perSecond(s.Planned, s) }))
	}
	all = append(all, h.series("succeeded", view.Blue, mean, func(s load.Second) float64 { return s.Rate }))
	if h.measured.Total.Failures > 0 {
		all = append(all, h.series("failed", view.Red, mean, func(s load.Second) float64 { return perSecond(s.Failures, s) }))
	}
	return h.Chart("Throughput", "Requests a second", view.Axis{Max: 4}, all...)
}

func (h history) requestLatency() view.Chart {
	note := "On a log scale"
	if h.measured.OpenLoop {
		note = "From the planned start, on a log scale"
	}
	percentile := func(name string, color view.Color, ms func(load.Second) float64) view.Series {
		return h.series(name, color, slices.Max, func(s load.Second) float64 { return view.OrNaN(ms(s)/1000, s.Requests > 0) })
	}
	return h.Chart("Request latency", note, view.Axis{Unit: view.InSeconds, Log: true},
		percentile("p99", view.Orange, func(s load.Second) float64 { return s.P99 }),
		percentile("p95", view.Ink, func(s load.Second) float64 { return s.P95 }),
		percentile("p50", view.Blue, func(s load.Second) float64 { return s.P50 }))
}

// series joins the figures of each point's seconds, leaving out those that are unknown.
func (h history) series(name string, color view.Color, join func([]float64) float64, of func(load.Second) float64) view.Series {
	line := view.Series{Name: name, Color: color}
	for seconds := range slices.Chunk(h.measured.History, h.step) {
		var known []float64
		for _, second := range seconds {
			if value := of(second); view.Known(value) {
				known = append(known, value)
			}
		}
		if len(known) == 0 {
			known = []float64{math.NaN()}
		}
		line.Values = append(line.Values, join(known))
	}
	return line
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
