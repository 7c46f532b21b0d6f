package backpressure

import (
	"sync"
	"time"
)

const mib = 1 << 20

// EMA is a [Detector] for one tier. It drops stores while the moving average of
// their latency is high, while they fail, and while the tier is stalled. It never
// drops on an idle tier whose last store succeeded.
//
// It is safe for concurrent use. A nil or zero EMA admits every store.
type EMA struct {
	config Config

	mu       sync.Mutex
	average  average
	stall    stall
	headroom headroom
	owed     float64 // drops due and not yet made, within ±0.5

	failures int // in a row, counted up to Config.Failures
}

// Local returns a detector for a local disk: pressure begins above 0.010 s/MiB
// and ends below 0.002.
func Local() *EMA { return &EMA{config: Config{High: 0.010}.withDefaults()} }

// Network returns a detector for remote storage: pressure begins above
// 0.050 s/MiB and ends below 0.010.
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
// store. It allocates nothing, and reads no clock while the tier is healthy.
func (e *EMA) Admit(b Backlog) bool {
	if e.off() {
		return true
	}
	b.Stores = max(b.Stores, 0)
	e.mu.Lock()
	defer e.mu.Unlock()
	admit := e.decide(b)
	e.headroom.decided(admit)
	return admit
}

func (e *EMA) decide(b Backlog) bool {
	c := &e.config
	failing := e.failures == c.Failures
	hopeless := c.DropAllFactor * c.High

	if wait := e.stall.wait(b); b.Stores > 0 && wait >= c.MinStall {
		storeMiB := float64(max(b.Bytes, 1)) / mib / float64(b.Stores)
		if patience := hopeless * storeMiB; wait.Seconds() >= patience {
			e.stall.latency = min(wait.Seconds()/storeMiB, c.CapFactor*c.High)
			return e.stall.probe(b, max(patience, c.MinStall.Seconds()), max(patience, c.MaxProbeInterval.Seconds()))
		}
	}

	share := e.average.dropShare(c)
	if share == 0 {
		e.headroom.seeCalm(b)
	} else if !failing {
		e.headroom.seeSlow(b, c.Parallelism)
	}
	switch {
	case failing && e.stall.begunAny(b):
		// One trial store at a time is enough. This may be a hang with time-outs,
		// each of which restarts the wait.
		return false
	case b.Stores >= maxBacklog && e.average.seedsAbove(c, hopeless):
		return false // a plainly slow tier is not given the rest of its warm-up
	case share == 0, b.Stores == 0 && e.failures == 0:
		return true
	case !failing && c.Policy == DropShare && e.headroom.fits(b.Stores):
		return true
	}
	return !e.drop(share)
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
// that the host cancelled (context.Canceled) within 100 ms says nothing about
// the tier; a later cancellation is a failure.
func (e *EMA) Observe(bytes int64, took time.Duration, err error) {
	if e.off() || Withdrawn(took, err) {
		return
	}
	c := &e.config
	e.mu.Lock()
	defer e.mu.Unlock()
	e.stall.end()
	if err != nil {
		if e.failures = min(e.failures, c.Failures-1) + 1; e.failures == c.Failures {
			e.average.raise(c, c.FailureFactor*c.High)
		}
		return
	}
	e.failures = 0
	if bytes > 0 && took >= 0 {
		sample := took.Seconds() / (float64(bytes) / mib)
		e.average.add(c, sample)
		e.headroom.succeed(took, sample <= c.High)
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
	e.average.decay(&e.config)
	return max(e.average.value, e.stall.latency)
}
