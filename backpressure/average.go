package backpressure

import (
	"math"
	"time"
)

// average is the moving average of store latency, with the pressure and the ramp
// that follow from it. These are vLLM's rules, apart from the cap.
type average struct {
	value     float64 // seconds per MiB; zero during warm-up
	samples   int     // counted up to Config.Warmup
	warmupSum float64

	pressured bool
	decayedAt time.Time // the time that value is for; zero if it is not decaying
	rampEnd   time.Time // zero if not on the ramp
	calm      int       // samples in a row that left value below Low
}

func (a *average) add(c *Config, clock clock, sample float64) {
	a.decay(c, clock)
	if a.samples >= c.Warmup {
		a.set(c, clock, c.Alpha*sample+(1-c.Alpha)*a.value)
		return
	}
	a.samples++
	a.warmupSum += sample
	if a.samples == c.Warmup {
		a.set(c, clock, a.warmupSum/float64(a.samples))
	}
}

// raise lifts the average to floor at least, and ends the warm-up.
func (a *average) raise(c *Config, clock clock, floor float64) {
	a.decay(c, clock)
	a.samples = c.Warmup
	a.set(c, clock, max(a.value, floor))
}

func (a *average) set(c *Config, clock clock, value float64) {
	a.value = min(value, c.CapFactor*c.High)
	if a.value < c.Low {
		a.calm = min(a.calm, c.RampSamples-1) + 1
	} else {
		a.calm = 0
	}
	switch {
	case !a.pressured && a.value > c.High:
		a.pressured, a.decayedAt, a.rampEnd = true, clock.now(), time.Time{}
	case a.pressured && a.value < c.Low:
		a.pressured, a.rampEnd = false, a.decayedAt.Add(c.Ramp)
	}
	if !a.pressured {
		a.decayedAt = time.Time{}
	}
}

// decay brings the average up to the present. Pressure ends at the moment when it
// crossed Low, and the decay goes on until the next sample, so the outcome does
// not depend on who looks, or when.
func (a *average) decay(c *Config, clock clock) {
	if a.decayedAt.IsZero() {
		return
	}
	now := clock.now()
	if now.Before(a.decayedAt) {
		a.decayedAt = now // Concurrent callers' times may arrive out of order.
	}
	decayed := a.value * math.Exp2(-float64(now.Sub(a.decayedAt))/float64(c.HalfLife))
	if a.pressured && decayed < c.Low {
		crossed := a.decayedAt.Add(time.Duration(math.Log2(a.value/c.Low) * float64(c.HalfLife)))
		a.pressured, a.rampEnd = false, crossed.Add(c.Ramp)
	}
	a.value, a.decayedAt = decayed, now
}

// dropShare returns the share of stores to drop, from 0 to 1.
func (a *average) dropShare(c *Config, clock clock) float64 {
	if a.pressured {
		a.decay(c, clock)
	}
	switch {
	case a.pressured && c.Policy == DropAll:
		return 1
	case a.pressured:
		return min(max((a.value/c.High-1)/(c.DropAllFactor-1), 0), 1)
	case !a.rampEnd.IsZero() && a.calm < c.RampSamples && clock.now().Before(a.rampEnd):
		return 0.5
	}
	a.rampEnd = time.Time{}
	return 0
}
