// Package capacity estimates, live and in bounded memory, the misses that LRU
// caches of several sizes would have had.
//
// A cache too large to simulate whole is simulated in miniature, on the keys
// whose hash falls in a fixed range, and its misses are scaled up (Waldspurger
// et al.: SHARDS, FAST '15, and miniature simulations, ATC '17). Scaling misses
// and not hits keeps a few hot keys from swinging the estimate.
//
// A coarse sample still holds a few too many keys, or too few. A finer
// simulation shows by how much, since it sees the misses both in that sample and
// in its own, and the coarse estimate is corrected by that (a control variate).
// In particular, caches that have not filled yet all get the finest estimate.
package capacity

import (
	"math"
	"math/bits"
	"slices"
	"sync"
)

const (
	maxCapacities = 9
	// A sampled cache holds minSample to maxSample keys, so three sizes share
	// one simulation, and three simulations cover them all.
	minSample = 8192
	maxSample = 4 * minSample
	// batchSize is the most keys simulated under one hold of the lock.
	batchSize = 128
	// maxOwed is the most sampled misses that may wait to be counted.
	maxOwed = 256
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

	mu          sync.Mutex
	totals      Totals
	simulations []simulation // finest sample first
	// owed is estimated misses that are not in totals yet. Estimates come in
	// lumps, either way, and a counter takes only what is possible at the time.
	owed [maxCapacities]float64
}

type simulation struct {
	*nestedLRU
	// It samples the hashes up to limit, and each stands for weight keys.
	limit  uint64
	weight float64
	// recentFiner is the sampled keys that the finer simulation has missed of
	// late, and recentSaved those that each cache here did not.
	recentFiner float64
	recentSaved [maxCapacities]float64
}

// recentMisses is how many sampled misses "of late" stands for.
const recentMisses = 1024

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
	var buffer [batchSize]uint64
	for batch := range slices.Chunk(keys, batchSize) {
		hashes := buffer[:len(batch)]
		for i, key := range batch {
			hashes[i] = mix(key)
		}
		c.mu.Lock()
		if c.totals.Requested == 0 {
			c.start()
		}
		c.simulate(hashes)
		c.mu.Unlock()
	}
}

func (c *Curve) start() {
	for sizes := c.sizes; len(sizes) > 0; {
		s := simulation{limit: math.MaxUint64, weight: 1}
		if sizes[0] > minSample {
			s.limit, _ = bits.Div64(minSample, 0, uint64(sizes[0]))
			s.weight = float64(sizes[0]) / minSample
		}
		var scaled []uint32
		for ; len(sizes) > 0; sizes = sizes[1:] {
			size := math.Round(float64(sizes[0]) / s.weight)
			// Rounding ¼ down can leave the third size a few keys over.
			if size > maxSample+4 {
				break
			}
			scaled = append(scaled, min(uint32(size), maxSample))
		}
		s.nestedLRU = newNestedLRU(scaled)
		c.simulations = append(c.simulations, s)
	}
}

func (c *Curve) simulate(hashes []uint64) {
	c.totals.Requested += uint64(len(hashes))
	size, possible := 0, int64(len(hashes))
	var estimates [maxCapacities]float64
	var finer finerMisses
	for i := range c.simulations {
		s := &c.simulations[i]
		if i == 0 && s.weight > 1 {
			hashes = keepUpTo(hashes, s.limit)
		}
		nextLimit := c.simulations[min(i+1, len(c.simulations)-1)].limit
		var misses [maxCapacities]uint64
		hits := s.use(hashes, misses[:], nextLimit)
		s.estimate(misses[:len(s.caches)], finer, estimates[:])
		for _, estimate := range estimates[:len(s.caches)] {
			// No cache misses more than the next smaller one.
			possible = min(max(0, int64(c.owed[size]+estimate)), possible)
			c.owed[size] += estimate - float64(possible)
			// More than a few lumps is lasting error, which must not spill into later windows.
			if limit := maxOwed * s.weight; math.Abs(c.owed[size]) > limit {
				c.owed[size] = math.Copysign(limit, c.owed[size])
			}
			c.totals.Misses[size] += uint64(possible)
			size++
		}
		hashes = keepUpTo(hashes, nextLimit)
		finer = finerMisses{estimates[len(s.caches)-1], len(hashes) - hits}
	}
}

// finerMisses are a batch's misses in the largest cache of the simulation
// before: its estimate, and those among the next simulation's sample.
type finerMisses struct {
	estimate float64
	sampled  int
}

func (s *simulation) estimate(misses []uint64, finer finerMisses, estimates []float64) {
	shortfall := finer.estimate - float64(finer.sampled)*s.weight
	perMiss, fade := 1/(s.recentFiner+1), 1-float64(finer.sampled)/recentMisses
	for i, n := range misses {
		// Of the misses that the sample lacks, this cache would have had its usual share.
		estimates[i] = float64(int(n))*s.weight + shortfall*(1-s.recentSaved[i]*perMiss)
		s.recentSaved[i] = s.recentSaved[i]*fade + float64(max(0, finer.sampled-int(n)))
	}
	s.recentFiner = s.recentFiner*fade + float64(finer.sampled)
}

// keepUpTo filters in place.
func keepUpTo(hashes []uint64, limit uint64) []uint64 {
	kept := 0
	for _, hash := range hashes {
		hashes[kept] = hash
		kept += upTo(hash, limit)
	}
	return hashes[:kept]
}

// upTo is 1 if hash is at most limit. A branch on that would be mispredicted.
func upTo(hash, limit uint64) int {
	_, above := bits.Sub64(limit, hash, 0)
	return 1 - int(above)
}

// mix is one-to-one, so a hash can stand for its key. It is unseeded, so that
// the same requests always give the same counts. The constants are SplitMix64's.
func mix(key uint64) uint64 {
	h := key + 0x9e3779b97f4a7c15
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return h ^ h>>31
}
