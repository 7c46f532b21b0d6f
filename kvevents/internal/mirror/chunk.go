package mirror

import (
	"cmp"
	"math"

	"github.com/tierstat/tierstat/kvevents/internal/events"
)

// maxChunkBlocks is what block.ancestors can count.
const maxChunkBlocks = math.MaxUint8 + 1

// chunking is how a lower tier of vLLM keeps several blocks as one chunk. Its events either
// list each chunk's blocks, or are terse, and leave all but the last to be found from the GPU's.
type chunking struct {
	terse bool
	// chunkBlocks is how many blocks it stores and loads as one, or 0 while that is unknown.
	chunkBlocks int
	// ends are its terse stores in this batch, and chunkTokens is the size that they gave, if any.
	ends        []uint64
	chunkTokens int
}

func (m *Mirror) mayHaveTerseChunks() bool {
	for i := RAM; i < m.used; i++ {
		if t := &m.tiers[i]; t.terse && t.chunkBlocks != 1 {
			return true
		}
	}
	return !m.SGLang && m.tiers[RAM].chunkBlocks == 0
}

// learnChunking returns how many of a row's hashes belong to each chunk.
func (m *Mirror) learnChunking(t *Tier, e *events.Event) (width int) {
	if t.terse = !e.HasTokens || m.BlockTokens > 0 && int(e.BlockTokens) > m.BlockTokens; t.terse {
		return 1
	}
	// Only vLLM's connector lists chunks, and then every store is equally long.
	if width = int(e.Width); e.Group == events.NoGroup || t.chunkBlocks != 0 && t.chunkBlocks != width {
		width = 1
	}
	t.chunkBlocks = width
	return width
}

// finishChunks adds the blocks that a terse tier's stores in this batch left out. It waits
// for the batch's end, because the stores come in no order.
func (m *Mirror) finishChunks(t *Tier) {
	before := t.chunkBlocks
	if m.learnTerseChunk(t); t.chunkBlocks < before && t.number == RAM {
		// What seemed one chunk was several, of which RAM has only the last for sure.
		var ends []uint64
		m.sweep(func(hash uint64, b *block) {
			if b.ancestors > 0 {
				ends = append(ends, hash)
			}
		})
		for _, end := range ends {
			m.releaseRestOfChunk(t, end)
		}
		m.listener.Evicted(RAM, m.tell())
		t.ends = append(t.ends, ends...)
	}
	for i := 0; t.chunkBlocks > 1 && i < len(t.ends); i++ {
		m.storeRestOfChunk(t, t.ends[i])
	}
	m.listener.Stored(t.number, m.tell())
	t.ends, t.peak = events.Emptied(t.ends), max(t.peak, t.held)
}

// storeRestOfChunk adds those blocks before a chunk's last that are known and not yet added.
// It links them, so that they can leave with it.
func (m *Mirror) storeRestOfChunk(t *Tier, end uint64) {
	found := m.blocks.find(end)
	if found == nil || found.held&t.in == 0 {
		return
	}
	last, hash, ancestors := *found, end, 0
	for ; ancestors < t.chunkBlocks-1; ancestors++ {
		parent, known := m.links.parentOf(hash)
		if !known || parent == hash {
			break
		}
		*m.links.parents.put(hash) = parent
		m.blocks.put(hash).marks |= linked
		if hash = parent; t.number != RAM || ancestors >= int(last.ancestors) {
			b := m.blocks.put(hash)
			isNew := b.held&inRAM == 0
			if m.storeBelow(t, hash, b); isNew && t.number == RAM {
				b.source = last.source
			}
		}
	}
	if t.number == RAM && t.terse && ancestors > int(last.ancestors) {
		m.blocks.put(end).ancestors = uint8(ancestors)
	}
}

// completeChunks adds the rest of the chunks that RAM got before the GPU showed their
// blocks, as it does those that come from storage.
func (m *Mirror) completeChunks(hashes []uint64) (added bool) {
	t := &m.tiers[RAM]
	if !t.terse || t.chunkBlocks <= 1 {
		return false
	}
	for _, hash := range hashes {
		if b := m.blocks.find(hash); b != nil && b.held&b.endsChunk&inRAM != 0 && int(b.ancestors) < t.chunkBlocks-1 {
			m.storeRestOfChunk(t, hash)
			added = true
		}
	}
	m.listener.Stored(RAM, m.tell())
	return added
}

// releaseRestOfChunk takes away the blocks before a chunk's last.
func (m *Mirror) releaseRestOfChunk(t *Tier, hash uint64) {
	end, n := m.blocks.find(hash), t.chunkBlocks-1
	if end == nil {
		return
	}
	if t.number == RAM {
		n, end.ancestors = int(end.ancestors), 0
	}
	parent, known := m.links.parentOf(hash)
	for ; n > 0 && known && parent != hash; n-- {
		slot := m.blocks.search(parent)
		if slot < 0 || m.blocks.slots[slot].value.known()&t.in == 0 {
			break
		}
		child := parent
		parent, known = m.links.parentOf(child)
		known = known && parent != child
		m.release(t, slot)
	}
}

// learnTerseChunk finds the chunk size of a terse tier. If the events do not
// give it, it is what divides every distance between two ends of chunks.
func (m *Mirror) learnTerseChunk(t *Tier) {
	if tokens := t.chunkTokens; tokens > 0 {
		if m.BlockTokens > 0 {
			t.chunkBlocks = min(max(1, tokens/m.BlockTokens), maxChunkBlocks)
		}
		return
	}
	// A few chunks of each batch are enough, because most of them follow another.
	const measured = 4
	for i, found := 0, 0; t.chunkBlocks != 1 && i < len(t.ends) && found < measured; i++ {
		distance := m.distanceToPreviousEnd(t, t.ends[i])
		for found += min(distance, 1); distance > 0; {
			t.chunkBlocks, distance = distance, t.chunkBlocks%distance
		}
	}
}

// distanceToPreviousEnd counts the blocks back to the end of a chunk or the
// start of the prompt. It is 0 if neither is within one chunk.
func (m *Mirror) distanceToPreviousEnd(t *Tier, hash uint64) int {
	for distance := 1; distance <= cmp.Or(t.chunkBlocks, maxChunkBlocks); distance++ {
		parent, known := m.links.parentOf(hash)
		if !known {
			break
		}
		if b := m.blocks.find(parent); parent == hash || b != nil && b.endsChunk&t.in != 0 {
			return distance
		}
		hash = parent
	}
	return 0
}
