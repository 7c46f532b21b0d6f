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

// Curve is the estimator. It is safe for concurrent use, and its memory grows
// with the keys that it is given, to at most 5 MiB.
type Curve struct {
	depths []int64
	floor  uint32        // the coarsest sample that suits the smallest size
	shift  atomic.Uint32 // of the finest stack
	_      [128]byte     // Every core reads shift, so it stays off the lock's cache line.

	queue queue
	_     [128]byte

	mu        sync.Mutex
	stacks    []stack // finest first
	minShift  uint32
	spare     batch
	requested uint64
	counters  []counter // of each depth
	uncleared uncleared
}

// NewCurve returns a curve for sizes, which ascend and are not empty.
func NewCurve(sizes []int64) *Curve { return newCurve(sizes, floorShift(sizes[0])) }

// NewLeanCurve is [NewCurve] with the fewest samples that serve, for a curve that many engines feed.
func NewLeanCurve(sizes []int64) *Curve {
	return newCurve(sizes, min(leaving(sizes[0], fewAnchors/2), sample.MaxShift))
}

func newCurve(sizes []int64, floor uint32) *Curve {
	c := &Curve{depths: depthsFor(sizes), floor: floor}
	c.stacks, c.counters = planStacks(c.floor, c.depths), make([]counter, len(c.depths))
	return c
}

// Depths returns the sizes that Read gives a point for: the curve's own, and more
// between them. The caller does not change them.
func (c *Curve) Depths() []int64 { return c.depths }

// Shift returns the sample that the curve needs its keys picked for.
func (c *Curve) Shift() uint32 { return c.shift.Load() }

// Use counts a request for keys. A caller that picked none skips the call, and
// tells Read of those keys instead.
func (c *Curve) Use(keys *sample.Picks) { c.submit(keys, true) }

// Add makes known the keys that the curve lacks, without counting a request.
func (c *Curve) Add(keys *sample.Picks) { c.submit(keys, false) }

// submit leaves the work to a later call while there is little of it, or while
// another core is busy with the stacks.
func (c *Curve) submit(keys *sample.Picks, request bool) {
	switch waiting := c.queue.push(keys, request); {
	case waiting >= maxWaiting:
		c.mu.Lock()
	case waiting < minWaiting || !c.mu.TryLock():
		return
	}
	c.catchUp()
	c.mu.Unlock()
}

// Clear empties every cache, and begins again by following every key. From then
// on the curve also follows a cache of the size today, if that is not zero, that is never cleared.
func (c *Curve) Clear(today int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.catchUp()
	c.keep(today)
	c.settle()
	c.stacks = planStacks(c.floor, c.depths)
	c.dropFineStacks()
}

// Coarsen skips the samples that are finer than shift, as far as the smallest size allows.
func (c *Curve) Coarsen(shift uint32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.catchUp()
	c.minShift = max(c.minShift, shift)
	c.dropFineStacks()
}

// dropFineStacks drops those that are finer than needed, once they have filled.
func (c *Curve) dropFineStacks() {
	for len(c.stacks) > 1 && c.stacks[1].shift <= c.floor && (c.stacks[0].filled() || c.stacks[1].shift <= c.minShift) {
		c.settle()
		c.stacks = slices.Delete(c.stacks, 0, 1)
	}
	if shift := c.stacks[0].shift; shift != c.Shift() {
		c.shift.Store(shift)
	}
}

// catchUp applies the waiting calls in the order that they came. One stack takes all of
// them before the next, so that its cache misses overlap.
func (c *Curve) catchUp() {
	all := c.queue.swap(c.spare)
	c.requested += all.requested
	c.uncleared.apply(all)
	work := all
	for i := range c.stacks {
		work = work.narrowed(c.stacks[i].shift)
		c.stacks[i].apply(work)
	}
	c.dropFineStacks()
	c.spare = all.emptied()
}
