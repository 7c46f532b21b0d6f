package contents

import "math"

// Tally is what the sample has seen of the computed chunks.
type Tally struct {
	chunks  uint64 // in the calls that had a sampled key
	samples uint64
	gap     float64 // the chunks that a sampled one stands for today
	// weights estimates the chunks of each cause. Its variance is that of keys
	// that are computed once, plus what repeats add.
	weights, once, repeats [States]float64
}

func (t *Tally) add(cause State, weight, timesBefore float64) {
	t.samples++
	t.weights[cause] += weight
	t.once[cause] += weight * weight
	t.repeats[cause] += 2 * timesBefore * weight * weight
}

// periodSamples is enough to know a period's shares. Ending the period then keeps
// its causes out of later windows.
const periodSamples = 4096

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

// Update returns the count of each cause. skipped is the computed chunks so far
// that did not come to Compute. The counts add up to all computed chunks.
func (c *Causes) Update(skipped uint64, tally Tally) [States]uint64 {
	computed := skipped + tally.chunks
	chunks := float64(computed - c.computed)
	shares, estimates := c.sharesOf(tally, chunks), c.estimates
	var owed [States]float64
	for cause := range States {
		estimates[cause] += shares[cause] * chunks
		owed[cause] = max(0, estimates[cause]-float64(c.counts[cause]))
	}
	if tally.samples-c.tally.samples >= periodSamples {
		c.tally, c.computed, c.estimates, c.shares = tally, computed, estimates, shares
	}

	// The new chunks go to the causes that trail their estimates.
	left := computed - c.total
	for cause := States - 1; cause > Unknown; cause-- {
		if owed[cause] > 0 {
			part := min(left, uint64(math.Round(float64(left)*owed[cause]/sum(owed[:cause+1]))))
			c.counts[cause], left = c.counts[cause]+part, left-part
		}
	}
	c.counts[Unknown] += left
	c.total = computed
	return c.counts
}

// sharesOf estimates the period's shares. The sample's total differs from the true
// one, and each cause takes a part of that difference by how uncertain it is. That
// matters when a few hot keys are computed again and again.
func (c *Causes) sharesOf(tally Tally, chunks float64) [States]float64 {
	var weights, repeats, variance [States]float64
	for cause := range States {
		weights[cause] = tally.weights[cause] - c.tally.weights[cause]
		repeats[cause] = tally.repeats[cause] - c.tally.repeats[cause]
		variance[cause] = tally.once[cause] - c.tally.once[cause] + repeats[cause]
	}
	unseen := chunks - sum(weights[:])
	if unseen > 4*math.Sqrt(max(sum(variance[:]), chunks*tally.gap)) {
		// Chance does not explain so many, so hot keys are outside the sample. A key
		// is new only once, and a hot one is seldom lost before it is wanted again.
		variance = repeats
		variance[Held] += tally.gap * tally.gap
	}
	all := sum(variance[:])
	if all == 0 {
		return c.shares
	}
	for cause := range States {
		weights[cause] = max(0, weights[cause]+unseen*variance[cause]/all)
	}
	all = max(sum(weights[:]), 1)
	for cause := range States {
		weights[cause] /= all
	}
	return weights
}

func sum(figures []float64) (total float64) {
	for _, figure := range figures {
		total += figure
	}
	return total
}
