package keyset

import (
	"math/bits"
	"math/rand/v2"
	"sync"

	"github.com/tierstat/tierstat/lookup"
)

// A table of class c has 2^c groups.
const (
	minClass = 4
	maxClass = 20
	// smallClass and below is worth keeping for any request.
	smallClass = 6
	// modestClass and below may be kept out of the garbage collector's reach.
	modestClass = 12
)

type table struct {
	control []uint64
	keys    [][slots]lookup.Key
	values  []int64 // made on first use
}

func (t *table) value(at uint64) *int64 {
	if t.values == nil {
		t.values = make([]int64, len(t.keys)*slots)
	}
	return &t.values[at]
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

func (s *Set) class() int { return 64 - int(s.shift) }

// borrow replaces s with an empty set on a table of the given class.
func (s *Set) borrow(class int) {
	t, _ := s.pool.classes[class].Get().(*table)
	if t == nil {
		t = &table{control: make([]uint64, 1<<class), keys: make([][slots]lookup.Key, 1<<class)}
	}
	s.table, s.control, s.keys = t, t.control, t.keys
	s.shift, s.room = uint8(64-class), keysPerGroup<<class
}

func (s *Set) giveBack() {
	if s.table != nil {
		clear(s.control)
		s.pool.classes[s.class()].Put(s.table)
		*s = s.pool.NewSet()
	}
}

// grow makes room for n keys in all, and reports whether there is any now.
func (s *Set) grow(n int) bool {
	class := max(minClass, bits.Len(uint(n-1)/keysPerGroup))
	if s.Len() > 0 {
		class = max(class, s.class()+2) // moving keys costs as much as adding them, so do it rarely
	}
	if len(s.control) == 1<<maxClass {
		return s.room > 0
	}
	old := *s
	s.borrow(min(class, maxClass))
	old.addTo(s)
	old.giveBack()
	return true
}

func (s *Set) addTo(other *Set) {
	for group, control := range s.control {
		for slot := uint64(1); slot <= control%slots; slot++ {
			if key := s.keys[group][slot]; s.table.values == nil {
				other.Add(key)
			} else {
				*other.Put(key) = *s.table.value(uint64(group)*slots + slot)
			}
		}
	}
}

// CopyFrom makes the empty s hold what other holds. They share a pool.
func (s *Set) CopyFrom(other *Set) {
	if other.Len() == 0 {
		return
	}
	s.giveBack()
	s.borrow(other.class())
	s.room = other.room
	copy(s.control, other.control)
	copy(s.keys, other.keys)
	if other.table.values != nil {
		s.table.values = append(s.table.values[:0], other.table.values...)
	}
}

// Reset empties the set. It keeps a table that was well used, since the next
// request is probably alike, and reports whether that table is a large one.
func (s *Set) Reset() (large bool) {
	return s.table != nil && s.reset()
}

func (s *Set) reset() (large bool) {
	if s.class() > smallClass && s.Len() < len(s.control)/4 {
		s.giveBack()
		return false
	}
	if s.Len() > 0 {
		clear(s.control)
		s.room = len(s.control) * keysPerGroup
	}
	return s.class() > modestClass
}
