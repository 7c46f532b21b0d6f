package metrics

import "strconv"

// Requested returns the number of chunks that requests wanted. It is zero
// unless the host calls Touch.
func (s Snapshot) Requested() uint64 { return s.count(RequestedChunks) }

// Hits returns the hits of all tiers together.
func (s Snapshot) Hits() uint64 { return s.count(ChunkHits) }

// HitRate returns the true hit rate, from 0 to 1: the hits of all tiers over
// the chunks requested. It is zero if none was.
func (s Snapshot) HitRate() float64 { return share(s.Hits(), s.Requested()) }

// CapacityPoint is what an LRU cache of one size would have achieved.
type CapacityPoint struct {
	Chunks int64
	// HitRate is the estimated share of requested chunks found, from 0 to 1.
	HitRate float64
}

// CapacityCurve returns the estimates for ¼ to 64 times the primary tier,
// smallest first. It is empty if no chunk was requested.
func (s Snapshot) CapacityCurve() []CapacityPoint {
	requested := s.Requested()
	if requested == 0 {
		return nil
	}
	var curve []CapacityPoint
	for id, misses := range s.of(CapacityMisses) {
		if chunks, err := strconv.ParseInt(id.Variant, 10, 64); err == nil {
			curve = append(curve, CapacityPoint{chunks, share(requested-min(misses.Total.Uint64(), requested), requested)})
		}
	}
	return curve
}

// WastedShare is [TierStats.WastedShare] over all tiers.
func (s Snapshot) WastedShare() float64 {
	outcomes := map[string]uint64{}
	for id, cell := range s.of(PromotedChunks) {
		outcomes[id.Variant] += cell.Total.Uint64()
	}
	return wastedShare(outcomes["used"], outcomes["wasted"])
}

func wastedShare(used, wasted uint64) float64 { return share(wasted, used+wasted) }

// share is capped at 1, because a window can hold a request's hits and not its Touch.
func share(part, whole uint64) float64 {
	if whole == 0 {
		return 0
	}
	return min(1, float64(part)/float64(whole))
}
