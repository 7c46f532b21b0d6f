package metrics

import (
	"strconv"

	"github.com/tierstat/tierstat/internal/capacity"
	"github.com/tierstat/tierstat/internal/series"
)

// Requested returns the number of chunks that requests wanted. It is zero
// unless the host calls Touch.
func (s Snapshot) Requested() uint64 { return s.count(RequestedChunks) }

// CapacityPoint is what an LRU cache of one size would have achieved.
type CapacityPoint struct {
	Chunks int64
	// HitRate is the estimated share of requested chunks found, from 0 to 1.
	HitRate float64
	// LowerBound is true if a cache of this size has not filled yet. It would do
	// better in a longer run.
	LowerBound bool
}

// curveSeries names the series of one curve.
type curveSeries struct{ requests, misses, filled, sampling, size, ideal Metric }

var (
	ownCurve    = curveSeries{CapacityRequests, CapacityMisses, CapacityFilled, CapacitySampling, CacheSize, IdealChunks}
	sharedCurve = curveSeries{SharedRequests, SharedMisses, SharedFilled, SharedSampling, SharedCacheSize, SharedIdealChunks}
)

func (s Snapshot) shownCurve() curveSeries {
	if s.has(SharedRequests) {
		return sharedCurve
	}
	return ownCurve
}

// CapacityCurve returns an estimate for each size at which chunks were requested,
// smallest first. It leaves out the sizes for which the window has too few sampled
// chunks to be within 5 points. For a fleet, it is the curve of one shared cache.
func (s Snapshot) CapacityCurve() []CapacityPoint { return s.withDenominators().curve(s.shownCurve()) }

// CacheChunks returns today's place on the capacity curve: the capacity of the largest
// tier, or for a fleet the sum of its members'.
func (s Snapshot) CacheChunks() (chunks int64, known bool) {
	size := s.shownCurve().size
	return s.whole(size), s.has(size)
}

// worstError is the most by which a point of a curve may be off.
const worstError = 0.05

func (s Snapshot) curve(of curveSeries) []CapacityPoint {
	var curve []CapacityPoint
	var noise capacity.Noise
	for id, cell := range s.of(of.requests) {
		chunks, err := strconv.ParseInt(id.Variant, 10, 64)
		requested := cell.Total.Uint64()
		if err != nil || requested == 0 {
			continue
		}
		misses := min(s.count(of.misses, id.Variant), requested)
		if noise.Next(float64(requested), float64(misses), s.Value(of.sampling, id.Variant)) > worstError {
			break
		}
		// Without the gauge, only enough misses show that the size has filled.
		filled := float64(misses) >= float64(chunks)
		if gauge, found := s.find(of.filled, id.Variant); found {
			filled = gauge.Gauge > 0
		}
		curve = append(curve, CapacityPoint{chunks, share(requested-misses, requested), !filled})
	}
	return curve
}

// withDenominators gives each size its own count of requests. Stored snapshots
// may have only the one count for all sizes.
func (s Snapshot) withDenominators() Snapshot {
	if s.has(CapacityRequests) || !s.has(CapacityMisses) {
		return s
	}
	requests := map[series.ID]series.Cell{}
	for id := range s.of(CapacityMisses) {
		requests[series.ID{Metric: uint8(CapacityRequests), Variant: id.Variant}] = s.sum(RequestedChunks)
	}
	return Snapshot(s.set().With(requests))
}
