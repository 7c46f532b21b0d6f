package backpressure

import (
	"time"

	"github.com/tierstat/tierstat/jobs"
)

// Backlog describes the stores that a tier has begun and not finished. Stores that
// were [Withdrawn] are as if never begun.
type Backlog struct {
	// Stores is the number in flight.
	Stores int
	// Bytes is their total size, which they pin in the primary tier.
	Bytes int64
	// LostStores and LostBytes are the part of these that the tier seems to have lost:
	// the stores that began before every one that it finished in the five seconds up
	// to its latest. They pin RAM, but dropping new stores would not free it.
	LostStores int
	LostBytes  int64
	// Stalled is the wait of the oldest store begun since the tier last
	// finished one, or zero if there is none. A store that the host forgot
	// stops counting as soon as any other store finishes.
	Stalled time.Duration
	// Queue describes the stores that are still waiting their turn.
	Queue Queue
	// Offered is the size in bytes of the store that is being asked about.
	Offered int64
	// PrimaryBytes is the primary tier's capacity, or zero if it is unknown.
	PrimaryBytes int64
	// Now is the time by the tracker's clock, without any steps back. Zero means the
	// real clock. A tracker leaves it zero only for a detector that has [EMA.SetTime].
	Now time.Time
}

// Queue describes the stores begun after the newest one that has finished. Older
// ones were overtaken, and say nothing about how long a new store would wait.
type Queue struct {
	// Stores is the number in the queue.
	Stores int
	// Wait is the age of the second oldest, or zero if there is none. The oldest
	// alone proves nothing, since the host may have forgotten to finish it.
	Wait time.Duration
	// Silence is the part of Wait since the tier last finished a store.
	Silence time.Duration
}

// unknownPrimaryStores is how many stores a primary tier of unknown size is taken to hold.
const unknownPrimaryStores = 2560

// usage is in bytes, or in stores if the primary tier's size is unknown.
type usage struct{ pinned, lost, offered, primary float64 }

func (b *Backlog) usage() usage {
	if b.PrimaryBytes <= 0 {
		return usage{float64(b.Stores), float64(b.LostStores), 1, unknownPrimaryStores}
	}
	return usage{float64(b.Bytes), float64(b.LostBytes), float64(b.Offered), float64(b.PrimaryBytes)}
}

// silence is how long the tier has had work and finished none.
func (b *Backlog) silence() time.Duration { return max(b.Stalled, b.Queue.Silence) }

// storeMiB is the mean size of the stores in flight, and never zero.
func (b *Backlog) storeMiB() float64 {
	return float64(max(b.Bytes, 1)) / (mib * float64(max(b.Stores, 1)))
}

// Detector decides whether one tier takes a store. The tracker calls it from
// the host's goroutines and holds no lock meanwhile, so its methods must be
// quick and safe for concurrent use.
type Detector interface {
	// Admit reports whether the tier should take one more store.
	Admit(Backlog) bool
	// Observe reports a finished store: its size, the time from submission to
	// completion, and its error.
	Observe(bytes int64, took time.Duration, err error)
	// Latency is the current estimate of store latency, in seconds per MiB.
	Latency() float64
}

// Withdrawn reports whether the host cancelled a store within 100 ms. Such a store
// says nothing about the tier, and counts as never begun. A later cancellation may
// be the host's time-out, and counts as a failure.
func Withdrawn(took time.Duration, err error) bool {
	return err != nil && took < 100*time.Millisecond && jobs.Result{Err: err}.Cancelled()
}
