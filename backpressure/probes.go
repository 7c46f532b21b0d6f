package backpressure

import "time"

// shortPause is the pause between probes while the tier finishes other stores. It is
// under the five seconds after which stores count as lost, so that probes which hang
// until a time-out end often enough to keep the others in the backlog.
const shortPause = 3 * time.Second

// probes paces the stores that a tier in trouble still gets. Its stuck stores may
// never return, so only a new one can show that it is back.
type probes struct {
	sentAt  time.Time // when a store was last admitted
	waiting bool      // no store begun since then has ended

	succeededAt time.Time
	gaps        [2]time.Duration // how long the tier worked for each of its last two successes
}

// answered is true once the last probe has ended.
func (p *probes) answered(b *Backlog) bool { return !p.waiting || b.Stores == 0 }

// overdue is true once a pause has passed since the last probe.
func (p *probes) overdue(c *Config, b *Backlog, now time.Time) bool {
	pause := min(max(shortPause, b.silence()/4), c.MaxProbeInterval)
	// A very slow tier must get probes more slowly than it finishes them.
	pause = max(pause, c.MinStall, 4*min(p.gaps[0], p.gaps[1]))
	return now.Sub(p.sentAt).Abs() >= pause
}

func (p *probes) sent(now time.Time) { p.sentAt, p.waiting = now, true }

func (p *probes) ended(began time.Time) { p.waiting = p.waiting && began.Before(p.sentAt) }

func (p *probes) succeeded(now time.Time, took time.Duration) {
	p.gaps[0], p.gaps[1] = p.gaps[1], min(took, now.Sub(p.succeededAt))
	p.succeededAt = now
}
