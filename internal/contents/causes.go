package contents

import "math"

// Tally is the sampled chunks that were computed, each weighted by the chunks
// that it stands for.
type Tally struct {
	weights [States]uint64
	samples uint64
}

// periodSamples is enough to know a period's shares. Ending the period then keeps
// its causes out of later windows.
const periodSamples = 1024

// Causes splits the exact number of computed chunks by a sample's shares, into
// counters that never fall. The zero Causes is ready. Its owner locks it.
type Causes struct {
	counts [States]uint64
	total  uint64

	// These are as at the start of the current period.
	tally     Tally
	computed  uint64
	estimates [States]float64
	shares    [States]float64 // of the period before
}

// Update returns the count of each cause. They add up to computed.
func (c *Causes) Update(computed uint64, tally Tally) [States]uint64 {
	shares, estimates := c.sharesOf(tally), c.estimates
	var owed [States]float64
	allOwed := 0.0
	for cause := range States {
		estimates[cause] += shares[cause] * float64(computed-c.computed)
		owed[cause] = max(0, estimates[cause]-float64(c.counts[cause]))
		allOwed += owed[cause]
	}
	if tally.samples-c.tally.samples >= periodSamples {
		c.tally, c.computed, c.estimates, c.shares = tally, computed, estimates, shares
	}

	// The new chunks go to the causes that trail their estimates.
	left := computed - c.total
	for cause := States - 1; cause > Unknown && allOwed > 0; cause-- {
		part := min(left, uint64(math.Round(float64(left)*owed[cause]/allOwed)))
		c.counts[cause] += part
		left, allOwed = left-part, allOwed-owed[cause]
	}
	c.counts[Unknown] += left
	c.total = computed
	return c.counts
}

func (c *Causes) sharesOf(tally Tally) (shares [States]float64) {
	sum := 0.0
	for cause := range States {
		shares[cause] = float64(tally.weights[cause] - c.tally.weights[cause])
		sum += shares[cause]
	}
	if sum == 0 {
		return c.shares
	}
	for cause := range States {
		shares[cause] /= sum
	}
	return shares
}
