package otelbridge

import (
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/tierstat/tierstat/metrics"
)

// points are series over one window, on their way to becoming data points.
type points struct {
	series     []metrics.Series
	attributes []attribute.Set // of each series
	start, end time.Time
}

// cutMetric removes the series of the first metric, and returns them.
func (p *points) cutMetric() points {
	n := 1
	for n < len(p.series) && p.series[n].Metric == p.series[0].Metric {
		n++
	}
	first := points{p.series[:n], p.attributes[:n], p.start, p.end}
	p.series, p.attributes = p.series[n:], p.attributes[n:]
	return first
}

func (p points) numbers() []metricdata.DataPoint[float64] {
	out := make([]metricdata.DataPoint[float64], len(p.series))
	for i := range out {
		point := &out[i]
		point.Attributes, point.StartTime, point.Time, point.Value = p.attributes[i], p.start, p.end, p.series[i].Value
	}
	return out
}

func (p points) explicit(bounds []time.Duration) []metricdata.HistogramDataPoint[float64] {
	boundSeconds := make([]float64, len(bounds))
	for i, bound := range bounds {
		boundSeconds[i] = seconds(bound)
	}
	out := make([]metricdata.HistogramDataPoint[float64], len(p.series))
	counts := make([]uint64, 0, len(out)*(len(bounds)+1))
	for i, s := range p.series {
		counts = s.Histogram.AppendCounts(counts[len(counts):], bounds)
		out[i] = metricdata.HistogramDataPoint[float64]{
			Attributes: p.attributes[i], StartTime: p.start, Time: p.end,
			Count: s.Histogram.Count(), Sum: s.Histogram.Sum(), Exemplars: exemplars(s.Histogram),
			Bounds: boundSeconds, BucketCounts: slices.Clip(counts),
		}
	}
	return out
}

func (p points) exponential() []metricdata.ExponentialHistogramDataPoint[float64] {
	out := make([]metricdata.ExponentialHistogramDataPoint[float64], len(p.series))
	for i, s := range p.series {
		out[i] = metricdata.ExponentialHistogramDataPoint[float64]{
			Attributes: p.attributes[i], StartTime: p.start, Time: p.end,
			Count: s.Histogram.Count(), Sum: s.Histogram.Sum(), Exemplars: exemplars(s.Histogram),
			Scale: metrics.ExponentialScale, ZeroCount: s.Histogram.Zeros(), PositiveBucket: positiveBuckets(s.Histogram),
		}
	}
	return out
}

func positiveBuckets(h metrics.Histogram) metricdata.ExponentialBucket {
	var room [512]uint64 // every Duration fits, so the counts are allocated once
	first, counts := 0, room[:0]
	for index, count := range h.Exponential() {
		if len(counts) == 0 {
			first = index
		}
		counts = append(counts[:index-first], count)
	}
	if len(counts) == 0 {
		return metricdata.ExponentialBucket{}
	}
	// OpenTelemetry numbers a bucket by its lower bound, and Exponential by its upper.
	out := make([]uint64, len(counts))
	copy(out, counts)
	return metricdata.ExponentialBucket{Offset: int32(first - 1), Counts: out}
}

func exemplars(h metrics.Histogram) (out []metricdata.Exemplar[float64]) {
	for e := range h.Exemplars() {
		out = append(out, metricdata.Exemplar[float64]{Time: e.Time, Value: seconds(e.Value), TraceID: e.TraceID[:], SpanID: e.SpanID[:]})
	}
	return out
}

// seconds rounds once, where Duration.Seconds rounds twice.
func seconds(d time.Duration) float64 { return float64(d) / 1e9 }
