package backpressure

import (
	"math"
	"sync"
	"time"
)

const mib = 1 << 20

// warmupBacklog is the number of stores in flight at which a plainly slow tier
// is not given the rest of its warm-up.
const warmupBacklog = 128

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
	failures int     // in a row, counted up to Config.Failures
	owed     float64 // drops due and not yet made, within ±0.5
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
	e.headroom.see(b.Stores)
	if !e.decide(b) {
		e.headroom.peak = 0
		return false
	}
	e.headroom.admit()
	return true
}

func (e *EMA) decide(b Backlog) bool {
	c := &e.config
	failing := e.failures == c.Failures
	hopeless := c.DropAllFactor * c.High

	// A failing tier does not get the benefit of MinStall: its failures may be
	// the time-outs of a hang, and each of them restarts the wait.
	if wait := e.stall.wait(b); b.Stores > 0 && (wait >= c.MinStall || failing && wait > 0) {
		storeMiB := float64(max(b.Bytes, 1)) / mib / float64(b.Stores)
		if patience := hopeless * storeMiB; wait.Seconds() >= patience {
			e.stall.latency = min(wait.Seconds()/storeMiB, c.CapFactor*c.High)
			first := max(patience, c.MinStall.Seconds())
			return wait >= c.MinStall && e.stall.probe(b, first, max(patience, c.MaxProbeInterval.Seconds()))
		}
	}

	share := e.average.dropShare(c)
	switch {
	case b.Stores >= warmupBacklog && e.average.seedsAbove(c, hopeless):
		return false
	case share == 0:
		e.headroom.peak = max(e.headroom.peak, b.Stores)
		return true
	case b.Stores == 0 && e.failures == 0:
		return true
	case !failing && c.Policy == DropShare && e.headroom.fits(b.Stores, c.Parallelism):
		return true
	}
	// Carrying the remainder makes the drops even, and their number exact.
	drops := math.Floor(e.owed + share + 0.5)
	e.owed += share - drops
	return drops == 0
}

// Observe reports a finished store. A success of no bytes, or of negative
// duration, shows that the tier works but is no sample of its latency.
func (e *EMA) Observe(bytes int64, took time.Duration, err error) {
	if e.off() {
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
		e.headroom.succeed(sample <= c.High)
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
	e.average.advance(&e.config)
	return max(e.average.value, e.stall.latency)
}
