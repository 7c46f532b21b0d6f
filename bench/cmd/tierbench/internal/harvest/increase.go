package harvest

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/tierstat/tierstat/metrics"
)

// processStart changes at a restart even if no counter is seen to fall.
const processStart = "process_start_time_seconds"

// countersOf asks for every series that only rises while a target runs.
func countersOf(ask func(name string) model.Matrix) model.Matrix {
	streams := ask(processStart)
	for _, m := range metrics.Catalog() {
		switch name := m.String(); m.Describe().Kind {
		case metrics.KindCounter:
			streams = append(streams, ask(name)...)
		case metrics.KindHistogram:
			classic := slices.Concat(ask(name+"_count"), ask(name+"_sum"))
			if len(classic) == 0 {
				classic = asClassic(ask(name))
			}
			streams = append(streams, classic...)
		}
	}
	return streams
}

// asClassic returns the _count and _sum series that native histograms replace.
func asClassic(native model.Matrix) (classic model.Matrix) {
	for _, stream := range native {
		count, sum := &model.SampleStream{Metric: stream.Metric.Clone()}, &model.SampleStream{Metric: stream.Metric.Clone()}
		count.Metric[model.MetricNameLabel] += "_count"
		sum.Metric[model.MetricNameLabel] += "_sum"
		for _, at := range stream.Histograms {
			count.Values = append(count.Values, model.SamplePair{Timestamp: at.Timestamp, Value: model.SampleValue(at.Histogram.Count)})
			sum.Values = append(sum.Values, model.SamplePair{Timestamp: at.Timestamp, Value: model.SampleValue(at.Histogram.Sum)})
		}
		classic = append(classic, count, sum)
	}
	return classic
}

// increases is how much each of one target's counters rose between two scrapes.
type increases struct {
	start, end model.Time
	restarts   int
	byName     map[string][]increase
}

type increase struct {
	labels model.Metric
	value  float64
}

// increasesOf takes a fall in any counter as a restart of them all: the others
// may have passed their old values by the next scrape. A series that the
// scrape at start lacks is new, and counts from zero.
func increasesOf(streams model.Matrix, start, end model.Time) increases {
	restarted := map[model.Time]bool{}
	for _, stream := range streams {
		stream.Values = slices.DeleteFunc(stream.Values, func(s model.SamplePair) bool {
			return s.Timestamp < start || math.IsNaN(float64(s.Value)) || math.IsInf(float64(s.Value), 0)
		})
		for i := 1; i < len(stream.Values); i++ {
			before, now := stream.Values[i-1], stream.Values[i]
			// The system's idea of a start time wanders by a second.
			if now.Value < before.Value && nameOf(stream) != processStart || now.Value > before.Value+1 && nameOf(stream) == processStart {
				restarted[now.Timestamp] = true
			}
		}
	}
	all := increases{start, end, len(restarted), map[string][]increase{}}
	for _, stream := range streams {
		var sum, before model.SampleValue
		for _, now := range stream.Values {
			if restarted[now.Timestamp] {
				before = 0
			}
			if now.Timestamp > start {
				sum += now.Value - before
			}
			before = now.Value
		}
		all.byName[nameOf(stream)] = append(all.byName[nameOf(stream)], increase{stream.Metric, float64(sum)})
	}
	return all
}

func nameOf(stream *model.SampleStream) string { return string(stream.Metric[model.MetricNameLabel]) }

func (all increases) totals() totals {
	t := totals{start: all.start.Time(), end: all.end.Time(), restarts: all.restarts}
	t.value = func(m metrics.Metric, labels ...string) float64 { return all.sum(m, "", labels...) }
	t.observed = func(m metrics.Metric, tier string) (count, seconds float64) {
		return all.sum(m, "_count", tier), all.sum(m, "_sum", tier)
	}
	t.tiers = all.labelValues(metrics.ChunkQueries)
	for _, text := range all.labelValues(metrics.CapacityMisses) {
		t.capacities = append(t.capacities, leadingNumber(text))
	}
	return t
}

func (all increases) sum(m metrics.Metric, suffix string, labels ...string) (sum float64) {
	names := m.Describe().LabelNames()[:len(labels)]
	for _, series := range all.byName[m.String()+suffix] {
		if slices.EqualFunc(names, labels, func(name, value string) bool { return string(series.labels[model.LabelName(name)]) == value }) {
			sum += series.value
		}
	}
	return sum
}

// labelValues returns the values of m's first label, by the number they start with.
func (all increases) labelValues(m metrics.Metric) []string {
	name := model.LabelName(m.Describe().LabelNames()[0])
	var values []string
	for _, series := range all.byName[m.String()] {
		values = append(values, string(series.labels[name]))
	}
	slices.SortFunc(values, func(a, b string) int {
		return cmp.Or(cmp.Compare(leadingNumber(a), leadingNumber(b)), cmp.Compare(a, b))
	})
	return slices.Compact(values)
}

func leadingNumber(label string) int64 {
	digits, _, _ := strings.Cut(label, ":")
	number, _ := strconv.ParseInt(digits, 10, 64)
	return number
}
