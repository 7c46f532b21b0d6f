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
}

// Add adds s as [Snapshot.Plus] does: counters and histograms add, and the
// later gauge wins. A snapshot that would take the total to 16,384 series is
// left out, and counted as [Misuse] of kind "limit".
func (a *Accumulator) Add(s Snapshot) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	total := a.total.Plus(s)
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
