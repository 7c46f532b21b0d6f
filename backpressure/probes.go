package backpressure

import "time"

// probes paces the trial stores of a tier in trouble. Its stuck stores may never
// return, so only a new one can show that it is back.
type probes struct {
	sentAt time.Time
	pause  time.Duration // zero before the first
}

// due is true as soon as the queue is empty, and otherwise after the pause.
func (p *probes) due(b *Backlog) bool {
	return b.Queue.Stores == 0 || b.time().Sub(p.sentAt).Abs() >= p.pause
}

// send doubles the pause, since each probe may stay pinned. It returns true.
func (p *probes) send(c *Config, b *Backlog) bool {
	p.sentAt, p.pause = b.time(), max(c.patience(b), min(2*p.pause, c.MaxProbeInterval))
	return true
}

// time is Now. Without that, Stalled serves as a clock that restarts at each finish.
func (b *Backlog) time() time.Time {
	if b.Now.IsZero() {
		return b.Now.Add(b.Stalled)
	}
	return b.Now
}
