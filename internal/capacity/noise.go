package capacity

import "math"

// Noise bounds the sampling error of a window's curve, from its smallest size up.
// The zero Noise is ready.
type Noise struct {
	begun bool
	// These are shares of the requested chunks.
	missed, owed, variance float64
	gap                    float64
}

// Next returns how far the next size's hit rate may be off, from 0 to 1. gap is how
// many keys a sampled one stands for at that size.
func (n *Noise) Next(requested, misses, gap float64) float64 {
	missed, lump := misses/requested, max(0, gap-1)/requested
	if !n.begun {
		n.variance, n.owed = lump*missed, maxOwed*lump
	} else {
		// A coarser sample only says how many misses the larger size saves.
		n.variance += lump * max(0, n.missed-missed)
	}
	if gap > n.gap {
		n.variance += lump * lump // A sample that shows nothing may have missed a little.
	}
	n.begun, n.missed, n.gap = true, missed, gap
	return 3*math.Sqrt(n.variance) + n.owed
}
