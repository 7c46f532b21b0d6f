package metrics

import (
	"slices"

	"github.com/tierstat/tierstat/internal/series"
)

// Sum puts the snapshots of several engines side by side. Counters, histograms and
// sizes add up, and a tier's capacity is known only if it is for every engine that
// fills it. Ages, shares and doubts take the worst, and a size of the curve has filled
// only if it has on every engine. For one engine's windows, use [Snapshot.Plus].
func Sum(engines ...Snapshot) Snapshot {
	sets := make([]series.Set, len(engines))
	var partial []series.ID
	for i, s := range engines {
		sets[i], partial = s.withDenominators().set(), s.unknownCapacities(partial)
	}
	sum := series.SideBySide(sets, sumOfGauges)
	if len(partial) > 0 {
		sum = sum.Map(func(id series.ID) (series.ID, bool) { return id, !slices.Contains(partial, id) })
	}
	return Snapshot(sum)
}

func sumOfGauges(id series.ID, a, b float64) float64 {
	switch m := Metric(id.Metric); {
	case m == CapacityFilled, m == SharedFilled:
		return min(a, b)
	case m == CacheSize, m == SharedCacheSize: // These are places on a curve whose sizes are one cache's.
	case slices.Contains([]string{perChunk, byteUnit, perJob, perEngine}, m.row().Unit):
		return a + b
	}
	return max(a, b)
}

// unknownCapacities adds to ids the capacities that s lacks although their tier holds something.
func (s Snapshot) unknownCapacities(ids []series.ID) []series.ID {
	for _, twins := range [][2]Metric{{TierChunks, TierCapacityChunks}, {TierBytes, TierCapacityBytes}} {
		for held, cell := range s.of(twins[0]) {
			if id := (series.ID{Metric: uint8(twins[1]), Tier: held.Tier}); cell.Gauge > 0 && !s.has(twins[1], id.Tier) && !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}
