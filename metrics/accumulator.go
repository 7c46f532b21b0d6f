package metrics

import (
	"sync"

	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/internal/wide"
)

// Accumulator adds up one engine's takes, and serves the total as a [Source].
// The zero Accumulator is ready, and it is safe for concurrent use.
type Accumulator struct {
	mu    sync.Mutex
	total Snapshot
	// last is the snapshot added last. Comparing with its end, and not with the
	// total's, keeps gauges moving after a restart on a clock that is behind.
	last Snapshot
}

// Add adds the counters and histograms of s exactly. The gauges become those of s,
// unless it is older than the snapshot added just before it. A snapshot that would
// take the total to 32,768 series is left out, and counted as [Misuse] of kind "limit".
func (a *Accumulator) Add(s Snapshot) {
	if a == nil || len(s.set().IDs()) == 0 {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	earlier, later := a.total, s
	if s.set().IsLate(a.last.set(), a.total.set()) {
		earlier, later = s, a.total
	}
	total := earlier.followedBy(later).set()
	if n := len(total.IDs()); n >= maxSeries && n > len(a.total.set().IDs()) {
		total = a.total.set().With(map[series.ID]series.Cell{{Metric: uint8(Misuse), Variant: "limit"}: {Total: wide.From(1)}})
	}
	a.total, a.last = Snapshot(total), s
}

// Stats returns the total so far.
func (a *Accumulator) Stats() Snapshot {
	if a == nil {
		return Snapshot{}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.total
}
