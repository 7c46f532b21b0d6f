package backpressure

import "time"

// clock is the time as an [EMA] was last told it. A tracker always tells it. For a
// caller that does not, the clock is zero and stands for the real one.
type clock struct{ told time.Time }

func (c clock) now() time.Time {
	if c.told.IsZero() {
		return time.Now()
	}
	return c.told
}
