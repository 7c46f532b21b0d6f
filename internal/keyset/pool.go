package keyset

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tierstat/tierstat/lookup"
)

// A table of class c holds 2^c keys.
const (
	minClass = 6
	maxClass = 22
	// MaxKeys is the most that a Set holds.
	MaxKeys = 1 << maxClass
	// smallKeys is the largest table that an empty set keeps: 10 KiB.
	smallKeys = 256
	// A set that was larger than trustedKeys gets its size back only after it has
	// outgrown smallKeys again, and at most maxExpected.
	trustedKeys = 1 << 13
	maxExpected = 1 << 17
	// Tables take 24 to 48 bytes a key. These limit what one pool, and all pools
	// together, keep while they are idle.
	maxKeysAtHand  = 1 << 15
	maxKeysReserve = 1 << 16
)

func newTable(class int) *table {
	slotsPerKey := 8
	if class > 12 {
		slotsPerKey = 4 // In a table this large, cache misses cost more than collisions.
	}
	return &table{slots: make([]uint32, slotsPerKey<<class), keys: make([]lookup.Key, 1<<class)}
}

// Pool lends tables by size, so that a set's memory follows its own keys and
// not the largest request that ever used it. One lock guards it and all its sets.
type Pool struct {
	seed uint64 // random, so that no prompt can be chosen to collide
	// A few tables stay at hand for good. The collector frees the others when idle.
	atHand     [maxClass + 1][]*table
	keysAtHand int
	allowance  int // the most that keysAtHand may be, taken from the reserve
	reserve    *Reserve
	others     [maxClass + 1]sync.Pool
}

// Reserve bounds the idle memory of a group of pools, however many they are. The
// zero Reserve is ready.
type Reserve struct{ taken atomic.Int32 }

// NewPool returns an empty pool.
func NewPool(reserve *Reserve) *Pool { return &Pool{seed: rand.Uint64(), reserve: reserve} }

// NewSet returns an empty set, which holds no memory until its first key. It
// needs no lock.
func (p *Pool) NewSet() Set { return Set{seed: p.seed, pool: p} }

func classFor(keys int) int { return min(max(bits.Len(uint(keys-1)), minClass), maxClass) }

func (p *Pool) get(class int) *table {
	if n := len(p.atHand[class]); n > 0 {
		t := p.atHand[class][n-1]
		p.atHand[class] = slices.Delete(p.atHand[class], n-1, n)
		p.keysAtHand -= len(t.keys)
		return t
	}
	if t, ok := p.others[class].Get().(*table); ok {
		return t
	}
	return newTable(class)
}

func (p *Pool) put(t *table) {
	class := classFor(len(t.keys))
	if !p.allow(p.keysAtHand + len(t.keys)) {
		p.others[class].Put(t)
		return
	}
	p.atHand[class] = append(p.atHand[class], t)
	p.keysAtHand += len(t.keys)
}

// allow reports whether the pool may keep so many keys at hand.
func (p *Pool) allow(keys int) bool {
	if keys > p.allowance && keys <= maxKeysAtHand {
		taken := p.reserve.taken.Load()
		if wanted := taken + int32(keys-p.allowance); wanted <= maxKeysReserve && p.reserve.taken.CompareAndSwap(taken, wanted) {
			p.allowance = keys
		}
	}
	return keys <= p.allowance
}

// borrow replaces s with an empty set that has room for n keys, or MaxKeys.
func (s *Set) borrow(n int) {
	s.box = s.pool.get(classFor(n))
	s.table, s.len = *s.box, 0
}

func (s *Set) giveBack() {
	if s.box != nil {
		s.empty()
		*s.box = s.table
		s.pool.put(s.box)
		s.table, s.box = table{}, nil
	}
}

func (s *Set) empty() {
	s.base, s.len = s.base+s.len, 0
	if s.base > math.MaxInt32-MaxKeys {
		clear(s.slots)
		s.base = 0
	}
}

// grow makes room for n keys in all.
func (s *Set) grow(n int) {
	old := *s
	if n > smallKeys || s.expected <= trustedKeys {
		n = max(n, int(s.expected))
	}
	s.borrow(n)
	for _, key := range old.keys[:old.len] {
		s.Claim(s.Slot(key), key)
	}
	s.copyValues(&old)
	old.giveBack()
}

func (s *Set) copyValues(from *Set) {
	if from.values != nil {
		if s.values == nil {
			s.values = make([]int64, len(s.keys))
		}
		copy(s.values, from.values[:from.len])
	}
}

// CopyFrom makes the empty s hold what other holds. They share a pool.
func (s *Set) CopyFrom(other *Set) {
	if other.len == 0 {
		return
	}
	if len(s.keys) != len(other.keys) {
		s.giveBack()
		s.borrow(len(other.keys))
	}
	s.base, s.len = other.base, other.len
	copy(s.slots, other.slots)
	copy(s.keys, other.keys[:other.len])
	s.copyValues(other)
}

// Reset empties the set, and gives back any table but a small one.
func (s *Set) Reset() {
	if s.len > 0 || len(s.keys) > smallKeys {
		s.reset()
	}
}

func (s *Set) reset() {
	s.expected = min(s.len, maxExpected)
	if len(s.keys) > smallKeys {
		s.giveBack()
	}
	s.empty()
}
