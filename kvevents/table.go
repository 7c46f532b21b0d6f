package kvevents

import (
	"iter"
	"math/bits"
	"math/rand/v2"
)

// block is what is remembered about one block in one tier.
type block struct {
	hash, parent uint64
	// copies is how many more times it was stored than removed. It is zero only in an empty slot.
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
	// justComputed marks a device block that ended a computed run in this batch or the one before.
	justComputed
)

func (b *block) is(m mark) bool { return b.marks&m != 0 }

// table is a set of blocks, by hash. Unlike a map, it finds and changes a block
// in one probe, and neither grows nor allocates while blocks come and go. The
// zero table is empty. A pointer into it is valid until the next put or delete.
type table struct {
	slots []block // open addressing; a power of two
	len   int
	// multiplier is random, so that no pattern of hashes is slow in every run.
	multiplier uint64
	shift      uint8
}

const minSlots = 64

func (t *table) home(hash uint64) int {
	high, low := bits.Mul64(hash, t.multiplier)
	return int((high ^ low) * t.multiplier >> (t.shift & 63))
}

// probe returns the slot that has hash, or else the empty one where it belongs.
func (t *table) probe(hash uint64) int {
	i := t.home(hash)
	for t.slots[i].copies != 0 && t.slots[i].hash != hash {
		i = (i + 1) & (len(t.slots) - 1)
	}
	return i
}

// find returns the block, or nil.
func (t *table) find(hash uint64) *block {
	if t.len == 0 {
		return nil
	}
	if b := &t.slots[t.probe(hash)]; b.copies != 0 {
		return b
	}
	return nil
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
	b = &t.slots[t.probe(hash)]
	if b.copies != 0 {
		return b, false
	}
	*b = block{hash: hash, copies: 1}
	t.len++
	return b, true
}

// set adds or replaces a block.
func (t *table) set(b block) {
	slot, _ := t.put(b.hash)
	*slot = b
}

// release takes away one copy of a block, and returns the block as it was, or a zero one.
func (t *table) release(hash uint64) block {
	if t.len == 0 {
		return block{}
	}
	i := t.probe(hash)
	was := t.slots[i]
	if was.copies == 1 {
		t.vacate(i)
	} else if was.copies > 1 {
		t.slots[i].copies--
	}
	return was
}

// delete takes away every copy of a block.
func (t *table) delete(hash uint64) {
	if t.find(hash) != nil {
		t.vacate(t.probe(hash))
	}
}

// vacate empties a slot, and moves back the blocks that had probed past it.
func (t *table) vacate(hole int) {
	mask := len(t.slots) - 1
	for i := (hole + 1) & mask; t.slots[i].copies != 0; i = (i + 1) & mask {
		if (i-t.home(t.slots[i].hash))&mask >= (i-hole)&mask {
			t.slots[hole], hole = t.slots[i], i
		}
	}
	t.slots[hole] = block{}
	t.len--
}

func (t *table) grow() {
	old, size := *t, max(minSlots, 2*len(t.slots))
	*t = table{slots: make([]block, size), len: old.len, multiplier: rand.Uint64() | 1, shift: uint8(64 - bits.TrailingZeros(uint(size)))}
	for b := range old.all() {
		t.slots[t.probe(b.hash)] = b
	}
}

func (t *table) all() iter.Seq[block] {
	return func(yield func(block) bool) {
		for _, b := range t.slots {
			if b.copies != 0 && !yield(b) {
				return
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
	clear(t.slots)
	t.len = 0
}
