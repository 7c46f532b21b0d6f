package mirror

import (
	"slices"

	"github.com/tierstat/tierstat/kvevents/internal/events"
)

// storedOnGPU handles a part of one prompt that entered the GPU.
func (m *Mirror) storedOnGPU(e *events.Event, hashes []uint64) {
	if e.BlockTokens > 0 && int(e.BlockTokens) < m.BlockTokens {
		for _, hash := range hashes {
			m.blocks.put(hash).marks |= partial
		}
		return
	}
	if !e.HasParent && !m.SGLang && m.allOnGPU(hashes) {
		return // With kv_cache_report_mode "full", vLLM announces a prompt's hits too.
	}
	m.slots = m.blocks.searchAll(hashes, true, m.slots)
	if m.link(e, hashes); m.completeChunks(hashes) {
		m.slots = m.blocks.searchAll(hashes, true, m.slots)
	}
	loaded, possible := 0, 0
	if !m.continuesComputing(e) {
		loaded, possible = m.loadable()
	}
	// vLLM announces generated text block by block, and by default does not offload it.
	ram, marks := &m.tiers[RAM], mark(0)
	if len(hashes) == 1 && e.HasParent && possible == 0 && !m.SGLang {
		marks = generated
		m.listener.Generated()
	} else {
		m.listener.Lacked(hashes)
		m.offered(len(hashes) - possible)
		m.admitAnswer(e)
	}
	m.creditLoads(loaded)
	if m.reset != nil {
		m.reset.loads += possible - loaded
	}
	m.listener.Computed(hashes[possible:])

	gpu, repeats, met := &m.tiers[GPU], 0, tierSet(0)
	var b *block
	for i, slot := range m.slots {
		if b = &m.blocks.slots[slot].value; !gpu.hold(hashes[i], b) {
			repeats++
		}
		if b.source, b.marks, met = 0, b.marks|marks, met|b.held; loaded <= i && i < possible {
			b.marks |= unsettled
		}
		if ram.suspecting {
			m.suspect(b)
		}
	}
	if possible < len(hashes) && (len(hashes) > 1 || b.held&below != 0) {
		m.steps = append(m.steps, hashes[len(hashes)-1])
	}
	m.metOnGPU(met)
	// vLLM may compute a block twice, but SGLang's tree has each prefix once.
	if m.SGLang {
		m.judgeRepeats(gpu, len(hashes), repeats)
	}
	m.listener.Stored(GPU, hashes)
}

// admitAnswer finds the generated blocks that a new prompt continues. They are now a part of
// a prompt, so an engine that has no RAM tier would store them if it had one.
func (m *Mirror) admitAnswer(e *events.Event) {
	for hash, known := e.Parent, e.HasParent && !m.tiers[RAM].Seen; known; hash, known = m.links.parentOf(hash) {
		b := m.blocks.find(hash)
		if b == nil || !b.is(generated) {
			return
		}
		b.marks &^= generated
		m.admitted = append(m.admitted, hash)
	}
}

func (m *Mirror) allOnGPU(hashes []uint64) bool {
	for _, hash := range hashes {
		if b := m.blocks.find(hash); b == nil || b.held&onGPU == 0 {
			return false
		}
	}
	return true
}

// metOnGPU notes that some tiers share a block with the GPU, and so its hashes.
func (m *Mirror) metOnGPU(tiers tierSet) {
	for tiers &= below; tiers != 0; tiers &= tiers - 1 {
		m.tiers[tiers.first()].strangers = -1
	}
}

// continuesComputing reports whether a store is the next step of a prompt that the last batch
// was computing. An engine looks in its lower tiers only before a prompt's first step.
func (m *Mirror) continuesComputing(e *events.Event) bool {
	_, found := slices.BinarySearch(m.lastSteps, e.Parent)
	return found && e.HasParent
}

// loadable returns how many leading blocks were loaded, and how many may have been.
// It leaves the source of each loaded one in m.sources.
func (m *Mirror) loadable() (certain, possible int) {
	m.sources = m.sources[:0]
	sure := true
	for i, slot := range m.slots {
		b := &m.blocks.slots[slot].value
		if b.known()&below == 0 {
			// A tier that is incomplete may have this block, and the ones after it.
			if sure = false; m.tiers[RAM].incomplete && m.tiers[RAM].Seen {
				continue
			}
			break
		}
		// A hybrid model loads it all the same, if another group lacks it.
		if i == 0 && b.held&onGPU != 0 && !m.Hybrid {
			break
		}
		holders := b.held & below
		if sure = sure && holders&^m.distrusted != 0; sure {
			holders &^= m.distrusted
			m.sources = append(m.sources, max(b.source, uint8(holders.first())))
		} else if holders == 0 {
			holders = b.doubted & below
		}
		// A prompt that differs before a chunk's end cannot load any of that chunk.
		if t := &m.tiers[holders.first()]; t.chunkBlocks <= 1 || b.endsChunk&t.in != 0 || b.is(suspected) {
			if possible = i + 1; sure {
				certain = possible
			}
		}
	}
	return certain, possible
}

func (m *Mirror) creditLoads(loaded int) {
	if loaded == 0 {
		return
	}
	var blocks [MaxTiers]int
	for _, source := range m.sources[:loaded] {
		blocks[source]++
	}
	for tier, n := range blocks {
		if n > 0 {
			m.tiers[tier].recent.loads += n
			m.listener.Loaded(tier, n)
		}
	}
}
