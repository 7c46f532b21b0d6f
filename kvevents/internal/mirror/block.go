package mirror

import "math/bits"

// block is what is known about one block, in every tier. It takes 8 bytes.
type block struct {
	// held are the tiers that certainly have it, and doubted those that may.
	held, doubted tierSet
	// copied are the tiers that have stored it more often than they have removed it since.
	copied tierSet
	// endsChunk are the tiers in which a load can end at this block.
	endsChunk tierSet
	// source is the storage from which it entered RAM, until it is loaded, or zero.
	source uint8
	// ancestors is how many blocks before it leave RAM when its removal is announced.
	ancestors uint8
	marks     mark
}

// tierSet has a bit for each tier.
type tierSet uint8

const (
	onGPU   tierSet = 1 << GPU
	inRAM   tierSet = 1 << RAM
	below           = ^onGPU
	storage         = below &^ inRAM
)

// first returns the highest tier of a set that is not empty.
func (s tierSet) first() int { return bits.TrailingZeros8(uint8(s)) }

type mark uint16

const (
	// linked marks a block whose parent is in Mirror.links.
	linked mark = 1 << iota
	// partial marks the hash of a part of a block, which is not counted.
	partial
	// generated marks a block on the GPU that seems to be generated text.
	generated
	// unsettled marks a block that entered the GPU while RAM may or may not have held it.
	unsettled
	// leftRAM marks a block on the GPU that RAM has removed.
	leftRAM
	// deduced marks a block in RAM whose store was not seen, so that a store is no second copy.
	deduced
	// suspected marks a block that is doubted in RAM, which was never seen to store it.
	suspected

	gpuMarks = generated | unsettled | leftRAM
)

func (b *block) is(m mark) bool { return b.marks&m != 0 }

// known returns the tiers that have the block or may have it.
func (b *block) known() tierSet { return b.held | b.doubted }

// hold adds a copy of a block to a tier, and reports whether it is the first.
func (t *Tier) hold(hash uint64, b *block) bool {
	if b.known()&t.in != 0 {
		return t.holdAgain(hash, b)
	}
	b.held |= t.in
	t.held++
	return true
}

func (t *Tier) holdAgain(hash uint64, b *block) bool {
	if b.held&t.in != 0 {
		b.copied |= t.in
		*t.copies.put(hash)++
		return false
	}
	t.drop(hash, b) // Its copies and its chunk are as doubtful as it was.
	b.held |= t.in
	t.held++
	return true
}

// dropCopy takes away a second copy.
func (t *Tier) dropCopy(hash uint64, b *block) {
	copies := t.copies.put(hash)
	if *copies--; *copies == 0 {
		t.copies.delete(hash)
		b.copied &^= t.in
	}
}

// drop takes a block out of a tier.
func (t *Tier) drop(hash uint64, b *block) {
	in := t.in
	if b.copied&in != 0 {
		t.copies.delete(hash)
	}
	if b.held&in != 0 {
		t.held--
	} else if b.doubted&in != 0 {
		t.doubted--
	}
	b.held, b.doubted, b.copied, b.endsChunk = b.held&^in, b.doubted&^in, b.copied&^in, b.endsChunk&^in
	switch t.number {
	case GPU:
		b.marks &^= gpuMarks
	case RAM:
		b.source, b.ancestors, b.marks = 0, 0, b.marks&^(deduced|suspected)
	}
}

// vacateIfUnknown forgets the block in a slot if no tier may have it.
func (m *Mirror) vacateIfUnknown(slot int) {
	s := &m.blocks.slots[slot]
	if s.value.known() != 0 || s.value.is(partial) {
		return
	}
	if s.value.is(linked) {
		m.links.parents.delete(s.hash)
	}
	m.blocks.vacate(slot)
}

// sweep lets change alter every block.
func (m *Mirror) sweep(change func(hash uint64, b *block)) {
	for slot := range m.blocks.all() {
		change(m.blocks.slots[slot].hash, &m.blocks.slots[slot].value)
		m.vacateIfUnknown(slot)
	}
}

// forget takes every block out of a tier, and tells no one.
func (m *Mirror) forget(t *Tier) {
	if t.held+t.doubted > 0 {
		m.sweep(t.drop)
	}
}
