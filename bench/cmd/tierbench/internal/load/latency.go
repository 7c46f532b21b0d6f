package load

import (
	"math"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Stats describes an operation over some time. Latencies are in milliseconds,
// and zero if there was no request.
type Stats struct {
	// Requests includes the Failures, and so do the latencies.
	Requests int64 `json:"requests"`
	Failures int64 `json:"failures"`
	// Rate is successful requests a second.
	Rate float64 `json:"rate"`

	Min   float64 `json:"min"`
	Mean  float64 `json:"mean"`
	P50   float64 `json:"p50"`
	P75   float64 `json:"p75"`
	P90   float64 `json:"p90"`
	P95   float64 `json:"p95"`
	P99   float64 `json:"p99"`
	P999  float64 `json:"p99_9"`
	P9999 float64 `json:"p99_99"`
	Max   float64 `json:"max"`
}

// Milliseconds converts d to the unit of all published latencies.
func Milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// longest is the top of a histogram's range.
const longest = 24 * time.Hour

// latencies is a distribution to three significant digits, in fixed memory.
type latencies struct {
	histogram *hdrhistogram.Histogram
	failures  int64
	sum       float64
	min, max  time.Duration
}

func newLatencies() *latencies {
	return &latencies{histogram: hdrhistogram.New(1, int64(longest), 3), min: longest}
}

func (l *latencies) add(d time.Duration, failed bool) {
	d = min(max(d, 0), longest)
	_ = l.histogram.RecordValue(int64(d)) // fails only out of range
	l.sum, l.min, l.max = l.sum+float64(d), min(l.min, d), max(l.max, d)
	if failed {
		l.failures++
	}
}

func (l *latencies) merge(other *latencies) {
	l.histogram.Merge(other.histogram)
	l.failures, l.sum = l.failures+other.failures, l.sum+other.sum
	l.min, l.max = min(l.min, other.min), max(l.max, other.max)
}

func (l *latencies) reset() {
	l.histogram.Reset()
	*l = latencies{histogram: l.histogram, min: longest}
}

func (l *latencies) count() int64 { return l.histogram.TotalCount() }

func (l *latencies) stats(over time.Duration) Stats {
	n := l.count()
	if n == 0 {
		return Stats{}
	}
	s := Stats{
		Requests: n, Failures: l.failures,
		Min: Milliseconds(l.min), Mean: Milliseconds(time.Duration(l.sum / float64(n))), Max: Milliseconds(l.max),
	}
	if over > 0 {
		s.Rate = math.Round(float64(n-l.failures)/over.Seconds()*1000) / 1000
	}
	values := l.histogram.ValueAtPercentilesSlice([]float64{50, 75, 90, 95, 99, 99.9, 99.99})
	for i, field := range []*float64{&s.P50, &s.P75, &s.P90, &s.P95, &s.P99, &s.P999, &s.P9999} {
		// The histogram answers with the top of a bucket.
		*field = Milliseconds(min(time.Duration(values[i]), l.max))
	}
	return s
}
