package contents

import "math"

// shares has a figure for each cause.
type shares [States]float64

func (s *shares) sum() (total float64) {
	for _, figure := range s {
		total += figure
	}
	return total
}

// These are how many sampled keys the earlier shares of a split weigh as much as. A guess
// is nearly always as good as it was, so one sampled key must not decide a short window.
// What the rest of a fleet holds can change at once, and no probe sees it.
const trustInGuess, trustInFleet = 8, 0.5

// A split divides chunks of one kind among the causes. Its shares add up to 1, or to 0
// while nothing is known.
type split struct{ shares }

// apply adds chunks to into, by what the sample found among them and by the earlier
// shares, which weigh as much as trust chunks.
func (s *split) apply(chunks float64, found *shares, trust float64, unknown State, into *shares) {
	if sampled := found.sum(); sampled > 0 {
		earlier := trust * s.sum()
		for cause := range States {
			s.shares[cause] = (found[cause] + earlier*s.shares[cause]) / (sampled + earlier)
		}
	}
	if s.sum() == 0 {
		into[unknown] += chunks
	}
	for cause := range States {
		into[cause] += chunks * s.shares[cause]
	}
}

// Causes turns tallies into counts that never fall and add up to the exact number of
// computed chunks. Its owner locks it.
type Causes struct {
	byGuess [guesses]split
	byOwn   [States]split
	// Own estimates the causes so far as this engine alone sees them.
	Own [States]float64
	// Counts has the causes so far, as the fleet sees them if there is one.
	Counts    [States]uint64
	estimates shares
}

// NewCauses returns counts of zero.
func NewCauses() *Causes {
	c := new(Causes)
	for cause := range States {
		likely := cause
		if cause == NeverStored || cause == Raced {
			likely = Held // A probe knows nothing of the stores from before it was made.
		}
		c.byGuess[cause].shares[likely] = 1
		c.byGuess[onEdge+cause].shares[likely] += 0.5
		c.byGuess[onEdge+cause].shares[Unknown] += 0.5
	}
	c.byGuess[pastEdge].shares[Unknown] = 1
	return c
}

// Add counts a tally. A key stands for gap keys in the table's sample, and for sharedGap
// in the fleet's. sharedGap is zero outside a fleet. A sample of every key needs no trust.
func (c *Causes) Add(t *Tally, gap, sharedGap float64) {
	var own shares
	var left uint64
	for guessed, chunks := range t.chunks {
		if left += chunks; chunks > 0 {
			c.byGuess[guessed].apply(float64(chunks), &t.sampled[guessed], trustInGuess*(gap-1), Unknown, &own)
		}
	}
	for cause := range States {
		if c.Own[cause] += own[cause]; sharedGap == 0 && t.shared[cause].sum() == 0 {
			c.estimates[cause] += own[cause]
		} else {
			c.byOwn[cause].apply(own[cause], &t.shared[cause], trustInFleet*max(0, sharedGap-1), cause, &c.estimates)
		}
	}

	// The new chunks go to the causes that trail their estimates, which undoes rounding.
	var owed shares
	for cause := range States {
		owed[cause] = max(0, c.estimates[cause]-float64(c.Counts[cause]))
	}
	for cause := States - 1; cause > Unknown; cause-- {
		if owed[cause] > 0 {
			part := min(left, uint64(math.Round(float64(left)*owed[cause]/owed.sum())))
			c.Counts[cause], left, owed[cause] = c.Counts[cause]+part, left-part, 0
		}
	}
	c.Counts[Unknown] += left
}
