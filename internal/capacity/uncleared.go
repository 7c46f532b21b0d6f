package capacity

import (
	"math/bits"

	"github.com/tierstat/tierstat/internal/sample"
)

// unclearedAnchors bounds the stack of the cache that is never cleared.
const unclearedAnchors = 8192

// uncleared simulates one cache that keeps its contents through every Clear, to tell
// what the clears cost. It does nothing until the first.
type uncleared struct {
	*stack
	// offset turns the difference between the two caches' misses into the cost of all clears.
	offset float64
	work   batch
}

// keep starts the cache from the contents of the stacks, unless it has about this size already.
func (c *Curve) keep(size int64) {
	u, stacks := &c.uncleared, c.stacks
	if size == 0 || size > c.depths[len(c.depths)-1] && stacks[len(stacks)-1].filled() || u.stack != nil && max(size, u.reach())-min(size, u.reach()) < size/8+1 {
		return
	}
	from := &stacks[0]
	for i := 1; i < len(stacks) && from.filled() && from.reach() < size; i++ {
		from = &stacks[i]
	}
	fitting := uint32(bits.Len64(uint64(size / (unclearedAnchors - unclearedAnchors/16))))
	u.offset = c.clearsCost() - c.missesAt(size)
	u.stack = &stack{shift: min(max(c.floor, from.shift, fitting), sample.MaxShift), cuts: []int64{size}, found: make([]int64, 2), limit: unclearedAnchors}
	var weight uint64
	for row, hash := range from.index.Hashes {
		own := from.weights.at(row)
		if weight += uint64(own); own > 0 && hash <= sample.Limit(u.shift) {
			u.add([]anchor{{hash: hash, weight: uint32(min(weight, 1<<31))}})
			weight = 0
		}
	}
}

// apply leaves work as it is.
func (u *uncleared) apply(work batch) {
	if u.stack == nil {
		return
	}
	u.work = batch{calls: append(u.work.calls, work.calls...), anchors: append(u.work.anchors, work.anchors...)}
	u.stack.apply(u.work.narrowed(u.shift))
	u.work = u.work.emptied()
}

// clearsCost estimates the misses so far that only a Clear caused.
func (c *Curve) clearsCost() float64 {
	if c.uncleared.stack == nil {
		return 0
	}
	return c.uncleared.offset + c.missesAt(c.uncleared.reach()) - c.uncleared.missed(0)
}

func (c *Curve) missesAt(size int64) float64 {
	misses := make([]float64, len(c.depths))
	c.estimate(func(depth int, estimate, _ float64, _ *stack) { misses[depth] = c.counters[depth].settled + estimate })
	return Interpolate(c.depths, size, func(depth int) float64 { return misses[depth] })
}
