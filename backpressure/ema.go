package backpressure

import (
	"sync"
	"sync/atomic"
	"time"
)

const mib = 1 << 20

// These are shares of the primary tier that one tier's stores may pin.
const (
	harmlessShare = 0.05 // up to here, a long wait does no harm
	crowdedShare  = 0.5  // past this, only probes are admitted
	fullShare     = 0.75 // not even a probe may take it past this
)

// EMA is a [Detector] for one tier. It drops stores while the tier is stalled or
// failing, and while they would pin too much of the primary tier. It also keeps
// vLLM's moving average of their latency. It never drops a store on an idle tier
// whose last store succeeded.
//
// It is safe for concurrent use. A nil or zero EMA admits every store.
type EMA struct {
	config Config
	// calm is set by an ordinary admission, and cleared by a drop, a probe or a failure.
	// While it is set, a store that can do no harm is admitted without the lock.
	calm atomic.Bool

	mu        sync.Mutex
	clock     clock
	average   average
	owed      float64       // drops due and not yet made, within ±0.5
	failures  int           // in a row, counted up to Config.Failures
	waryUntil time.Time     // Config.Ramp after overload was last total
	lateUntil time.Time     // one patience after a store last finished past its own
	graceEnd  time.Time     // when a host that had idled should have caught up
	stall     float64       // a stalled tier's wait, in seconds per MiB
	alone     time.Duration // the part of Backlog.Stalled in which only one store waited
	probes    probes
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
//
// A Backlog without Now is taken to hold only Stores, Bytes and Stalled. That does
// not show what harm the stores do, so the average decides, as it does in vLLM.
func (e *EMA) Admit(b Backlog) bool {
	if e.off() || e.calm.Load() && e.harmless(&b) {
		return true
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.clock.told = b.Now; b.Now.IsZero() && b.Stalled > 0 {
		if b.Stores == 1 {
			e.alone = b.Stalled
		}
		b.Queue = Queue{Stores: b.Stores, Silence: b.Stalled - e.alone}
	}
	admitted, ordinary := e.decide(&b)
	e.setCalm(ordinary)
	return admitted
}

func (e *EMA) harmless(b *Backlog) bool {
	pinned, offered, primary := b.usage()
	return b.Stores == 0 ||
		b.Queue.Silence < e.config.MinStall && e.config.Policy == DropShare && !b.Now.IsZero() && pinned+offered <= harmlessShare*primary
}

// decide applies the rules. An ordinary admission is one to a tier in no trouble.
func (e *EMA) decide(b *Backlog) (admitted, ordinary bool) {
	c := &e.config
	pinned, offered, primary := b.usage()
	waitCounts := !e.hostIsCatchingUp(b)
	stalled := waitCounts && b.Queue.Stores > 1 && b.Queue.Silence >= c.MinStall && b.Queue.Silence >= c.patience(b)
	if stalled {
		e.stall = float64(b.Queue.Silence) * 1e-9 / b.storeMiB()
	}
	switch {
	case b.Stores > 0 && pinned+offered > fullShare*primary:
		return false, false
	case e.failures == c.Failures:
		return e.probes.due(b) && !e.drop(e.average.dropShare(c, e.clock)) && e.probes.send(c, b), false
	case stalled, pinned > crowdedShare*primary:
		return e.probes.due(b) && e.probes.send(c, b), false
	}
	share := 0.0
	switch harmless := harmlessShare * primary; {
	case !waitCounts || pinned <= harmless:
	case b.Stragglers >= c.Parallelism && b.Now.Before(e.lateUntil) && pinned/float64(b.Stores)*float64(b.Stragglers) > harmless:
		share = 1
	case b.Queue.Stores >= c.Parallelism:
		share = e.overload(b)
	}
	if (c.Policy == DropAll || b.Now.IsZero()) && (b.Stores > 0 || e.failures > 0) {
		share = max(share, e.average.dropShare(c, e.clock))
	}
	if share > 0 && e.drop(share) {
		return false, false
	}
	e.probes.pause = 0
	return true, e.failures == 0
}

// hostIsCatchingUp is true for a moment after the host has idled, since it may offer
// new stores before it collects the finished ones. A hung tier looks the same, so
// the grace is not given again until the stores from before it have left the queue.
func (e *EMA) hostIsCatchingUp(b *Backlog) bool {
	if grace := e.config.MinStall / 2; b.Queue.Lull > e.config.MinStall && e.calm.Load() && e.graceEnd.Sub(b.Now) <= grace-b.Queue.Wait {
		e.graceEnd = b.Now.Add(grace)
	}
	return b.Now.Before(e.graceEnd)
}

// setCalm writes only a change, because an atomic store is slow.
func (e *EMA) setCalm(calm bool) {
	if e.calm.Load() != calm {
		e.calm.Store(calm)
	}
}

// overload is the share of stores to drop for the queue's wait. It grows from none
// at the tier's patience to all at twice that, so a passing slowdown costs little.
func (e *EMA) overload(b *Backlog) float64 {
	q, patience := &b.Queue, float64(e.config.patience(b))
	share := max(0, float64(q.Wait)/patience-1)
	// The wait shows a queue only once it has built up. So a tier that was just
	// overloaded is judged by how long a new store would wait at its present pace.
	refills := b.Now.Before(e.waryUntil) && q.Finished > 0 && float64(q.Wait)*float64(q.Stores) > patience*float64(q.Finished)
	if share >= 1 || refills {
		e.waryUntil = b.Now.Add(e.config.Ramp)
		return 1
	}
	return share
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
// that was [Withdrawn] is ignored.
func (e *EMA) Observe(bytes int64, took time.Duration, err error) {
	if e.off() || Withdrawn(took, err) {
		return
	}
	c := &e.config
	e.mu.Lock()
	defer e.mu.Unlock()
	e.stall, e.alone = 0, 0
	if patience := c.patience(&Backlog{Bytes: bytes}); took > patience {
		e.lateUntil = e.clock.now().Add(patience)
	}
	if err != nil {
		e.setCalm(false)
		if e.failures = min(e.failures, c.Failures-1) + 1; e.failures == c.Failures {
			e.average.raise(c, e.clock, c.FailureFactor*c.High)
		}
		return
	}
	e.failures = 0
	if bytes > 0 && took >= 0 {
		e.average.add(c, e.clock, took.Seconds()/(float64(bytes)/mib))
	}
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
// follow. A tracker calls it on any detector that has it; a host need not.
func (e *EMA) SetTime(now time.Time) {
	if e.off() {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.clock.told = now
}
