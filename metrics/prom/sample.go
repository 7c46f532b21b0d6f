package prom

import (
	"encoding/hex"
	"math"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tierstat/tierstat/metrics"
)

// sample is one series at one scrape. It writes itself because client_golang's
// constant histograms are classic or native, never both.
type sample struct {
	*identity
	value     float64
	histogram metrics.Histogram
	created   *timestamppb.Timestamp
}

func (s *sample) Desc() *prometheus.Desc { return s.desc }

func (s *sample) Write(out *dto.Metric) error {
	out.Label = s.labels
	switch s.kind {
	case metrics.KindCounter:
		out.Counter = &dto.Counter{Value: &s.value, CreatedTimestamp: s.created}
	case metrics.KindGauge:
		out.Gauge = &dto.Gauge{Value: &s.value}
	case metrics.KindHistogram:
		out.Histogram = &dto.Histogram{SampleSum: proto.Float64(s.histogram.Sum()), CreatedTimestamp: s.created}
		s.writeClassic(out.Histogram)
		if s.native {
			s.writeNative(out.Histogram)
		}
		s.writeExemplars(out.Histogram)
	}
	return nil
}

func (s *sample) writeClassic(out *dto.Histogram) {
	counts := s.histogram.AppendCounts(nil, s.bounds)
	buckets := make([]dto.Bucket, len(s.bounds))
	out.Bucket = make([]*dto.Bucket, len(buckets))
	for i := range buckets {
		counts[i+1] += counts[i]
		buckets[i].CumulativeCount, buckets[i].UpperBound = &counts[i], &s.boundSeconds[i]
		out.Bucket[i] = &buckets[i]
	}
	out.SampleCount = &counts[len(buckets)]
}

func (s *sample) writeNative(out *dto.Histogram) {
	out.Schema, out.ZeroCount = proto.Int32(metrics.ExponentialScale), proto.Uint64(s.histogram.Zeros())
	// Prometheus tells an empty native histogram from a classic one by this alone.
	out.ZeroThreshold = proto.Float64(prometheus.DefNativeHistogramZeroThreshold)
	var span *dto.BucketSpan
	next, previous := 0, int64(0)
	for index, count := range s.histogram.Exponential() {
		if span == nil || index != next {
			span = &dto.BucketSpan{Offset: proto.Int32(int32(index - next)), Length: new(uint32)}
			out.PositiveSpan = append(out.PositiveSpan, span)
		}
		*span.Length++
		out.PositiveDelta = append(out.PositiveDelta, int64(count)-previous)
		next, previous = index+1, int64(count)
	}
}

// writeExemplars gives each bucket its slowest exemplar.
func (s *sample) writeExemplars(out *dto.Histogram) {
	for e := range s.histogram.Exemplars() {
		exemplar := &dto.Exemplar{
			Label: []*dto.LabelPair{
				{Name: proto.String("trace_id"), Value: proto.String(hex.EncodeToString(e.TraceID[:]))},
				{Name: proto.String("span_id"), Value: proto.String(hex.EncodeToString(e.SpanID[:]))},
			},
			Value:     proto.Float64(float64(e.Value) / 1e9),
			Timestamp: timestamppb.New(e.Time),
		}
		i, _ := slices.BinarySearch(s.bounds, e.Value)
		if i == len(out.Bucket) {
			out.Bucket = append(out.Bucket, &dto.Bucket{CumulativeCount: out.SampleCount, UpperBound: proto.Float64(math.Inf(1))})
		}
		out.Bucket[i].Exemplar = exemplar
		if s.native {
			out.Exemplars = append(out.Exemplars, exemplar)
		}
	}
}
