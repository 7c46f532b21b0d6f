// Package capacity estimates, live and in bounded memory, the misses that LRU
// caches of several sizes would have had.
//
// A cache too large to simulate whole is simulated in miniature, on the keys
// whose hash falls in a fixed range, and its misses are scaled up (Waldspurger
// et al.: SHARDS, FAST '15, and miniature simulations, ATC '17). Scaling misses
// and not hits keeps a few hot keys from swinging the estimate.
package capacity

import (
	"math"
	"math/bits"
	"slices"
	"sync"
)

const (
	maxCapacities = 9
	// sampleSize is the most keys that one simulation holds.
	sampleSize = 8192
	// batchSize is the most keys simulated under one hold of the lock.
	batchSize = 256
)

// Sizes returns ¼, ½, 1, 2 … 64 times chunks, without those that are zero or overflow.
func Sizes(chunks int) []int64 {
	sizes := []int64{int64(chunks) / 4, int64(chunks) / 2}
	for doublings := range maxCapacities - len(sizes) {
		if int64(chunks) <= math.MaxInt64>>doublings {
			sizes = append(sizes, int64(chunks)<<doublings)
		}
	}
	return slices.DeleteFunc(sizes, func(size int64) bool { return size == 0 })
}

// Totals are a curve's counters. Over any window, no size has more misses than
// there were keys requested.
type Totals struct {
	Requested uint64
	Misses    [maxCapacities]uint64 // in the order of the sizes
}

// Curve is the estimator. It is safe for concurrent use, and holds no memory
// until it is given a key.
type Curve struct {
	sizes []int64

	mu         sync.Mutex
	totals     Totals
	exact      *nestedLRU // the sizes that need no sampling, if any
	miniatures []miniature
	hashes     *[batchSize]uint64
}

type miniature struct {
	lru *nestedLRU
	// below bounds the hashes that it samples, and weight is how many keys each stands for.
	below  uint64
	weight float64
	// owed is estimated misses that have not been counted yet, because they
	// came in a lump larger than the keys requested meanwhile.
	owed float64
}

// NewCurve returns a curve for what Sizes returned.
func NewCurve(sizes []int64) *Curve { return &Curve{sizes: sizes} }

// Totals returns the counters.
func (c *Curve) Totals() Totals {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.totals
}

// Use records that keys were wanted, first to last.
func (c *Curve) Use(keys []uint64) {
	for batch := range slices.Chunk(keys, batchSize) {
		c.mu.Lock()
		if c.hashes == nil {
			c.start()
		}
		c.totals.Requested += uint64(len(batch))
		if c.exact != nil {
			c.exact.use(batch, c.totals.Misses[:])
		}
		if len(c.miniatures) > 0 {
			c.estimate(batch)
		}
		c.mu.Unlock()
	}
}

func (c *Curve) start() {
	c.hashes = new([batchSize]uint64)
	var exact []int
	for _, size := range c.sizes {
		if size <= sampleSize {
			exact = append(exact, int(size))
			continue
		}
		below, _ := bits.Div64(sampleSize, 0, uint64(size))
		c.miniatures = append(c.miniatures, miniature{lru: newNestedLRU(sampleSize), below: below, weight: float64(size) / sampleSize})
	}
	if len(exact) > 0 {
		c.exact = newNestedLRU(exact...)
	}
}

func (c *Curve) estimate(keys []uint64) {
	sample := c.hashes[:len(keys)]
	for i, key := range keys {
		sample[i] = mix(key)
	}
	misses := c.totals.Misses[len(c.sizes)-len(c.miniatures):]
	// Caches that have never evicted miss alike, so the finest speaks for the rest.
	var estimate float64
	shared := false
	for i := range c.miniatures {
		m := &c.miniatures[i]
		sample = keepBelow(sample, m.below) // each sample is part of the one before
		var sampled [1]uint64
		if len(sample) > 0 {
			m.lru.use(sample, sampled[:])
		}
		if !shared {
			estimate, shared = float64(sampled[0])*m.weight, m.lru.filled == 0
		}
		m.owed += estimate
		counted := int64(min(m.owed, float64(len(keys))))
		m.owed -= float64(counted)
		misses[i] += uint64(counted)
	}
}

// keepBelow filters in place, without a branch to mispredict.
func keepBelow(hashes []uint64, below uint64) []uint64 {
	kept := 0
	for _, h := range hashes {
		hashes[kept] = h
		_, borrow := bits.Sub64(h, below, 0)
		kept += int(borrow)
	}
	return hashes[:kept]
}

// mix is one-to-one, so a hash can stand for its key. It is unseeded, so that
// the same requests always give the same counts. The constants are SplitMix64's.
func mix(key uint64) uint64 {
	h := key + 0x9e3779b97f4a7c15
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return h ^ h>>31
}
