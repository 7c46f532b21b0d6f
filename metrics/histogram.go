package metrics

import (
	"iter"
	"math"
	"time"

	"github.com/tierstat/tierstat/internal/hist"
)

// ExponentialScale is the resolution of [Histogram.Exponential]: a native
// histogram's schema, and an OpenTelemetry exponential histogram's scale.
// It is 3: eight buckets to each doubling.
const ExponentialScale = hist.Scale

// Histogram is an immutable distribution of durations, in buckets at most 9.1%
// wide. The zero Histogram is empty.
type Histogram struct{ fine *hist.Frozen }

// Count returns the number of observations.
func (h Histogram) Count() uint64 { return h.fine.Count() }

// Sum returns their total in seconds; it may be too long for a Duration.
func (h Histogram) Sum() float64 { return h.fine.Sum().Seconds() }

// Mean returns their average, or zero if there are none.
func (h Histogram) Mean() time.Duration {
	mean := math.Round(h.fine.Sum().Float() / float64(max(1, h.Count())))
	if mean >= math.MaxInt64 {
		return math.MaxInt64
	}
	return time.Duration(mean)
}

// Quantile returns the duration that a share q of the observations do not
// exceed, to within 5% (10% below 100 ns). It clamps q to 0…1, and is zero for
// an empty histogram.
func (h Histogram) Quantile(q float64) (d time.Duration) {
	rank, seen := q*float64(h.Count()), uint64(0)
	for bucket, n := range h.fine.Buckets() {
		d = bucket.Middle()
		if seen += n; float64(seen) >= rank {
			break
		}
	}
	return d
}

// AppendCounts appends len(bounds)+1 counts to dst: the observations up to and
// including each of the ascending bounds and above the one before, then those
// above the last. They are exact for the bounds in the catalog.
func (h Histogram) AppendCounts(dst []uint64, bounds []time.Duration) []uint64 {
	dst = append(dst, make([]uint64, len(bounds)+1)...)
	counts, from := dst[len(dst)-len(bounds)-1:], hist.Bucket(0)
	counts[len(bounds)] = h.Count()
	for i, bound := range bounds {
		to := hist.BucketOf(max(0, bound)) + 1
		counts[i] = h.fine.CountIn(from, to)
		counts[len(bounds)] -= counts[i]
		from = max(from, to)
	}
	return dst
}

// Zeros returns the number of observations that took no time at all.
func (h Histogram) Zeros() uint64 { return h.fine.CountIn(0, 1) }

// Exponential yields i and the number of observations in (2^((i-1)/8), 2^(i/8)]
// seconds, for each i that has any, in order. It leaves out the Zeros.
func (h Histogram) Exponential() iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		index, count := 0, uint64(0)
		for bucket, n := range h.fine.Buckets() {
			if bucket == 0 {
				continue
			}
			if count > 0 && bucket.Exponent() != index {
				if !yield(index, count) {
					return
				}
				count = 0
			}
			index, count = bucket.Exponent(), count+n
		}
		if count > 0 {
			yield(index, count)
		}
	}
}

// Exemplar is an observation from a traced request.
type Exemplar struct {
	Value   time.Duration
	Time    time.Time
	TraceID [16]byte
	SpanID  [8]byte
}

// Exemplars yields recent traced observations, shortest first. Each bucket on
// /metrics that had one is represented, except the first: those are not slow.
func (h Histogram) Exemplars() iter.Seq[Exemplar] {
	return func(yield func(Exemplar) bool) {
		for _, e := range h.fine.Exemplars() {
			if !yield(Exemplar{e.Value, time.Unix(0, e.UnixNano), e.TraceID, e.SpanID}) {
				return
			}
		}
	}
}
