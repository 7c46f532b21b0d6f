package backpressure

import (
	"time"

	"github.com/tierstat/tierstat/jobs"
)

// Backlog describes the stores that a tier has begun and not finished.
type Backlog struct {
	// Stores is the number in flight.
	Stores int
	// Bytes is their total size.
	Bytes int64
	// Stalled is the wait of the oldest store begun since the tier last
	// finished one, or zero if there is none. A store that the host forgot
	// stops counting as soon as any other store finishes. One that the host
	// cancels within 100 ms is as if never begun.
	Stalled time.Duration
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
