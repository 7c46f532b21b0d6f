package harvest

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/internal/wide"
	"github.com/tierstat/tierstat/metrics"
)

// processStart changes at a restart even if no counter is seen to fall.
const processStart = "process_start_time_seconds"

// scrapes is what Prometheus has of one target, from one scrape to another.
type scrapes struct {
	start, end model.Time
	// targetLabels are those that Prometheus adds to every series.
	targetLabels  model.LabelSet
	streams       []stream
	processStarts model.Matrix
}

// stream is the samples of a series, or of a histogram's count or sum.
type stream struct {
	id      series.ID
	suffix  string
	samples []model.SamplePair
}

// fetch asks for every series of the catalog since a time.
func (all *scrapes) fetch(ask func(name string, since model.Time) model.Matrix) {
	all.processStarts = ask(processStart, all.start)
	for _, m := range metrics.Catalog() {
		switch name := m.String(); m.Describe().Kind {
		case metrics.KindCounter:
			all.add(m, "", ask(name, all.start))
		case metrics.KindGauge:
			all.add(m, "", ask(name, all.end)) // one that the last scrape lacks is gone
		case metrics.KindHistogram:
			counts, sums := ask(name+"_count", all.start), ask(name+"_sum", all.start)
			if len(counts) == 0 {
				counts, sums = asClassic(ask(name, all.start))
			}
			all.add(m, "_count", counts)
			all.add(m, "_sum", sums)
		}
	}
}

// asClassic returns the _count and _sum series that native histograms replace.
func asClassic(native model.Matrix) (counts, sums model.Matrix) {
	for _, stream := range native {
		count, sum := &model.SampleStream{Metric: stream.Metric}, &model.SampleStream{Metric: stream.Metric}
		for _, at := range stream.Histograms {
			count.Values = append(count.Values, model.SamplePair{Timestamp: at.Timestamp, Value: model.SampleValue(at.Histogram.Count)})
			sum.Values = append(sum.Values, model.SamplePair{Timestamp: at.Timestamp, Value: model.SampleValue(at.Histogram.Sum)})
		}
		counts, sums = append(counts, count), append(sums, sum)
	}
	return counts, sums
}

func (all *scrapes) add(m metrics.Metric, suffix string, found model.Matrix) {
	row := m.Describe()
	for _, one := range found {
		label := func(name model.LabelName) string {
			if _, clashes := all.targetLabels[name]; clashes {
				name = model.ExportedLabelPrefix + name
			}
			return string(one.Metric[name])
		}
		id := series.ID{Metric: uint8(m), Variant: label(model.LabelName(row.Label))}
		if row.Tiers != metrics.NoTiers {
			id.Tier = label(metrics.TierLabel)
		}
		samples := slices.DeleteFunc(one.Values, func(s model.SamplePair) bool {
			return s.Timestamp < all.start || math.IsNaN(float64(s.Value)) || math.IsInf(float64(s.Value), 0)
		})
		if len(samples) > 0 {
			all.streams = append(all.streams, stream{id, suffix, samples})
		}
	}
}

// restarts returns the first scrape after each restart. A counter that falls or
// vanishes is a restart of them all: the others may have passed their old values.
func (all *scrapes) restarts() []model.Time {
	scraped := map[model.Time]bool{}
	for _, s := range all.streams {
		for _, sample := range s.samples {
			scraped[sample.Timestamp] = true
		}
	}
	times := slices.Sorted(maps.Keys(scraped))
	restarted := map[model.Time]bool{}
	for _, s := range all.streams {
		for i, sample := range s.samples {
			at, _ := slices.BinarySearch(times, sample.Timestamp+1)
			if at < len(times) && (i+1 == len(s.samples) || s.samples[i+1].Timestamp > times[at] || s.samples[i+1].Value < sample.Value) {
				restarted[times[at]] = true
			}
		}
	}
	for _, s := range all.processStarts {
		for i := 1; i < len(s.Values); i++ {
			if s.Values[i].Value > s.Values[i-1].Value+1 { // the system's idea of it wanders by a second
				restarted[s.Values[i].Timestamp] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(restarted))
}

// totals adds up a snapshot of each life of the target, from one restart to the next.
func (all *scrapes) totals() totals {
	type histogramPart struct {
		metric       metrics.Metric
		tier, suffix string
	}
	observed, restarts := map[histogramPart]float64{}, all.restarts()
	t := totals{restarts: len(restarts), observed: func(m metrics.Metric, tier string) (count, seconds float64) {
		return observed[histogramPart{m, tier, "_count"}], observed[histogramPart{m, tier, "_sum"}]
	}}
	from := all.start
	for _, next := range append(restarts, all.end+1) {
		cells := map[series.ID]series.Cell{}
		for _, s := range all.streams {
			value, found := s.gain(all.start, from, next)
			switch m := metrics.Metric(s.id.Metric); {
			case !found:
			case s.suffix != "":
				observed[histogramPart{m, s.id.Tier, s.suffix}] += value
			default:
				cells[s.id] = cells[s.id].Plus(cellOf(m, value))
			}
		}
		t.Snapshot = t.Plus(metrics.Snapshot(series.Collect(cells, from.Time(), (next - 1).Time())))
		from = next
	}
	return t
}

// gain returns the last value in a life that lasts until before next. What the
// series already had at the window's start is taken off.
func (s stream) gain(start, from, next model.Time) (value float64, found bool) {
	end, _ := slices.BinarySearchFunc(s.samples, next, func(sample model.SamplePair, t model.Time) int { return cmp.Compare(sample.Timestamp, t) })
	if end == 0 || s.samples[end-1].Timestamp < from {
		return 0, false
	}
	value = float64(s.samples[end-1].Value)
	if first := s.samples[0]; from == start && first.Timestamp == start {
		value -= float64(first.Value)
	}
	return value, true
}

func cellOf(m metrics.Metric, value float64) series.Cell {
	switch row := m.Describe(); {
	case row.Kind == metrics.KindGauge:
		return series.Cell{Gauge: value}
	case row.Unit == "s":
		value *= float64(time.Second)
	}
	return series.Cell{Total: wide.From(uint64(max(0, math.Round(value))))}
}
