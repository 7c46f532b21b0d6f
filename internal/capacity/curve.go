// Package capacity estimates, live and in bounded memory, the misses that prefix
// caches of several sizes would have had. In such a cache a request hits its
// leading keys, and then its keys become the most recent, with the first on top.
//
// It follows a sample of the keys, chosen by hash (Waldspurger et al.: SHARDS,
// FAST '15), with three refinements:
//
//   - A sampled key stands for the keys after it in its request, up to the next
//     sampled one. A request's length is known, so a long one adds no more noise
//     than a short one.
//   - Small sizes use a fine sample and large ones a coarse one. A coarse sample
//     only says what share of the finer one's misses a larger cache would save.
//   - It begins by following every key, and drops a sample that is finer than
//     needed only once that has filled. A short run is therefore exact.
package capacity

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tierstat/tierstat/internal/sample"
)

// maxIdleAnchors is the most scratch space that outlives a call.
const maxIdleAnchors = 16 << 10

// Curve is the estimator. It is safe for concurrent use, and its memory grows
// with the keys that it is given, to at most 5 MiB.
type Curve struct {
	sizes []int64
	shift atomic.Uint32 // of the finest stack; it only rises
	_     [128]byte     // Every core reads shift, so it stays off the lock's cache line.

	mu        sync.Mutex
	stacks    []stack // finest first
	anchors   []anchor
	requested uint64
	counters  []counter // of each size
}

// NewCurve returns a curve for sizes, which ascend and are not empty.
func NewCurve(sizes []int64) *Curve {
	return &Curve{sizes: sizes, stacks: planStacks(sizes), counters: make([]counter, len(sizes))}
}

// Shift returns the sample that the curve needs its keys picked for.
func (c *Curve) Shift() uint32 { return c.shift.Load() }

// Use counts a request for keys. A caller that picked none may skip the call,
// and tell Read of those keys instead.
func (c *Curve) Use(keys sample.Picks) {
	c.mu.Lock()
	c.requested += uint64(keys.Len())
	c.apply(keys, (*stack).use)
	c.mu.Unlock()
}

// Add makes known the keys that the curve lacks, without counting a request.
func (c *Curve) Add(keys sample.Picks) {
	c.mu.Lock()
	c.apply(keys, (*stack).add)
	c.mu.Unlock()
}

// Clear empties every cache.
func (c *Curve) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settle()
	for i := range c.stacks {
		c.stacks[i].empty()
	}
}

func (c *Curve) apply(keys sample.Picks, change func(*stack, []anchor)) {
	anchors := c.anchors[:0]
	for place, hash := range keys.All() {
		anchors = append(anchors, anchor{hash: hash, place: uint32(place)})
	}
	if cap(anchors) <= maxIdleAnchors {
		c.anchors = anchors
	}
	for i := range c.stacks {
		if anchors = weigh(anchors, c.stacks[i].shift, keys.Len()); len(anchors) == 0 {
			break
		}
		change(&c.stacks[i], anchors)
	}
	if c.stacks[0].filled() && len(c.stacks) > 1 && c.stacks[1].shift <= floorShift(c.sizes[0]) {
		c.settle()
		c.stacks = slices.Delete(c.stacks, 0, 1)
		c.shift.Store(c.stacks[0].shift)
	}
}

// weigh keeps the anchors in a sample, and gives each the keys up to the next.
// The last also gets the mean gap of the sample, which makes up for the keys
// before the first anchor and for the requests that have none.
func weigh(anchors []anchor, shift uint32, keys int) []anchor {
	kept, limit := 0, sample.Limit(shift)
	for _, a := range anchors {
		anchors[kept] = a
		if a.hash <= limit {
			kept++
		}
	}
	anchors = anchors[:kept]
	next := uint32(keys) - 1 + 1<<shift
	for i := len(anchors) - 1; i >= 0; i-- {
		anchors[i].weight, next = next-anchors[i].place, anchors[i].place
	}
	return anchors
}
