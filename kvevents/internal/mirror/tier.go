package mirror

import "fmt"

// Tier is what is known about one medium.
type Tier struct {
	// Name is that of storage, in lower case.
	Name string
	// Seen is whether an event has named it.
	Seen bool
	// Capacity is what the engine says that it can hold, or zero.
	Capacity int

	number        int
	in            tierSet // of this tier alone
	held, doubted int
	copies        table[uint64] // beyond the first
	// peak is the most blocks that it has held. Once it evicts, that is its capacity.
	peak   int
	evicts bool
	// promotes is whether it is storage whose blocks pass through RAM, so that no load depends on knowing them.
	promotes bool

	// incomplete is whether it may have blocks that are not held.
	incomplete bool
	// turnover counts evictions of held blocks, up to peak, less a penalty for each surprise.
	turnover int
	// surprises adds up those penalties while it is complete, less one for each eviction.
	surprises int
	// suspecting is whether it is RAM that has not yet evicted as many blocks as it holds since events were lost.
	suspecting bool
	evicted    int // since then
	// overflowed is whether it grew past belief without a removal.
	overflowed bool
	recent     recent
	// strangers counts its stores until one of its blocks is seen on the GPU, and is then negative.
	strangers int

	chunking
}

// Number returns the tier's place from the top.
func (t *Tier) Number() int { return t.number }

// empty begins again, for a tier that has no block.
func (t *Tier) empty(incomplete bool) {
	*t = Tier{Name: t.Name, Seen: t.Seen, Capacity: t.Capacity, number: t.number, in: t.in, incomplete: incomplete, suspecting: incomplete}
}

// State is how far a tier's figures can be trusted.
type State uint8

// The states. In all but Complete, what the tier holds and supplies is a lower bound.
const (
	Complete State = iota
	// Incomplete is a tier that may have blocks whose events were not seen.
	Incomplete
	// AfterReset is RAM that may or may not have survived a reset.
	AfterReset
	// Contradicted is a tier that often stores what it is believed to hold.
	Contradicted
	// NeverRemoves is a tier that must have lost blocks, and has announced no removal.
	NeverRemoves
	// Foreign is a tier whose hashes are not the GPU's.
	Foreign
)

// enoughStrangers is how many blocks a tier may store before one of them must have been on the GPU.
const enoughStrangers = 16

// State returns the state of a tier, and whether that leaves the source of loads in doubt.
func (m *Mirror) State(t *Tier) (state State, affectsLoads bool) {
	switch contradicted := m.distrusted&t.in != 0; {
	case t.overflowed || contradicted && m.mayHideRemovals(t):
		state = NeverRemoves
	case contradicted:
		state = Contradicted
	case t.number == RAM && m.reset != nil:
		state = AfterReset
	case t.incomplete:
		state = Incomplete
	case t.strangers >= enoughStrangers:
		state = Foreign
	}
	return state, state != Complete && !t.promotes
}

// mayHideRemovals reports whether a tier may be of a kind that announces none. SGLang's GPU and RAM never are.
func (m *Mirror) mayHideRemovals(t *Tier) bool { return !t.evicts && (!m.SGLang || t.number > RAM) }

// Usage returns what a tier holds, and what it can hold or zero.
func (m *Mirror) Usage(t *Tier) (blocks, capacity int) {
	blocks, capacity = t.held, t.Capacity
	state, _ := m.State(t)
	if state == AfterReset {
		blocks += t.doubted // as it was, until events show a wipe
	}
	if capacity == 0 && t.evicts && state == Complete {
		capacity = t.peak
	}
	return blocks, capacity
}

// maxUnremoved is the most blocks to remember for a tier that has never announced a removal, unless
// the engine says that it has room for more. The mirror then takes about 40 MB.
const maxUnremoved = 1_600_000

func (m *Mirror) limitBlocks() (err error) {
	for i := RAM; i < m.used; i++ {
		if t := &m.tiers[i]; t.held > max(maxUnremoved, t.Capacity) && m.mayHideRemovals(t) {
			m.forget(t)
			t.overflowed, t.incomplete, t.turnover = true, true, 0
			m.listener.Doubted(i)
		}
	}
	for {
		total, largest := 0, &m.tiers[GPU]
		for i := range m.Tiers() {
			t := &m.tiers[i]
			if total += t.held + t.doubted; t.held+t.doubted > largest.held+largest.doubted {
				largest = t
			}
		}
		// What the table has beyond that are parts of blocks.
		if m.blocks.len > total+m.maxBlocks {
			m.sweep(func(_ uint64, b *block) { b.marks &^= partial })
		}
		if total <= m.maxBlocks {
			return err
		}
		m.forget(largest)
		m.doubt(largest)
		m.listener.Doubted(largest.number)
		err = fmt.Errorf("%w: the engine holds more than %d blocks, so its largest tier is forgotten and its figures are incomplete", ErrLimit, m.maxBlocks)
	}
}
