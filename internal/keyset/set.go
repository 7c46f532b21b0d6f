// Package keyset remembers the keys that one request has seen on one tier.
//
// It is the inner loop of every lookup. Unlike a Go map it never deletes, so an
// insert is one load, a few word operations and two stores, with no branch that
// depends on the key.
package keyset

import (
	"math/bits"

	"github.com/tierstat/tierstat/lookup"
)

// A group's control word has its number of keys in byte 0, and in byte i the
// tag of the key in slot i. Tags have their top bit set, so they never match
// an empty slot or the count.
const (
	slots     = 8 // slot 0 is unused
	everyByte = 0x0101010101010101
	topBits   = 0x8080808080808080
	// keysPerGroup is the load at which a table grows; few groups are full by then.
	keysPerGroup = 3
)

// MaxKeys is the most that a Set holds.
const MaxKeys = keysPerGroup << maxClass

// Set is a set of keys, each with an optional value. Its owner locks it.
type Set struct {
	control []uint64
	keys    [][slots]lookup.Key
	shift   uint8 // from a hash to its group
	room    int   // keys that fit before it grows
	seed    uint64
	table   *table // what control and keys point into; nil until the first key
	pool    *Pool
}

// Len returns the number of keys.
func (s *Set) Len() int { return len(s.control)*keysPerGroup - s.room }

// hash mixes twice, so that sequential, strided and high-bit keys all spread.
func hash(key, seed uint64) uint64 {
	hi, lo := bits.Mul64(key^seed, 0x9e3779b97f4a7c15)
	return (hi ^ lo) * 0x9e3779b97f4a7c15
}

func tagOf(hash uint64) uint64 { return uint64(uint8(hash>>32) | 0x80) }

// matches marks the top bit of each byte that holds tag, and rarely of others.
func matches(control, tag uint64) uint64 {
	x := control ^ tag*everyByte
	return (x - everyByte) &^ x & topBits
}

func full(control uint64) bool { return (control+1)%slots == 0 }

// push puts key in the next slot of a group that is not full.
func push(control *uint64, keys *[slots]lookup.Key, tag uint64, key lookup.Key) {
	next := *control + 1
	keys[next%slots] = key
	*control = next | tag<<(next*8%64)
}

func firstMatch(matches uint64) uint64 { return uint64(bits.TrailingZeros64(matches)) / 8 % slots }

// Add inserts key and reports whether it is new. A full set takes nothing.
func (s *Set) Add(key lookup.Key) bool {
	if s.room > 0 {
		h := hash(key, s.seed)
		group, tag := h>>(s.shift%64), tagOf(h)
		control, keys := &s.control[group], &s.keys[group]
		found := matches(*control, tag)
		if found == 0 && !full(*control) {
			push(control, keys, tag, key)
			s.room--
			return true
		}
		if found != 0 && keys[firstMatch(found)] == key {
			return false
		}
	}
	_, added := s.insert(key)
	return added
}

// AddAnswers adds keys for as long as their results are Hit or Miss. It returns
// how many it went through, how many of those were new, and how many of the new
// ones were hits. It may stop early, but only a full set or another result stops
// it at the first key.
func (s *Set) AddAnswers(keys []lookup.Key, results []lookup.Result) (done, added, hits int) {
	if s.room == 0 || s.room+s.Len() < len(keys) {
		s.grow(max(len(keys), s.Len()+1))
	}
	before := s.room
	done, hits = s.addRun(keys[:min(len(keys), s.room)], results)
	return done, before - s.room, hits
}

// addRun is Add's fast path as a loop, which keeps the table in registers. All
// of keys fit.
func (s *Set) addRun(keys []lookup.Key, results []lookup.Result) (i, hits int) {
	results = results[:len(keys)]
	for ; i < len(keys); i++ {
		hit := int(results[i] - lookup.Miss)
		if hit > 1 {
			break
		}
		key := keys[i]
		h := hash(key, s.seed)
		group, tag := h>>(s.shift%64), tagOf(h)
		control, groupKeys := &s.control[group], &s.keys[group]
		found := matches(*control, tag)
		if found == 0 && !full(*control) {
			push(control, groupKeys, tag, key)
			s.room--
			hits += hit
		} else if found == 0 || groupKeys[firstMatch(found)] != key {
			if _, added := s.insert(key); added {
				hits += hit
			}
		}
	}
	return i, hits
}

// Has reports whether key is in the set.
func (s *Set) Has(key lookup.Key) bool {
	if s.table == nil {
		return false
	}
	_, slot := s.find(key, hash(key, s.seed))
	return slot != 0
}

// Full reports whether the set holds MaxKeys.
func (s *Set) Full() bool { return s.room == 0 && len(s.control) == 1<<maxClass }

// Put inserts key and returns where to store its value, or nil if it is not new.
func (s *Set) Put(key lookup.Key) *int64 {
	at, added := s.insert(key)
	if !added {
		return nil
	}
	return s.table.value(at)
}

// Get returns the value that was Put for key.
func (s *Set) Get(key lookup.Key) (value int64, found bool) {
	if s.table == nil {
		return 0, false
	}
	group, slot := s.find(key, hash(key, s.seed))
	if slot == 0 {
		return 0, false
	}
	return *s.table.value(group*slots + slot), true
}

// find returns key's group and slot, or else the group with room for it and slot 0.
func (s *Set) find(key lookup.Key, h uint64) (group, slot uint64) {
	for group = h >> (s.shift % 64); ; group = (group + 1) & uint64(len(s.control)-1) {
		control := s.control[group]
		for found := matches(control, tagOf(h)); found != 0; found &= found - 1 {
			if slot = firstMatch(found); s.keys[group][slot] == key {
				return group, slot
			}
		}
		if !full(control) {
			return group, 0
		}
	}
}

func (s *Set) insert(key lookup.Key) (at uint64, added bool) {
	if s.room == 0 && !s.grow(s.Len()+1) {
		return 0, false
	}
	h := hash(key, s.seed)
	group, slot := s.find(key, h)
	if slot != 0 {
		return 0, false
	}
	push(&s.control[group], &s.keys[group], tagOf(h), key)
	s.room--
	return group*slots + s.control[group]%slots, true
}
