// Package hist is the histogram of durations behind every latency series.
//
// Its buckets are cut at each bound in the catalog and at each power of 2^(1/8)
// seconds. One increment therefore serves classic buckets, Prometheus native
// histograms and OpenTelemetry exponential ones, all without rounding.
package hist

import (
	"math"
	"slices"
	"time"
)

const (
	// Scale is the exponential resolution: 2^Scale buckets per doubling.
	Scale = 3
	// size holds the buckets from zero to the longest Duration. As a power of
	// two, it lets a mask stand in for bounds checks.
	size = 512
	// cellBits cuts each doubling so finely that no cell holds two bounds.
	cellBits = 6
	cells    = 64 << cellBits
)

// These are set while the catalog is initialised, and never change after that.
var (
	fixedBounds []time.Duration
	// uppers are the buckets' inclusive bounds, and exponents the exponential
	// bucket that each lies in. Bucket 0 holds only zero.
	uppers    [size]time.Duration
	exponents [size]int
	// firstInCell is the bucket of each cell's shortest duration.
	firstInCell [cells]uint16
	// bands has, for each bucket, the number of fixed bounds below it.
	bands [size]uint8
)

// CutAt makes a bucket end at each of bounds. Only the catalog calls it.
func CutAt(bounds []time.Duration) {
	fixedBounds = slices.Compact(slices.Sorted(slices.Values(slices.Concat(fixedBounds, bounds))))
	uppers, exponents = cutBuckets()
	firstInCell = mapCells()
	for b, upper := range uppers {
		band, _ := slices.BinarySearch(fixedBounds, upper)
		bands[b] = uint8(band)
	}
}

func cutBuckets() (uppers [size]time.Duration, exponents [size]int) {
	last := 0
	cut := func(upper time.Duration, exponent int) {
		if upper > uppers[last] {
			last++
			uppers[last], exponents[last] = upper, exponent
		}
	}
	for exponent := -30 << Scale; uppers[last] < math.MaxInt64; exponent++ {
		upper := time.Duration(math.MaxInt64)
		if ns := math.Exp2(float64(exponent)/(1<<Scale)) * 1e9; ns < 0x1p63 {
			upper = time.Duration(ns)
		}
		for _, bound := range fixedBounds {
			if bound < upper {
				cut(bound, exponent)
			}
		}
		cut(upper, exponent)
	}
	return uppers, exponents
}

func mapCells() (first [cells]uint16) {
	cell := uint64(0)
	for bucket := 0; bucket == 0 || uppers[bucket-1] < math.MaxInt64; bucket++ {
		for ; cell <= cellOf(uppers[bucket]); cell++ {
			first[cell] = uint16(bucket)
		}
	}
	return first
}

// cellOf takes a logarithm from a float's leading bits. Adding 2 puts zero at
// exponent 1024, whose low bits are zero.
func cellOf(d time.Duration) uint64 {
	return math.Float64bits(float64(d)+2) >> (52 - cellBits) % cells
}

// Bucket is the index of a fine bucket.
type Bucket uint

// BucketOf returns the bucket of d, or any if d is negative. It has no branch,
// because lookup times are too varied to predict.
func BucketOf(d time.Duration) Bucket {
	b := Bucket(firstInCell[cellOf(d)])
	return b + Bucket(uint64(uppers[b%size]-d)>>63)
}

// Upper returns the longest duration in b.
func (b Bucket) Upper() time.Duration { return uppers[b] }

// Middle returns the duration that stands for b: within 5% of all others in it,
// or 10% below 100 ns, where whole nanoseconds are coarse.
func (b Bucket) Middle() time.Duration {
	if b == 0 {
		return 0
	}
	return uppers[b] - (uppers[b]-uppers[b-1])/2
}

// Exponent returns the i for which b lies in (2^((i-1)/8), 2^(i/8)] seconds.
// Bucket 0 has none.
func (b Bucket) Exponent() int { return exponents[b] }
