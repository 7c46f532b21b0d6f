package jobs

import "time"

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
