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
}
