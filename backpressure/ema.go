package backpressure

import (
	"sync"
	"sync/atomic"
	"time"
)

const mib = 1 << 20

// These are shares of the primary tier that one tier's stores may pin.
const (
	harmlessShare = 0.1  // a backlog below this does no harm, however long it waits
	crowdedShare  = 0.5  // past this, only probes are admitted
	fullShare     = 0.75 // not even a probe may take it past this
)

// burstTime is how long a backlog may stay past the harmless share before it is held there.
const burstTime = 5 * time.Second

// EMA is a [Detector] for one tier. It drops stores while they would pin too much of
// the primary tier, and while the tier keeps failing. It also keeps vLLM's moving
// average of their latency. It never drops a store on an idle tier whose last store
// succeeded.
//
// It is safe for concurrent use. A nil or zero EMA admits every store.
type EMA struct {
	config Config
	// calm is true while there is no burst, hold or failure. A store that can do no
	// harm is then admitted without the lock.
	calm atomic.Bool

	mu       sync.Mutex
	clock    clock
	average  average
	owed     float64 // drops due and not yet made, within ±0.5
	stall    float64 // a stalled tier's wait, in seconds per MiB
	failures failures
	probes   probes
	burstEnd time.Time // zero while the backlog is harmless
	holding  bool
	heldAt   time.Time // when a store last found the backlog held
}

// Local returns a detector for a local disk: High is 0.010 s/MiB, and Low 0.002.
func Local() *EMA { return &EMA{config: Config{High: 0.010}.withDefaults()} }

// Network returns a detector for remote storage: High is 0.050 s/MiB, and Low 0.010.
func Network() *EMA { return &EMA{config: Config{High: 0.050}.withDefaults()} }

// NewEMA returns a detector with the given figures. It refuses a bad config with
// an error that names the field.
func NewEMA(config Config) (*EMA, error) {
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	return &EMA{config: config}, nil
}

func (e *EMA) off() bool { return e == nil || e.config.High == 0 }

// Admit reports whether the tier should take one more store. Call it once per
// store. It allocates nothing.
func (e *EMA) Admit(b Backlog) bool {
	if e.off() || e.calm.Load() && e.harmless(&b) {
		return true
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.clock.told = b.Now
	now := e.clock.now()
	e.noteStall(&b)
	admitted := e.decide(&b, now)
	if admitted {
		e.probes.sent(now)
	}
	e.setCalm(e.failures.inARow == 0 && e.burstEnd.IsZero())
	return admitted
}

func (e *EMA) harmless(b *Backlog) bool {
	if b.Stores == 0 {
		return true
	}
	u := b.usage()
	return u.pinned+u.offered <= harmlessShare*u.primary && b.Queue.Silence < e.config.MinStall && e.config.Policy == DropShare
}

func (e *EMA) decide(b *Backlog, now time.Time) bool {
	c, u := &e.config, b.usage()
	backlog := (u.pinned - u.lost) / (harmlessShare * u.primary)
	held := e.hold(min(backlog, float64(b.Stores-b.LostStores)/float64(c.Parallelism)), b.silence(), now)
	// Lost stores that pin just under half leave a tier that is well its harmless backlog.
	crowded := u.lost > crowdedShare*u.primary || u.pinned > crowdedShare*u.primary && backlog >= 1
	switch {
	case b.Stores > 0 && u.pinned+u.offered > fullShare*u.primary:
		return false
	case e.failures.failing:
		// Time-outs can keep the average high for long after a hang is over.
		return e.probes.answered(b) && !e.drop(e.average.dropShare(c, e.clock)) || e.probes.overdue(c, b, now)
	case held, crowded:
		return e.probes.answered(b) || e.probes.overdue(c, b, now)
	case c.Policy == DropAll && (b.Stores > 0 || e.failures.inARow > 0):
		return !e.drop(e.average.dropShare(c, e.clock))
	}
	return true
}

// hold reports whether the backlog must not grow. Its size is 1 where it stops being
// harmless. A burst may pass that for a while, if the tier is finishing stores.
func (e *EMA) hold(size float64, silence time.Duration, now time.Time) bool {
	switch {
	case size < 0.5, size < 1 && !e.holding:
		e.burstEnd, e.holding = time.Time{}, false
	case e.burstEnd.IsZero():
		e.burstEnd = now.Add(burstTime)
	}
	if size < 1 {
		return false
	}
	// A backlog that is back so soon after a hold is a lasting overload, and not a burst.
	again := !e.heldAt.IsZero() && now.Sub(e.heldAt) < burstTime
	if e.holding = e.holding || again || silence >= e.config.MinStall || now.After(e.burstEnd); e.holding {
		e.heldAt = now
	}
	return e.holding
}

// noteStall keeps the wait for Latency, since a hung tier gives the average no samples.
func (e *EMA) noteStall(b *Backlog) {
	if c := &e.config; b.Queue.Silence >= c.MinStall {
		if perMiB := float64(b.Queue.Silence) * 1e-9 / b.storeMiB(); perMiB >= c.DropAllFactor*c.High {
			e.stall = perMiB
		}
	}
}

// setCalm writes only a change, because an atomic store is slow.
func (e *EMA) setCalm(calm bool) {
	if e.calm.Load() != calm {
		e.calm.Store(calm)
	}
}

// drop is true in share of its calls. Carrying the remainder makes the drops
// even, and their number exact.
func (e *EMA) drop(share float64) bool {
	if e.owed += share; e.owed < 0.5 {
		return false
	}
	e.owed--
	return true
}

// Observe reports a finished store. A success of no bytes, or of negative
// duration, shows that the tier works but is no sample of its latency. A store
// that was [Withdrawn] is neither a success nor a failure.
func (e *EMA) Observe(bytes int64, took time.Duration, err error) {
	if e.off() {
		return
	}
	c, withdrawn := &e.config, Withdrawn(took, err)
	e.mu.Lock()
	defer e.mu.Unlock()
	now := e.clock.now()
	began := now.Add(-max(0, took))
	e.probes.ended(began)
	switch {
	case withdrawn:
		return
	case err != nil:
		if e.calm.Swap(false) {
			e.probes.sentAt = now // Admissions without the lock were not noted.
		}
		if e.failures.failed(began, c.Failures); e.failures.inARow == c.Failures {
			e.average.raise(c, e.clock, c.FailureFactor*c.High)
		}
	default:
		e.failures.succeeded(began)
		e.probes.succeeded(now, took)
		if bytes > 0 && took >= 0 {
			e.average.add(c, e.clock, took.Seconds()/(float64(bytes)/mib))
		}
	}
	e.stall = 0
}

// Latency returns the average in seconds per MiB, which is zero during warm-up.
// While Admit finds the tier stalled, it returns the wait per MiB if that is
// more. Neither exceeds CapFactor times High.
func (e *EMA) Latency() float64 {
	if e.off() {
		return 0
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.average.decay(&e.config, e.clock)
	return max(e.average.value, min(e.stall, e.config.CapFactor*e.config.High))
}

// SetTime tells the detector the time for the calls to Observe and Latency that
// follow. Zero means the real clock. A tracker calls it on any detector that has it;
// a host need not.
func (e *EMA) SetTime(now time.Time) {
	if e.off() {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.clock.told = now
}
