package tiering

import (
	"math"
	"sync"
	"time"
)

// laneClock follows the host's clock, but stands still where that one steps back.
// Jobs in flight keep their order and their ages, and a detector's pauses end on time.
type laneClock struct {
	origin time.Time // what a detector is told at a steady time of zero

	mu              sync.Mutex
	reading, steady time.Duration
	steps           int
}

// now returns the tracker's clock without its steps back.
func (l *lane) now() time.Duration {
	if l.tracker.config.Now == nil {
		return time.Since(l.tracker.clock.epoch)
	}
	_, steady := l.clock.follow(l.tracker)
	return steady
}

// follow returns the host's clock, and the same without its steps back. It holds no lock
// while that clock runs, so two readings may arrive out of order. Only one that is less
// than a reading stored beforehand is a step back.
func (c *laneClock) follow(t *MetricsTracker) (reading, steady time.Duration) {
	c.mu.Lock()
	before, steps := c.reading, c.steps
	c.mu.Unlock()
	reading = t.now()
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case steps != c.steps: // This reading may be from before the step.
	case reading < before:
		c.reading = reading
		c.steps++
	case reading > c.reading:
		c.steady += min(reading-c.reading, math.MaxInt64-c.steady)
		c.reading = reading
	}
	return reading, c.steady
}

func (l *lane) timeAt(steady time.Duration) time.Time { return l.clock.origin.Add(steady) }
