package tiering

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tierstat/tierstat/internal/series"
)

// clock is the tracker's one source of time.
type clock struct {
	host  func() time.Time // nil is the real clock
	epoch time.Time
	last  atomic.Int64 // the host's latest reading, which stands in if it panics
}

func (c *clock) init(host func() time.Time) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("Config.Now panicked: %v", cause)
		}
	}()
	if c.host, c.epoch = host, time.Now(); host != nil {
		c.epoch = host()
	}
	return nil
}

// now returns the time since the tracker was made. The host's clock may step back,
// so this may be negative, and so may the difference of two readings.
func (t *MetricsTracker) now() time.Duration {
	if t.clock.host == nil {
		return time.Since(t.clock.epoch) // This reads only the monotonic clock, in half the time of time.Now.
	}
	return t.hostNow()
}

// maxElapsed keeps the difference of any two readings within a Duration.
const maxElapsed = 1<<62 - 1

func (t *MetricsTracker) hostNow() (elapsed time.Duration) {
	defer func() {
		if recover() != nil {
			t.misused(badDuration)
			elapsed = time.Duration(t.clock.last.Load())
		}
	}()
	elapsed = min(max(t.clock.host().Sub(t.clock.epoch), -maxElapsed), maxElapsed)
	t.clock.last.Store(int64(elapsed))
	return elapsed
}

// start returns when the tracker's first window begins. A simulated clock often
// begins at the zero time, which a snapshot cannot hold, so it counts from 1970.
func (c *clock) start() time.Time {
	if c.epoch.IsZero() || !series.Storable(c.epoch.Add(maxElapsed)) || !series.Storable(c.epoch) {
		return time.Unix(0, 0)
	}
	return c.epoch.Round(0)
}

// windowEnd follows the wall clock if it is real, as other programs compare it with theirs.
func (t *MetricsTracker) windowEnd() time.Time {
	if t.clock.host == nil {
		return time.Now().Round(0)
	}
	return t.clock.start().Add(t.now())
}

// Timer times one lookup after another, with one clock read each. It is for one
// goroutine. The zero Timer reads no clock, and its laps are zero.
type Timer struct {
	tracker *MetricsTracker
	last    time.Duration
}

// Timer starts a timer on the tracker's clock, or returns the zero Timer if the
// request is not [Request.Timed]. Start it just before a scan.
func (r Request) Timer() Timer {
	if !r.timed {
		return Timer{}
	}
	t := r.state.shard.tracker
	return Timer{t, t.now()}
}

// Lap returns the time since the timer started, or since the last lap. To leave
// other work out of the next lap, call it after that work and drop the result.
func (t *Timer) Lap() time.Duration {
	if t == nil || t.tracker == nil {
		return 0
	}
	began := t.last
	t.last = t.tracker.now()
	return max(0, t.last-began)
}
