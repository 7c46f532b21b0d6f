package kvevents

import (
	"iter"
	"math/bits"
	"math/rand/v2"

	"github.com/tierstat/tierstat/internal/tags"
)

// block is what is remembered about one block in one tier.
type block struct {
	hash, parent uint64
	// copies is how many more times it was stored than removed.
	copies uint32
	// ancestors is how many blocks before it leave the tier when its removal is announced.
	ancestors uint16
	// source is the tier that it came from, where a mark says so.
	source uint8
	marks  mark
}

type mark uint8

const (
	hasParent mark = 1 << iota
	startsPrompt
	endsChunk
	// deduced marks a block whose store was not seen, so that a store is not a second copy.
	deduced
	// leftPrimary marks a device block that the primary tier has removed.
	leftPrimary
	// loadInDoubt marks a device block that was loaded only if its source survived a reset.
	loadInDoubt
	// promoted marks a primary block that came from its source and has not been loaded yet.
	promoted
	// passedOver marks a device block that ended a step, and was computed although a lower tier held it.
	passedOver
)

func (b *block) is(m mark) bool { return b.marks&m != 0 }

// table is a set of blocks, by hash. Unlike a map, it finds and changes a block
// in one probe, and neither grows nor allocates while blocks come and go. The
// zero table is empty. A pointer into it is valid until the next put.
type table struct {
	buckets []bucket // a power of two
	slots   []block  // bucketSlots for each bucket
	len     int
	// multiplier is random, so that no pattern of hashes is slow in every run.
	multiplier uint64
	// prefetched keeps the compiler from dropping the loads of prefetch.
	prefetched uint64
}

// bucket lets a probe compare eight slots at once, with no branch to mispredict.
type bucket struct {
	tags tags.Group
	// passed counts the blocks that found this bucket full and went on. If it is zero, a search ends here.
	passed int
}

const (
	bucketSlots = tags.Slots
	minBuckets  = 8
)

func (t *table) home(hash uint64) (at int, tag tags.Tag) {
	high, low := bits.Mul64(hash, t.multiplier)
	mixed := (high ^ low) * t.multiplier
	return int(mixed>>33) & (len(t.buckets) - 1), tags.Of(mixed >> 26)
}

func (t *table) next(at int) int { return (at + 1) & (len(t.buckets) - 1) }

// search returns the slot that has hash, or -1.
func (t *table) search(hash uint64, at int, tag tags.Tag) (slot int) {
	for range t.buckets {
		b := &t.buckets[at]
		for same := b.tags.Matching(tag); same != 0; same = same.Rest() {
			if slot = at*bucketSlots + same.First(); t.slots[slot].hash == hash {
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

// occupy returns an empty slot, which it marks as taken.
func (t *table) occupy(at int, tag tags.Tag) *block {
	for t.buckets[at].tags.Free() == 0 {
		t.buckets[at].passed++
		at = t.next(at)
	}
	b := &t.buckets[at]
	i := b.tags.Free().First()
	b.tags.Take(i, tag)
	t.len++
	return &t.slots[at*bucketSlots+i]
}

// vacate empties the slot of a block whose search began at home.
func (t *table) vacate(home, slot int) {
	at := slot / bucketSlots
	for ; home != at; home = t.next(home) {
		t.buckets[home].passed--
	}
	t.buckets[at].tags.Release(slot % bucketSlots)
	t.len--
}

// find returns the block, or nil.
func (t *table) find(hash uint64) *block {
	if t.len == 0 {
		return nil
	}
	return t.findInBuckets(hash)
}

// findInBuckets is apart from find, so that the check for an empty table is inlined.
func (t *table) findInBuckets(hash uint64) *block {
	home, tag := t.home(hash)
	if slot := t.search(hash, home, tag); slot >= 0 {
		return &t.slots[slot]
	}
	return nil
}

// prefetch loads the memory that finding or adding these blocks will need.
// Its loads do not wait for each other, so their cache misses overlap.
func (t *table) prefetch(hashes []uint64) {
	if t.len == 0 {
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
		loaded += t.slots[at*bucketSlots+likely.First()].hash
	}
	t.prefetched = loaded
}

// parentOf returns the block before b, or nil.
func (t *table) parentOf(b *block) *block {
	if !b.is(hasParent) {
		return nil
	}
	return t.find(b.parent)
}

// put returns the block, which it first adds with one copy if it is new.
func (t *table) put(hash uint64) (b *block, isNew bool) {
	if t.len >= len(t.slots)/4*3 {
		t.grow()
	}
	home, tag := t.home(hash)
	if slot := t.search(hash, home, tag); slot >= 0 {
		return &t.slots[slot], false
	}
	b = t.occupy(home, tag)
	*b = block{hash: hash, copies: 1}
	return b, true
}

// set adds or replaces a block.
func (t *table) set(b *block) {
	slot, _ := t.put(b.hash)
	*slot = *b
}

// release takes away one copy of a block and returns it, or nil. With its last
// copy the block leaves the table, but it can still be read until the next put.
func (t *table) release(hash uint64) *block {
	if t.len == 0 {
		return nil
	}
	home, tag := t.home(hash)
	slot := t.search(hash, home, tag)
	if slot < 0 {
		return nil
	}
	b := &t.slots[slot]
	if b.copies--; b.copies == 0 {
		t.vacate(home, slot)
	}
	return b
}

// delete takes away every copy of a block.
func (t *table) delete(hash uint64) {
	if b := t.find(hash); b != nil {
		b.copies = 1
		t.release(hash)
	}
}

func (t *table) grow() {
	old, buckets := *t, max(minBuckets, 2*len(t.buckets))
	*t = table{buckets: make([]bucket, buckets), slots: make([]block, buckets*bucketSlots), multiplier: rand.Uint64() | 1}
	for b := range old.all() {
		*t.occupy(t.home(b.hash)) = *b
	}
}

func (t *table) all() iter.Seq[*block] {
	return func(yield func(*block) bool) {
		for at, b := range t.buckets {
			for taken := b.tags.Taken(); taken != 0; taken = taken.Rest() {
				if !yield(&t.slots[at*bucketSlots+taken.First()]) {
					return
				}
			}
		}
	}
}

// absorb moves all of other's blocks into t. The two have no block in common.
func (t *table) absorb(other *table) {
	if other.len > t.len {
		*t, *other = *other, *t
	}
	for b := range other.all() {
		t.set(b)
	}
	*other = table{}
}

// empty removes every block and keeps the memory.
func (t *table) empty() {
	if t.len > 0 {
		clear(t.buckets)
		t.len = 0
	}
}
