package metrics

import (
	"sync"
	"time"

	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/internal/wide"
)

// Accumulator adds up one engine's takes, and serves the total as a [Source].
// The zero Accumulator is ready, and it is safe for concurrent use.
type Accumulator struct {
	mu    sync.Mutex
	total Snapshot
	// last is the end of the snapshot added last. Comparing with it, and not with
	// the total's, keeps gauges moving after a restart on a clock that is behind.
	last time.Time
}

// Add adds s: counters and histograms add exactly, and its gauges win unless it
// is older than the one added just before it. A snapshot that would take the total to 16,384 series is
// left out, and counted as [Misuse] of kind "limit".
func (a *Accumulator) Add(s Snapshot) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	total := a.total.plus(s, a.last)
	if !s.End().IsZero() {
		a.last = s.End()
	}
	if n := len(total.set().IDs()); n >= maxSeries && n > len(a.total.set().IDs()) {
		refusal := series.NewSet([]series.ID{{Metric: uint8(Misuse), Variant: "limit"}}, []series.Cell{{Total: wide.From(1)}}, 0, 0)
		total = a.total.Plus(Snapshot(refusal))
	}
	a.total = total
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
