package metrics

import (
	"strconv"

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

// CapacityCurve returns an estimate for each size at which chunks were requested,
// smallest first.
func (s Snapshot) CapacityCurve() []CapacityPoint {
	s = s.withDenominators()
	var curve []CapacityPoint
	for id, cell := range s.of(CapacityRequests) {
		chunks, err := strconv.ParseInt(id.Variant, 10, 64)
		requested := cell.Total.Uint64()
		if err != nil || requested == 0 {
			continue
		}
		misses := min(s.count(CapacityMisses, id.Variant), requested)
		// Without the gauge, only enough misses show that the size has filled.
		filled := float64(misses) >= float64(chunks)
		if gauge, found := s.find(CapacityFilled, id.Variant); found {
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
