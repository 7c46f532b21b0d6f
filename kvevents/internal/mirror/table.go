package mirror

import (
	"iter"
	"math/bits"
	"math/rand/v2"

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
	// prefetched keeps the compiler from dropping the loads of prefetch.
	prefetched uint64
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
	// A table of up to sparseBuckets is at most half full, which keeps probes short.
	// A larger one fills to four fifths, to save memory.
	sparseBuckets = 1 << 12
	// From largeBuckets on, a table grows by half rather than doubling.
	largeBuckets = 1 << 18
	// cachedBuckets is the most that stay in the processor's cache without help.
	cachedBuckets = 1 << 8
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

// find returns the value, or nil.
func (t *table[V]) find(hash uint64) *V {
	if slot := t.search(hash); slot >= 0 {
		return &t.slots[slot].value
	}
	return nil
}

// put returns the value, which it first adds as zero if it is new.
func (t *table[V]) put(hash uint64) *V {
	if slot := t.search(hash); slot >= 0 {
		return &t.slots[slot].value
	}
	return t.insert(hash)
}

// insert adds a hash that is new.
func (t *table[V]) insert(hash uint64) *V {
	if t.len >= t.full {
		t.grow()
	}
	at, tag := t.home(hash)
	for t.buckets[at].tags.Free() == 0 {
		t.buckets[at].passed++
		at = t.next(at)
	}
	b := &t.buckets[at]
	i := b.tags.Free().First()
	b.tags.Take(i, tag)
	t.len++
	s := &t.slots[at*tags.Slots+i]
	*s = slot[V]{hash: hash}
	return &s.value
}

// vacate empties a slot.
func (t *table[V]) vacate(slot int) {
	at := slot / tags.Slots
	for home, _ := t.home(t.slots[slot].hash); home != at; home = t.next(home) {
		t.buckets[home].passed--
	}
	t.buckets[at].tags.Release(slot % tags.Slots)
	t.len--
}

func (t *table[V]) delete(hash uint64) {
	if slot := t.search(hash); slot >= 0 {
		t.vacate(slot)
	}
}

// prefetch loads the memory that finding or adding these hashes will need.
// Its loads do not wait for each other, so their cache misses overlap.
func (t *table[V]) prefetch(hashes []uint64) {
	if len(t.buckets) <= cachedBuckets {
		return
	}
	loaded := uint64(0)
	for _, hash := range hashes {
		at, tag := t.home(hash)
		group := t.buckets[at].tags
		likely := group.Matching(tag)
		if likely == 0 {
			likely = group.Free()
		}
		loaded += t.slots[at*tags.Slots+likely.First()].hash
	}
	t.prefetched = loaded
}

func (t *table[V]) grow() {
	old, buckets := *t, max(minBuckets, len(t.buckets)+max(min(len(t.buckets), largeBuckets/2), len(t.buckets)/2))
	slots := buckets * tags.Slots
	*t = table[V]{buckets: make([]bucket, buckets), slots: make([]slot[V], slots), full: slots / 5 * 4, multiplier: rand.Uint64() | 1}
	if buckets <= sparseBuckets {
		t.full = slots / 2
	}
	for i := range old.all() {
		*t.insert(old.slots[i].hash) = old.slots[i].value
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
