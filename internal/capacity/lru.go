package capacity

import "math/bits"

// nestedLRU simulates LRU caches of several sizes at once, without a list.
//
// Each use of a key takes the next stamp, and marks the key's previous stamp as
// stale. A cache of size n then holds the keys of the n latest stamps that are
// not stale. Nothing is ever evicted: a new key costs one store to the index,
// and the caches catch up only when a known key comes back.
type nestedLRU struct {
	index  index
	next   stamp
	stale  []uint64 // a bit per stamp
	ranks  []stamp  // scratch for renumber, one per word of stale
	caches []cache  // ascending
	// prefetched keeps the compiler from dropping prefetch's loads.
	prefetched uint32
}

// A stamp orders uses. Zero is none.
type stamp = uint32

// stampsPerKey makes renumbering rare.
const stampsPerKey = 16

type cache struct {
	size uint32
	// Its keys are the fresh stamps from oldest on, less any excess over size.
	oldest stamp
	stale  uint32 // stamps from oldest on
}

func newNestedLRU(sizes []uint32) *nestedLRU {
	largest := max(sizes[len(sizes)-1], 1024)
	words := largest * stampsPerKey / 64
	c := &nestedLRU{index: newIndex(largest), next: 1, stale: make([]uint64, words), ranks: make([]stamp, words)}
	for _, size := range sizes {
		c.caches = append(c.caches, cache{size: size, oldest: 1})
	}
	return c
}

// use runs at most batchSize well-mixed keys through the caches, and sets misses
// to each one's. It returns the largest cache's hits among the keys up to limit.
func (c *nestedLRU) use(hashes []uint64, misses []uint64, limit uint64) (hits int) {
	if int(c.next)+len(hashes) >= 64*len(c.stale) {
		c.renumber()
	}
	for i := range c.caches {
		misses[i] = uint64(len(hashes))
	}
	c.prefetched = c.index.prefetch(hashes)
	for _, hash := range hashes {
		if last := c.index.swap(hash, c.next); last != 0 && c.reuse(last, misses) {
			hits += upTo(hash, limit)
		}
		c.next++
	}
	return hits
}

// reuse reports whether the largest cache still had the key.
func (c *nestedLRU) reuse(last stamp, misses []uint64) (hit bool) {
	for i := range c.caches {
		cache := &c.caches[i]
		if last >= cache.oldest && c.held(cache) > cache.size {
			c.evictExcess(cache)
		}
		if hit = last >= cache.oldest; hit {
			cache.stale++
			misses[i]--
		}
	}
	c.stale[last/64] |= 1 << (last % 64)
	return hit
}

func (c *nestedLRU) held(cache *cache) uint32 { return c.next - cache.oldest - cache.stale }

func (c *nestedLRU) evictExcess(cache *cache) {
	for c.held(cache) > cache.size {
		step := min(c.held(cache)-cache.size, 64-cache.oldest%64)
		cache.stale -= uint32(bits.OnesCount64(c.stale[cache.oldest/64] >> (cache.oldest % 64) << ((64 - step) % 64)))
		cache.oldest += step
	}
}

// renumber closes the gaps that stale and evicted stamps have left.
func (c *nestedLRU) renumber() {
	for i := range c.caches {
		c.evictExcess(&c.caches[i])
	}
	fresh := stamp(0)
	for i, word := range c.stale {
		c.ranks[i] = fresh
		fresh += stamp(bits.OnesCount64(^word))
	}
	rank := func(s stamp) stamp { return c.ranks[s/64] + stamp(bits.OnesCount64(^c.stale[s/64]&(1<<(s%64)-1))) }
	oldest := c.caches[len(c.caches)-1].oldest
	shift := rank(oldest) - 1
	c.index.restamp(oldest, func(s stamp) stamp { return rank(s) - shift })
	for i := range c.caches {
		c.caches[i].oldest, c.caches[i].stale = rank(c.caches[i].oldest)-shift, 0
	}
	c.next = rank(c.next) - shift
	clear(c.stale)
}
