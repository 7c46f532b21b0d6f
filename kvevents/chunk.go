package kvevents

import (
	"cmp"
	"slices"
)

const (
	maxChunkBlocks = 1024
	// enoughListings is how many stores must be equally long to be taken for whole chunks.
	enoughListings = 8
)

// storedBelow handles a run of stores in a lower tier. Such a tier may keep
// several blocks as one chunk. Its events then either list each chunk's blocks,
// or are terse, and leave all but the last to be found from the GPU's events.
func (o *Observer) storedBelow(r *run) {
	t, e := r.tier, &r.first
	t.terse = !e.hasTokens || o.layout.blockTokens > 0 && int(e.blockTokens) > o.layout.blockTokens
	t.offloads = !e.hasTokens || e.group != noGroup
	width := 1
	if !t.terse {
		width = r.width()
		t.learnWidth(width, len(r.hashes)/width)
	}
	if t.reset != nil {
		o.judgeStores(t, r.hashes)
	}
	for chunk := range slices.Chunk(r.hashes, width) {
		for _, hash := range chunk[:width-1] {
			o.storeBelow(t, hash, 0)
		}
		o.storeBelow(t, chunk[width-1], endsChunk)
	}
	if t.terse {
		o.learnChunkBlocks(t, r)
		for i := 0; t.chunkBlocks > 1 && i < len(r.hashes); i++ {
			o.storeRestOfChunk(t, r.hashes[i], 0)
		}
	}
	if t == o.primary && o.joinedLate && t.offloads && t.chunkBlocks > 0 {
		for chunk := range slices.Chunk(r.hashes, width) {
			o.offloaded = append(o.offloaded, chunk[width-1])
		}
	}
	o.tracker.ChunksStored(t.number, o.changed)
}

// storeBelow adds a copy of one block to a lower tier.
func (o *Observer) storeBelow(t *tier, hash uint64, marks mark) *block {
	b, isNew := t.store(hash)
	b.marks |= marks
	if isNew {
		o.changed = append(o.changed, hash)
	}
	if !isNew || t != o.primary {
		return b
	}
	// A block that did not come from the GPU is on its way there from a deeper tier.
	for _, deeper := range o.secondaryTiers() {
		if deeper.find(hash) != nil && o.device.find(hash) == nil {
			if deeper.reset != nil && deeper.held.find(hash) == nil {
				o.survived(deeper)
			}
			b.source, b.marks = uint8(deeper.number), b.marks|promoted
			break
		}
	}
	return b
}

// storeRestOfChunk adds the blocks before a chunk's last, and links them so that they can leave with it.
func (o *Observer) storeRestOfChunk(t *tier, end uint64, marks mark) {
	b, ancestors := t.held.find(end), 0
	for {
		parent, link := o.linkOf(b.hash)
		b.parent, b.marks = parent, b.marks|link
		if link != hasParent || ancestors == t.chunkBlocks-1 {
			break
		}
		b, ancestors = o.storeBelow(t, parent, marks), ancestors+1
	}
	if t.terse {
		t.held.find(end).ancestors = uint16(ancestors)
	}
	if ancestors < t.chunkBlocks-1 {
		t.incomplete, t.turnover = true, 0
	}
}

func (t *tier) canLoadUpTo(b *block) bool { return t.chunkBlocks <= 1 || b.is(endsChunk) }

// learnWidth finds the chunk size of a tier whose events list their blocks.
// Events are chunks only if every one is equally long.
func (t *tier) learnWidth(width, events int) {
	t.uneven = t.uneven || t.listings > 0 && width != t.width
	t.width, t.listings = width, min(t.listings+events, enoughListings)
	t.chunkBlocks = 1
	if t.offloads && !t.uneven && t.listings == enoughListings {
		t.chunkBlocks = min(width, maxChunkBlocks)
	}
}

// learnChunkBlocks finds the chunk size of a terse tier. If the events do not
// give it, it is what divides every distance between two ends of chunks.
func (o *Observer) learnChunkBlocks(t *tier, r *run) {
	if tokens := int(r.first.blockTokens); tokens > 0 {
		if o.layout.blockTokens > 0 {
			t.chunkBlocks = min(max(1, tokens/o.layout.blockTokens), maxChunkBlocks)
		}
		return
	}
	// A few chunks of each run are enough, because most of them follow another.
	const measured = 4
	for i, found := 0, 0; t.chunkBlocks != 1 && i < len(r.hashes) && found < measured; i++ {
		distance := o.distanceToPreviousEnd(t, r.hashes[i])
		for found += min(distance, 1); distance > 0; {
			t.chunkBlocks, distance = distance, t.chunkBlocks%distance
		}
	}
}

// distanceToPreviousEnd counts the blocks back to the end of a chunk or the
// start of the prompt. It is 0 if neither is within one chunk.
func (o *Observer) distanceToPreviousEnd(t *tier, hash uint64) int {
	for distance := 1; distance <= cmp.Or(t.chunkBlocks, maxChunkBlocks); distance++ {
		parent, link := o.linkOf(hash)
		if link == 0 {
			break
		}
		if before := t.find(parent); link == startsPrompt || before != nil && before.is(endsChunk) {
			return distance
		}
		hash = parent
	}
	return 0
}

// linkOf returns what comes before a block: hasParent and the parent, startsPrompt, or 0 if it is unknown.
func (o *Observer) linkOf(hash uint64) (parent uint64, link mark) {
	const links = hasParent | startsPrompt
	b := o.device.find(hash)
	if b == nil {
		if b = o.primary.held.find(hash); b == nil || !b.is(links) {
			b = o.departed.find(hash)
		}
	}
	if b == nil {
		return 0, 0
	}
	return b.parent, b.marks & links
}

// departed are the blocks that left the GPU last. vLLM can announce that before
// it announces their chunk, whose blocks are then found here.
type departed struct {
	blocks []block
	// index has the first indexed of them. It is seldom needed, so it is built on demand.
	index   table
	indexed int
}

func (o *Observer) noteDeparture(b *block) {
	if o.primary.chunkBlocks != 1 {
		o.departed.blocks = append(o.departed.blocks, *b)
	}
}

func (d *departed) find(hash uint64) *block {
	for ; d.indexed < len(d.blocks); d.indexed++ {
		d.index.set(&d.blocks[d.indexed])
	}
	return d.index.find(hash)
}

// forgetOldest is called between batches.
func (d *departed) forgetOldest() {
	const kept = 2048
	if len(d.blocks) > 2*kept {
		d.blocks = append(emptied(d.blocks), d.blocks[len(d.blocks)-kept:]...)
		d.index.empty()
		d.indexed = 0
	}
}
