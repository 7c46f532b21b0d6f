package mirror

import (
	"iter"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/tierstat/tierstat/internal/tags"
)

// table holds a value for each of some hashes. Unlike a map, it finds and changes
// a value in one probe, and neither grows nor allocates while hashes come and go.
// The zero table is empty. A pointer into it is valid until the next put.
type table[V any] struct {
	buckets []bucket
	slots   []slot[V] // tags.Slots for each bucket
	len     int
	full    int // the len at which it grows
	// multiplier is random, so that no pattern of hashes is slow in every run.
	multiplier uint64
	// prefetched keeps the compiler from dropping the first loads of searchAll.
	prefetched tags.Group
}

type slot[V any] struct {
	hash  uint64
	value V
}

// bucket lets a probe compare eight slots at once, with no branch to mispredict.
type bucket struct {
	tags tags.Group
	// passed counts the hashes that found this bucket full and went on. If it is zero, a search ends here.
	passed int
}

const (
	minBuckets = 8
	// From largeBuckets on, a table grows by half rather than doubling.
	largeBuckets = 1 << 18
)

func (t *table[V]) home(hash uint64) (at int, tag tags.Tag) {
	high, low := bits.Mul64(hash, t.multiplier)
	mixed := (high ^ low) * t.multiplier
	return int(mixed >> 32 * uint64(len(t.buckets)) >> 32), tags.Of(mixed >> 25)
}

func (t *table[V]) next(at int) int {
	if at++; at == len(t.buckets) {
		return 0
	}
	return at
}

// search returns the slot that has hash, or -1.
func (t *table[V]) search(hash uint64) (slot int) {
	if t.len == 0 {
		return -1
	}
	at, tag := t.home(hash)
	for range t.buckets {
		b := &t.buckets[at]
		for same := b.tags.Matching(tag); same != 0; same = same.Rest() {
			if slot = at*tags.Slots + same.First(); t.slots[slot].hash == hash {
				return slot
			}
		}
		if b.passed == 0 {
			break
		}
		at = t.next(at)
	}
	return -1
}

// searchAll replaces slots with the slot of each hash, or -1. With add, it first adds those that are new.
// One loop over all lets their cache misses overlap, and nearly every hash is settled in its home bucket.
func (t *table[V]) searchAll(hashes []uint64, add bool, slots []int) []int {
	for t.len+len(hashes) > t.full && add || t.full == 0 {
		t.grow()
	}
	slots = slices.Grow(slots[:0], len(hashes))[:len(hashes)]
	loaded := tags.Group(0)
	for i, hash := range hashes {
		at, tag := t.home(hash)
		slots[i], loaded = at<<8|int(tag), loaded|t.buckets[at].tags
	}
	t.prefetched = loaded
	for i, hash := range hashes {
		at, tag := slots[i]>>8, tags.Tag(uint8(slots[i]))
		b := &t.buckets[at]
		same, free := b.tags.Matching(tag), b.tags.Free()
		found := at*tags.Slots + same.First()
		switch {
		case same != 0 && t.slots[found].hash == hash:
		case add && same == 0 && b.passed == 0 && free != 0:
			found = t.take(at, free.First(), tag, hash)
		case add:
			found = t.add(hash)
		default:
			found = t.search(hash)
		}
		slots[i] = found
	}
	return slots
}

// find returns the value, or nil.
func (t *table[V]) find(hash uint64) *V {
	if slot := t.search(hash); slot >= 0 {
		return &t.slots[slot].value
	}
	return nil
}

// put returns the value, which it first adds as zero if it is new.
func (t *table[V]) put(hash uint64) *V {
	found := t.add(hash)
	return &t.slots[found].value
}

// add returns the slot of a hash, which it first adds if it is new.
func (t *table[V]) add(hash uint64) (slot int) {
	if slot = t.search(hash); slot >= 0 {
		return slot
	}
	if t.len >= t.full {
		t.grow()
	}
	at, tag := t.home(hash)
	for t.buckets[at].tags.Free() == 0 {
		t.buckets[at].passed++
		at = t.next(at)
	}
	return t.take(at, t.buckets[at].tags.Free().First(), tag, hash)
}

func (t *table[V]) take(at, way int, tag tags.Tag, hash uint64) int {
	t.buckets[at].tags.Take(way, tag)
	t.len++
	t.slots[at*tags.Slots+way] = slot[V]{hash: hash}
	return at*tags.Slots + way
}

// vacate empties a slot.
func (t *table[V]) vacate(slot int) {
	at := int(uint(slot) / tags.Slots)
	// A hash that is not in its home bucket has passed the one before.
	if at == 0 || t.buckets[at-1].passed > 0 {
		for home, _ := t.home(t.slots[slot].hash); home != at; home = t.next(home) {
			t.buckets[home].passed--
		}
	}
	t.buckets[at].tags.Release(slot & (tags.Slots - 1))
	t.len--
}

func (t *table[V]) delete(hash uint64) {
	if slot := t.search(hash); slot >= 0 {
		t.vacate(slot)
	}
}

func (t *table[V]) grow() {
	old, buckets := *t, max(minBuckets, len(t.buckets)+max(min(len(t.buckets), largeBuckets/2), len(t.buckets)/2))
	slots := buckets * tags.Slots
	*t = table[V]{buckets: make([]bucket, buckets), slots: make([]slot[V], slots), full: slots / 5 * 4, multiplier: rand.Uint64() | 1}
	for i := range old.all() {
		*t.put(old.slots[i].hash) = old.slots[i].value
	}
}

// all yields the slots that are taken. The loop may vacate them.
func (t *table[V]) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for at, b := range t.buckets {
			for taken := b.tags.Taken(); taken != 0; taken = taken.Rest() {
				if !yield(at*tags.Slots + taken.First()) {
					return
				}
			}
		}
	}
}

// empty removes every hash and keeps the memory.
func (t *table[V]) empty() {
	if t.len > 0 {
		clear(t.buckets)
		t.len = 0
	}
}
