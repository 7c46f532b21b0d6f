package mirror

// reset is an open question. vLLM's AllBlocksCleared names no tier: it empties the GPU,
// and later events show whether it emptied RAM too. RAM was wiped if it stores an older
// block again, or turns over without removing one. It survived if it removes an older block,
// or passes over one. Storage is taken to survive, and contradicts the mirror if it did not.
type reset struct {
	// loads counts blocks that were loaded if RAM survived, and computed if it did not.
	loads int
}

func (m *Mirror) cleared() {
	gpu, ram := &m.tiers[GPU], &m.tiers[RAM]
	m.sweep(func(hash uint64, b *block) {
		if b.marks &^= partial; b.held&(onGPU|inRAM) == onGPU {
			m.links.depart(hash, b)
		}
	})
	m.clear(gpu)
	switch {
	case m.SGLang: // Its one tree has the blocks of both.
		m.wiped()
	case ram.incomplete: // No event could settle both doubts.
		m.doubt(ram)
	case ram.held+ram.doubted > 0:
		open := m.reset
		m.doubt(ram)
		if m.reset, ram.incomplete = open, false; open == nil {
			m.reset = &reset{}
		}
	}
}

// Restarted records that the next batch comes from a new run of the engine, whose memory is empty.
func (m *Mirror) Restarted() {
	m.cleared()
	m.wiped()
	// The engine may have been restarted to change its sizes.
	m.tiers[GPU].empty(false)
	m.tiers[RAM].empty(false)
	m.Layout, m.joinedLate, m.distrusted, m.links.departed = Layout{}, false, m.distrusted&storage, departed{}
}

func (m *Mirror) storesAnOlderChunk(hashes []uint64, width int) bool {
	for end := width - 1; end < len(hashes); end += width {
		if b := m.blocks.find(hashes[end]); b != nil && b.doubted&b.endsChunk&inRAM != 0 {
			return true
		}
	}
	return false
}

func (m *Mirror) survived() {
	m.listener.Loaded(RAM, m.reset.loads)
	m.sweep(func(_ uint64, b *block) { b.held, b.doubted = b.held|b.doubted&inRAM, b.doubted&^inRAM })
	t := &m.tiers[RAM]
	t.held, t.doubted, m.reset = t.held+t.doubted, 0, nil
}

// wiped forgets what RAM had before the reset.
func (m *Mirror) wiped() {
	t := &m.tiers[RAM]
	if m.reset == nil {
		m.clear(t)
		return
	}
	m.listener.ComputedAfterClear(m.reset.loads)
	m.listener.Cleared(RAM)
	m.reset = nil
	m.sweep(func(hash uint64, b *block) {
		if b.doubted&inRAM != 0 {
			t.drop(hash, b)
		}
	})
}

// clear empties a tier. Clearing one that has held nothing, as SGLang does when it starts, is no news.
func (m *Mirror) clear(t *Tier) {
	if t.peak > 0 || t.incomplete && t.Seen {
		m.listener.Cleared(t.number)
	}
	m.forget(t)
	t.evicts = t.evicts && !t.incomplete // Its peak is then less than its capacity.
	t.incomplete, t.suspecting = false, false
}
