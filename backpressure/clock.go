package backpressure

import "time"

// clock is the time as an [EMA] was last told it. Zero means the real clock.
type clock struct{ told time.Time }

func (c clock) now() time.Time {
	if c.told.IsZero() {
		return time.Now()
	}
	return c.told
}
