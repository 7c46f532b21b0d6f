package mirror

// removed handles a row of removals from any tier.
func (m *Mirror) removed(t *Tier, hashes []uint64) {
	m.slots = m.blocks.searchAll(hashes, false, m.slots)
	// Only terse chunks need the links of blocks that have left the GPU.
	in, unlink := t.in, t.number == GPU && !m.mayHaveTerseChunks()
	for i, slot := range m.slots {
		hash := hashes[i]
		if slot < 0 || m.blocks.slots[slot].value.known()&in == 0 {
			m.removedUnknown(t, hash)
			continue
		}
		b := &m.blocks.slots[slot].value
		t.evicts = true
		switch {
		case t.number == GPU && b.held&inRAM == 0:
			m.leftGPU(hash, b)
		case t.number == RAM && m.reset != nil && b.doubted&inRAM != 0:
			m.survived()
		}
		if unlink && b.is(linked) && b.copied&onGPU == 0 {
			b.marks &^= linked
			m.links.parents.delete(hash)
		}
		if t.terse && t.chunkBlocks > 1 {
			b.endsChunk &^= t.in
			m.releaseRestOfChunk(t, hash)
		}
		m.release(t, slot)
	}
	t.overflowed = t.overflowed && !t.evicts
	m.listener.Evicted(t.number, m.tell())
}

// release takes away one copy of the block in a slot.
func (m *Mirror) release(t *Tier, slot int) {
	s := &m.blocks.slots[slot]
	b := &s.value
	if b.held&t.in != 0 {
		t.turnover, t.evicted, t.surprises = t.turnover+1, t.evicted+1, max(0, t.surprises-1)
	} else {
		t.surprised(unseenPenalty)
	}
	if b.copied&t.in != 0 {
		t.dropCopy(s.hash, b)
		return
	}
	if t.number == RAM && b.held&onGPU != 0 {
		b.marks |= leftRAM
	}
	t.drop(s.hash, b)
	m.changed = append(m.changed, s.hash)
	if b.known() == 0 {
		m.vacateIfUnknown(slot)
	}
}

// leftGPU notes a block that the GPU is about to drop, and that RAM does not hold.
func (m *Mirror) leftGPU(hash uint64, b *block) {
	m.links.depart(hash, b)
	if b.is(unsettled) && b.doubted&inRAM != 0 && m.reset == nil {
		m.tiers[RAM].surprised(unsettledPenalty)
	}
}

// removedUnknown handles the removal of a block whose store was not seen.
func (m *Mirror) removedUnknown(t *Tier, hash uint64) {
	if slot := m.blocks.search(hash); slot >= 0 {
		switch b := &m.blocks.slots[slot].value; {
		case t.number == GPU && b.is(partial):
			b.marks &^= partial
			m.vacateIfUnknown(slot)
			return
		case t.number == GPU:
			b.source = 0
		case t.number == RAM && b.held&onGPU != 0:
			b.marks |= leftRAM
		}
	}
	m.changed = append(m.changed, hash)
	t.surprised(unseenPenalty)
	switch {
	case t.evicts:
		// Blocks from before the first batch would have left first, so this says nothing of a late join.
	case m.joinedLate || t.number > RAM:
		// This is no news about the other tiers. Storage can be older than the engine.
		t.incomplete = true
	default:
		m.noteLateJoin()
	}
}
