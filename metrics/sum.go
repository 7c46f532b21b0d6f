package metrics

import (
	"slices"

	"github.com/tierstat/tierstat/internal/series"
)

// Sum puts the snapshots of several engines side by side. Counters, histograms and
// sizes add up. Ages, shares and doubts take the worst, and a size of the curve has
// filled only if it has on every engine. For one engine's windows, use [Snapshot.Plus].
func Sum(engines ...Snapshot) Snapshot {
	sets := make([]series.Set, len(engines))
	for i, s := range engines {
		sets[i] = s.withDenominators().set()
	}
	return Snapshot(series.SideBySide(sets, func(id series.ID, a, b float64) float64 {
		switch m := Metric(id.Metric); {
		case m == CapacityFilled, m == SharedFilled:
			return min(a, b)
		case m == CacheSize, m == SharedCacheSize: // These are places on a curve whose sizes are one cache's.
		case slices.Contains([]string{perChunk, byteUnit, perJob, perEngine}, m.row().Unit):
			return a + b
		}
		return max(a, b)
	}))
}
