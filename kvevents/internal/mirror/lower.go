package mirror

import "github.com/tierstat/tierstat/kvevents/internal/events"

// storedBelow handles a row of stores in a lower tier.
func (m *Mirror) storedBelow(t *Tier, e *events.Event, hashes []uint64) {
	width := m.learnChunking(t, e)
	repeats, met, left := 0, tierSet(0), width
	if t.number == RAM && m.reset != nil && m.storesAnOlderChunk(hashes, width) {
		m.wiped()
	}
	m.slots = m.blocks.searchAll(hashes, true, m.slots)
	for i, slot := range m.slots {
		hash, b := hashes[i], &m.blocks.slots[slot].value
		if left--; left == 0 {
			// Chunks may share their first blocks, but no two share their last.
			if left = width; b.held&b.endsChunk&t.in != 0 && (t.number != RAM || !b.is(deduced)) {
				repeats++
			}
		}
		promoted := t.number == RAM && b.known()&onGPU == 0 && b.held&inRAM == 0
		if m.storeBelow(t, hash, b); promoted {
			m.findSource(hash, b)
		}
		if met |= b.held; left == width {
			b.endsChunk |= t.in
		}
	}
	if t.terse && t.chunkBlocks != 1 {
		t.ends, t.chunkTokens = append(t.ends, hashes...), int(e.BlockTokens)
	}
	if met&^t.in != 0 {
		t.strangers = -1
	} else if t.strangers >= 0 {
		t.strangers = min(enoughStrangers, t.strangers+len(hashes)*max(1, int(e.BlockTokens)/max(1, m.BlockTokens)))
	}
	if t.number == RAM && m.mayDeduce() {
		for end := width - 1; end < len(hashes); end += width {
			m.offloaded = append(m.offloaded, hashes[end])
		}
	}
	chunk := max(1, t.chunkBlocks)
	m.judgeRepeats(t, len(hashes)/width*chunk, repeats*chunk)
	m.listener.Stored(t.number, m.tell())
}

// storeBelow adds a copy of one block to a lower tier.
func (m *Mirror) storeBelow(t *Tier, hash uint64, b *block) {
	if t.number == RAM && b.is(deduced|suspected) {
		if b.marks &^= deduced | suspected; b.held&inRAM != 0 {
			return
		}
	}
	if b.is(generated) {
		b.marks &^= generated
		m.admitted = append(m.admitted, hash)
	}
	if t.hold(hash, b) {
		m.changed = append(m.changed, hash)
	}
}

// findSource credits storage with a block that enters RAM and is not on the GPU, unless it just was.
func (m *Mirror) findSource(hash uint64, b *block) {
	if _, justLeft := m.links.departure(hash); justLeft {
		m.tiers[RAM].strangers = -1
		m.tiers[RAM].recent.departed++
		return
	}
	switch holders := b.known() & storage; {
	case holders != 0:
		b.source = uint8(holders.first())
	case m.tiers[GPU].incomplete:
		return // The GPU may well have it.
	default:
		b.source = uint8(m.SomeStorage())
	}
	m.tiers[b.source].promotes = true
}
