package jobs

import (
	"context"
	"errors"
	"time"
)

// Result is how a transfer between tiers ended. The zero Result is a success
// of unknown transfer time.
type Result struct {
	// Err is nil for a success.
	Err error
	// Landed is the number of chunks that a failed promotion still delivered.
	Landed int
	// TransferTime is the time spent moving data, without queueing. It is zero
	// if unknown.
	TransferTime time.Duration

	moved    int64
	measured bool // moved was given
	// abandoned is set if the job's context ended and Err alone does not show it.
	abandoned bool
}

func endedBy(ctx context.Context) Result {
	cause := context.Cause(ctx)
	return Result{Err: cause, abandoned: !isCanceled(cause)}
}

// Cancelled reports whether the host gave the job up: its error is
// [context.Canceled], or a [Poller] ended it because its context did, with
// whatever cause.
func (r Result) Cancelled() bool {
	return r.Err != nil && (r.abandoned || isCanceled(r.Err))
}

func isCanceled(err error) bool {
	defer func() { _ = recover() }() // Unwrap panics on a nil pointer in an error.
	return errors.Is(err, context.Canceled)
}

// WithBytes returns r with the number of bytes that really moved, zero included,
// on success or failure. Use it when a tier compresses, or skips chunks that it
// already has. Without it, a job moves Config.ChunkBytes for each chunk that it
// delivers.
func (r Result) WithBytes(moved int64) Result {
	r.moved, r.measured = moved, true
	return r
}

// Bytes returns the figure given to [Result.WithBytes], or false if none was.
func (r Result) Bytes() (moved int64, known bool) { return r.moved, r.measured }
