package mirror

import "github.com/tierstat/tierstat/kvevents/internal/events"

// links knows what comes before a block in its prompt, and which blocks have just left the GPU.
// The first block of a prompt is its own parent.
type links struct {
	// parents has the blocks that are marked as linked. Most engines need none.
	parents  table[uint64]
	slots    []int // in parents, for link
	departed departed
}

// departed are the blocks that left the GPU last, while RAM did not hold them.
// An engine can announce that before it announces their store in RAM.
type departed struct {
	// newer and older each span departureBatches batches.
	newer, older departures
	batches      int
}

const departureBatches = 8

type departures struct {
	blocks []slot[departure]
	// index has the first of them. It is seldom needed, so it is built on demand.
	index   table[departure]
	indexed int
}

type departure struct {
	parent uint64
	linked bool
}

// link records the parents of blocks that enter the GPU, if anything will need them.
func (m *Mirror) link(e *events.Event, hashes []uint64) {
	if needed := m.tiers[RAM].Seen && m.mayDeduce() || m.mayHaveTerseChunks(); !needed {
		return
	}
	parent := hashes[0]
	if e.HasParent {
		parent = e.Parent
	}
	m.links.slots = m.links.parents.searchAll(hashes, true, events.Emptied(m.links.slots))
	for i, hash := range hashes {
		m.links.parents.slots[m.links.slots[i]].value, parent = parent, hash
		m.blocks.slots[m.slots[i]].value.marks |= linked
	}
}

func (l *links) parentOf(hash uint64) (parent uint64, known bool) {
	if parent := l.parents.find(hash); parent != nil {
		return *parent, true
	}
	d, _ := l.departure(hash)
	return d.parent, d.linked
}

func (l *links) depart(hash uint64, b *block) {
	var d departure
	if b.is(linked) {
		d = departure{*l.parents.put(hash), true}
	}
	l.departed.newer.blocks = append(l.departed.newer.blocks, slot[departure]{hash, d})
}

func (l *links) departure(hash uint64) (_ departure, found bool) {
	for _, d := range [...]*departures{&l.departed.newer, &l.departed.older} {
		for ; d.indexed < len(d.blocks); d.indexed++ {
			*d.index.put(d.blocks[d.indexed].hash) = d.blocks[d.indexed].value
		}
		if found := d.index.find(hash); found != nil {
			return *found, true
		}
	}
	return departure{}, false
}

func (l *links) endBatch() {
	d := &l.departed
	if d.batches++; d.batches < departureBatches {
		return
	}
	d.batches, d.newer, d.older = 0, d.older, d.newer
	if d.newer.blocks, d.newer.indexed = events.Emptied(d.newer.blocks), 0; d.newer.blocks == nil {
		d.newer.index = table[departure]{}
	}
	d.newer.index.empty()
}
