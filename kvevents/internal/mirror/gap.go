package mirror

import "github.com/tierstat/tierstat/kvevents/internal/events"

// A tier is complete again once it has evicted as many known blocks as it holds. Each sign
// of a block that is not known sets that back, so it happens only while such signs are rare.
const (
	// unseenPenalty is for the eviction of a block whose store was missed.
	unseenPenalty = 10
	// unsettledPenalty is for a block that passed through the GPU, and may have been loaded.
	unsettledPenalty = 100
	// minSurprises spares a small tier from the first few.
	minSurprises = 16 * unseenPenalty
)

// maxSuspects bounds the doubted blocks of RAM that stores little and never turns over.
const maxSuspects = 1 << 20

// Missed records that batches were lost. Any block may have come or gone in them.
func (m *Mirror) Missed() {
	m.noteLateJoin()
	for i := range m.Tiers() {
		// Some storage never announces a removal, so none of its own can have been missed.
		if t := &m.tiers[i]; t.evicts || i <= RAM {
			m.doubt(t)
			m.listener.Doubted(i)
		}
	}
}

// JoinedLate reports whether batches of this run of the engine were not seen.
func (m *Mirror) JoinedLate() bool { return m.joinedLate }

func (m *Mirror) noteLateJoin() {
	m.joinedLate = true
	for i := range m.Tiers() {
		m.tiers[i].incomplete, m.tiers[i].turnover = true, 0
	}
	m.tiers[RAM].suspecting, m.tiers[RAM].evicted = true, 0
}

// doubt stops counting on any block that a tier had.
func (m *Mirror) doubt(t *Tier) {
	if in := t.in; t.held > 0 {
		m.sweep(func(_ uint64, b *block) { b.held, b.doubted = b.held&^in, b.doubted|b.held&in })
	}
	t.held, t.doubted = 0, t.doubted+t.held
	t.incomplete, t.turnover = true, 0
	if t.number == RAM {
		m.reset = nil
	}
}

// suspect notes that RAM may have a block that entered the GPU. A popular block stays in
// RAM without another event, but passes through the GPU again and again.
func (m *Mirror) suspect(b *block) {
	if t := &m.tiers[RAM]; b.known()&inRAM == 0 && t.Seen && t.doubted < maxSuspects {
		b.doubted, b.marks = b.doubted|inRAM, b.marks|suspected
		t.doubted++
	}
}

// surprised notes a sign of a block that is not known. Many make a complete tier incomplete again.
func (t *Tier) surprised(penalty int) {
	t.turnover = max(0, t.turnover-penalty)
	if t.incomplete || t.number != RAM {
		return
	}
	if t.surprises += penalty; t.surprises > max(t.peak, minSurprises) {
		t.incomplete, t.turnover = true, 0
	}
}

// judgeTurnover ends the doubt about a tier, if it can.
func (m *Mirror) judgeTurnover(t *Tier) {
	t.suspecting = t.suspecting && (t.evicted < t.peak || t.peak == 0)
	// A tier that is full of known blocks has no room for others.
	if full := t.incomplete && t.held == t.Capacity && t.held > 0; !full && (t.peak == 0 || t.turnover < t.peak) {
		return
	}
	switch {
	case t.number == RAM && m.reset != nil:
		m.wiped()
	case t.incomplete:
		// The blocks that are still doubted left in the missed batches.
		m.sweep(func(hash uint64, b *block) {
			if b.doubted&t.in != 0 {
				if t.number != RAM || !b.is(suspected) {
					m.changed = append(m.changed, hash)
				}
				t.drop(hash, b)
			}
		})
		m.listener.Evicted(t.number, m.tell())
		t.incomplete, t.suspecting, t.surprises = false, false, 0
	}
}

// mayDeduce reports whether RAM may have blocks that are not held.
func (m *Mirror) mayDeduce() bool { return m.joinedLate || m.reset != nil }

// deduceUnseen finds blocks that are in RAM unseen. A popular prefix is never stored or
// removed again, so it would otherwise count as computed for ever. The evidence is that RAM
// has stored the blocks after it and passed over it, while all of them were on the GPU.
func (m *Mirror) deduceUnseen() {
	t := &m.tiers[RAM]
	for _, hash := range m.offloaded {
		for t.chunkBlocks > 0 && m.distrusted&inRAM == 0 {
			end := m.ancestorOnGPU(&hash, t.chunkBlocks)
			if end == nil || end.is(leftRAM) || end.held&inRAM != 0 {
				break
			}
			if m.reset != nil {
				if end.doubted&inRAM != 0 {
					m.survived()
				}
				break
			}
			if !t.incomplete {
				t.surprised(unsettledPenalty * t.chunkBlocks)
			}
			m.storeBelow(t, hash, end)
			end.endsChunk, end.marks = end.endsChunk|inRAM, end.marks|deduced
			m.storeRestOfChunk(t, hash)
		}
	}
	if m.offloaded = events.Emptied(m.offloaded); len(m.changed) > 0 {
		m.listener.Stored(RAM, m.tell())
	}
}

// ancestorOnGPU moves hash back by n blocks and returns that block, or nil unless all of them are on the GPU.
func (m *Mirror) ancestorOnGPU(hash *uint64, n int) *block {
	for {
		b := m.blocks.find(*hash)
		if b == nil || b.held&onGPU == 0 {
			return nil
		}
		if n == 0 {
			return b
		}
		parent, known := m.links.parentOf(*hash)
		if !known || parent == *hash {
			return nil
		}
		*hash, n = parent, n-1
	}
}
