package keyset

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"sync"

	"github.com/tierstat/tierstat/lookup"
)

// A table of class c holds 2^c keys.
const (
	minClass = 6
	maxClass = 22
	// MaxKeys is the most that a Set holds.
	MaxKeys = 1 << maxClass
)

func newTable(class int) *table {
	slotsPerKey := 8
	if class > 12 {
		slotsPerKey = 4 // past the CPU's caches, misses cost more than collisions
	}
	return &table{slots: make([]uint32, slotsPerKey<<class), keys: make([]lookup.Key, 1<<class)}
}

// Pool lends tables by size, so that a set's memory follows its own keys and
// not the largest request that ever used it. The collector frees idle ones.
type Pool struct {
	seed    uint64 // random, so that no prompt can be chosen to collide
	classes [maxClass + 1]sync.Pool
}

// NewPool returns an empty pool.
func NewPool() *Pool { return &Pool{seed: rand.Uint64()} }

// NewSet returns an empty set, which holds no memory until its first key.
func (p *Pool) NewSet() Set { return Set{seed: p.seed, pool: p} }

func classFor(keys int) int { return bits.Len(uint(keys - 1)) }

// borrow replaces s with an empty set that has room for n keys, or MaxKeys.
func (s *Set) borrow(n int) {
	class := min(max(classFor(n), minClass), maxClass)
	if s.box, _ = s.pool.classes[class].Get().(*table); s.box == nil {
		s.box = newTable(class)
	}
	s.table, s.len = *s.box, 0
}

func (s *Set) giveBack() {
	if s.box != nil {
		s.empty()
		*s.box = s.table
		s.pool.classes[classFor(len(s.keys))].Put(s.box)
		*s = s.pool.NewSet()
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

// Reset empties the set. It keeps a table that was well used, since the next
// request is probably alike, and returns how many keys that has room for.
func (s *Set) Reset() (room int) {
	if s.box == nil {
		return 0
	}
	return s.reset()
}

func (s *Set) reset() (room int) {
	if len(s.keys) > max(8*s.Len(), 4<<minClass) {
		s.giveBack()
	}
	s.empty()
	return len(s.keys)
}
