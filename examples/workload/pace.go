package workload

import (
	"context"
	"time"
)

// Pace plays requests at a multiple of their own pace.
type Pace struct {
	// Start is when a request with an At of zero is due.
	Start time.Time
	// Speed is the multiple: 2 halves every gap, and 0 never waits.
	Speed float64
}

// Wait blocks until the request is due, and returns that time, which is in the
// past for a caller that has fallen behind. It fails only when ctx ends.
func (p Pace) Wait(ctx context.Context, r Request) (due time.Time, err error) {
	if p.Speed <= 0 {
		return time.Now(), ctx.Err()
	}
	const longest = 1 << 62 // keeps a tiny Speed from overflowing a Duration
	due = p.Start.Add(time.Duration(min(float64(r.At)/p.Speed, longest)))
	if early := time.Until(due); early > 0 {
		select {
		case <-time.After(early):
		case <-ctx.Done():
		}
	}
	return due, ctx.Err()
}
