// Package mirror knows what each tier of one engine holds, from the engine's
// events, and tells a listener what happened. It counts nothing itself.
//
// These rules say where a block that enters the GPU came from:
//
//   - The leading blocks of a store that a lower tier holds were loaded, and the rest were computed.
//   - A block that the GPU holds already was not loaded.
//   - A block that enters RAM, although the GPU neither holds it nor just held it, came from storage.
//   - A tier that stores what it is believed to hold contradicts the mirror. While that is
//     common, its loads are not claimed.
//   - After lost events or a reset, a tier may or may not hold what it had. Such a block is
//     neither loaded nor computed until an event shows which.
package mirror

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tierstat/tierstat/kvevents/internal/events"
)

// Tiers are numbered from the top. Those after RAM are storage, in the order that they appear.
const (
	GPU = iota
	RAM
	firstStorage
	// MaxTiers leaves room for three of storage. Engines have at most two.
	MaxTiers = firstStorage + 3
)

// Listener is told what happened. It must not keep or change a slice.
type Listener interface {
	// Began says that blocks have this size from now on. With again, what was told before
	// was about something else, and is void.
	Began(blockTokens int, again bool)
	// Lacked tells of a part of one prompt that the GPU had to get. Then Loaded and Computed
	// tell of its blocks, but for those whose source is unknown.
	Lacked(blocks []uint64)
	// Generated stands for Lacked with one block of generated text. Admitted follows if a lower tier takes it, or would.
	Generated()
	Admitted(blocks []uint64)
	Loaded(tier, blocks int)
	Computed(blocks []uint64)
	// ComputedAfterClear tells late of blocks that a tier would have supplied, had it not been cleared.
	ComputedAfterClear(blocks int)
	Stored(tier int, blocks []uint64)
	Evicted(tier int, blocks []uint64)
	Cleared(tier int)
	// Doubted says that nothing is certain any more of what a tier had.
	Doubted(tier int)
}

// Mirror follows one engine. Its owner locks it.
type Mirror struct {
	Layout
	listener  Listener
	maxBlocks int

	blocks table[block]
	tiers  [MaxTiers]Tier
	used   int // of tiers
	// joinedLate is whether batches of this run of the engine were not seen.
	joinedLate bool
	// distrusted are the tiers that contradict the mirror too often.
	distrusted tierSet
	reset      *reset // nil unless it is unknown whether RAM survived one
	links      links
	// steps are the last blocks of the prompts that this batch computed, and lastSteps those of the one before.
	steps, lastSteps []uint64

	// These keep their memory from batch to batch.
	changed   []uint64 // the blocks to tell the listener about
	admitted  []uint64
	slots     []int    // in blocks, of the event that is being applied
	sources   []uint8  // the tier of each block that is being loaded
	offloaded []uint64 // the ends of the chunks that RAM stored in this batch, for deduceUnseen
}

// New returns the mirror of an engine whose tiers are empty.
func New(listener Listener, maxBlocks int) *Mirror {
	m := &Mirror{listener: listener, maxBlocks: maxBlocks, used: firstStorage}
	for i := range m.tiers {
		m.tiers[i].number, m.tiers[i].in = i, 1<<i
	}
	return m
}

// Tiers returns the GPU, RAM, and the storage that has appeared.
func (m *Mirror) Tiers() []Tier { return m.tiers[:m.used] }

// ErrLimit is in every error of [Mirror.Apply].
var ErrLimit = errors.New("past a limit")

var errTooManyTiers = fmt.Errorf("%w: only the first %d media besides the GPU and the CPU are counted", ErrLimit, MaxTiers-firstStorage)

// Apply takes in the engine's next batch.
func (m *Mirror) Apply(b *events.Batch) (err error) {
	m.learnLayout(b)
	for i := range b.Events {
		e := &b.Events[i]
		if e.Action == events.Cleared {
			m.cleared()
			continue
		}
		if !m.follows(e) {
			continue
		}
		t, hashes := m.tierOf(b.Medium(e)), b.Hashes(e)
		if t == nil {
			err = errTooManyTiers
			continue
		}
		t.Seen = true
		switch {
		case e.Action == events.Removed:
			m.removed(t, hashes)
		case t.number == GPU:
			m.storedOnGPU(e, hashes)
		default:
			m.storedBelow(t, e, hashes)
		}
		if t.peak = max(t.peak, t.held); t.incomplete || m.reset != nil {
			m.judgeTurnover(t)
		}
	}
	for i := RAM; i < m.used; i++ {
		if t := &m.tiers[i]; len(t.ends) > 0 {
			m.finishChunks(t)
		}
	}
	m.deduceUnseen()
	if len(m.admitted) > 0 {
		m.listener.Admitted(m.admitted)
		m.admitted = events.Emptied(m.admitted)
	}
	m.links.endBatch()
	m.steps, m.lastSteps = events.Emptied(m.lastSteps), m.steps
	slices.Sort(m.lastSteps)
	m.sources, m.slots = events.Emptied(m.sources), events.Emptied(m.slots)
	if tooMany := m.limitBlocks(); tooMany != nil {
		return errors.Join(err, tooMany)
	}
	return err
}

func (m *Mirror) learnLayout(b *events.Batch) {
	before := m.BlockTokens
	regrouped, grown := m.learn(b)
	if regrouped || grown {
		// The removals of what was stored are still to come, and must not look like a late join.
		m.sweep(func(_ uint64, b *block) {
			if *b = (block{marks: b.marks & linked}); grown {
				b.marks |= partial
			}
		})
		for i := range m.Tiers() {
			m.tiers[i].empty(m.joinedLate)
		}
		m.reset = nil
	}
	if regrouped || m.BlockTokens != before {
		m.listener.Began(m.BlockTokens, regrouped || grown)
	}
}

// tierOf returns a medium's tier, or nil if there are too many.
func (m *Mirror) tierOf(medium *events.Medium) *Tier {
	switch {
	case medium.GPU:
		return &m.tiers[GPU]
	case medium.RAM:
		return &m.tiers[RAM]
	}
	return m.Storage(medium.Name)
}

// Storage returns the tier of this name, which it adds if it is new, or nil if there are too many.
func (m *Mirror) Storage(name string) *Tier {
	for i := firstStorage; i < m.used; i++ {
		if strings.EqualFold(name, m.tiers[i].Name) {
			return &m.tiers[i]
		}
	}
	if m.used == MaxTiers {
		return nil
	}
	t := &m.tiers[m.used]
	t.Name, t.incomplete = strings.ToLower(name), m.joinedLate
	m.used++
	return t
}

// SomeStorage returns the first storage that sends events, or else a tier for storage that sends none.
func (m *Mirror) SomeStorage() int {
	for i := firstStorage; i < m.used; i++ {
		if m.tiers[i].Seen {
			return i
		}
	}
	if t := m.Storage("storage"); t != nil {
		return t.number
	}
	return firstStorage
}

// tell returns the blocks that have changed since it was last called.
func (m *Mirror) tell() []uint64 {
	changed := m.changed
	m.changed = events.Emptied(changed)
	return changed
}
