// Package keyset remembers the keys that one request has seen on one tier.
//
// It is the inner loop of every lookup, and differs from a Go map in three
// ways. It never deletes. It is so sparse that a new key nearly always finds
// its slot free, which the CPU predicts. And it empties in constant time.
package keyset

import (
	"math/bits"

	"github.com/tierstat/tierstat/lookup"
)

// Set is a set of keys, each with an optional value. Its owner locks it.
type Set struct {
	table
	len uint32
	// expected is the length before the last Reset. The next request is probably
	// alike, and starting at its size spares moving the keys as the set grows.
	expected uint32
	seed     uint64
	box      *table // carries the table to and from the pool; nil until the first key
	pool     *Pool
}

type table struct {
	// slots is open-addressed. A slot above base stands for keys[slot-base-1],
	// and any other is free, so raising base frees them all.
	slots  []uint32
	base   uint32
	keys   []lookup.Key // in order of arrival; as long as the table may hold
	values []int64      // beside keys; made on first use
}

// Len returns the number of keys.
func (s *Set) Len() int { return int(s.len) }

// Full reports whether the set holds MaxKeys, and so takes no more.
func (s *Set) Full() bool { return s.len == MaxKeys }

// HasRoom reports whether a key fits without growing.
func (s *Set) HasRoom() bool { return int(s.len) < len(s.keys) }

// hash folds the middle of the product, so that sequential and high-bit keys both spread.
func (s *Set) hash(key lookup.Key) uint {
	hi, lo := bits.Mul64(key^s.seed, 0x9e3779b97f4a7c15)
	return uint(hi ^ lo>>32)
}

// Slot returns the slot that holds key or is free for it. The set has a table.
func (s *Set) Slot(key lookup.Key) *uint32 {
	for i := s.hash(key); ; i++ {
		slot := &s.slots[i&uint(len(s.slots)-1)]
		if *slot <= s.base || s.keys[*slot-s.base-1] == key {
			return slot
		}
	}
}

// Claim stores key and reports true, if its slot is free. The set HasRoom.
// Slot and Claim are Place in two halves that are small enough to inline.
func (s *Set) Claim(slot *uint32, key lookup.Key) bool {
	if *slot > s.base {
		return false
	}
	n := s.len
	s.keys[n] = key
	s.len, *slot = n+1, s.base+n+1
	return true
}

// AddAnswers adds the keys whose result is Hit or Miss, and skips those that
// are HitPending. It returns how many keys it went through, and the hits among
// the new ones. It stops at any other result, and where it would have to grow.
func (s *Set) AddAnswers(keys []lookup.Key, results []lookup.Result) (done, hits int) {
	if len(keys) > len(s.keys) && len(s.keys) < MaxKeys {
		s.grow(len(keys))
	}
	// The loop is Place with no call in it, so that the table stays in registers.
	results = results[:len(keys)]
	slots, n := s.slots, uint(s.len)
	if len(slots) == 0 {
		return 0, 0
	}
	mask := uint(len(slots) - 1)
	for ; done < len(keys); done++ {
		key, hit := keys[done], uint(results[done])-uint(lookup.Miss)
		if hit > 1 {
			if hit == uint(lookup.HitPending-lookup.Miss) {
				continue
			}
			break
		}
		slot := &slots[s.hash(key)&mask]
		if *slot > s.base {
			if slot = s.Slot(key); *slot > s.base {
				continue
			}
		}
		if n >= uint(len(s.keys)) {
			break
		}
		s.keys[n] = key
		n++
		*slot = s.base + uint32(n)
		hits += int(hit)
	}
	s.len = uint32(n)
	return done, hits
}

// Place returns the place of key in the order of arrival, and adds it if it is
// new. The place is -1 if it is new and the set is Full.
func (s *Set) Place(key lookup.Key) (place int, added bool) {
	if !s.HasRoom() && !s.Full() {
		s.grow(s.Len() + 1)
	}
	slot := s.Slot(key)
	if *slot > s.base {
		return int(*slot - s.base - 1), false
	}
	if s.Full() {
		return -1, false
	}
	return s.Len(), s.Claim(slot, key)
}

// Values returns a value for each place, which the set only stores and copies.
// The slice is good until the next key is added.
func (s *Set) Values() []int64 {
	if s.values == nil {
		s.values = make([]int64, len(s.keys))
	}
	return s.values
}
