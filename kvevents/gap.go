package kvevents

import (
	"slices"

	"github.com/tierstat/tierstat/tiering"
)

// unseenSetback is how far the eviction of a block whose store was missed sets
// back a turnover. The turnover thus advances only while such blocks are rare.
const unseenSetback = 10

func (o *Observer) missed() {
	o.noteLateJoin()
	for _, t := range o.tiers {
		// Some storage never announces a removal, so none of its own can have been missed.
		if t.evicts || t.number <= tiering.Primary {
			t.doubt()
		}
	}
}

// noteLateJoin records that the tiers may have blocks whose stores were not seen.
func (o *Observer) noteLateJoin() {
	o.joinedLate = true
	for _, t := range o.tiers {
		t.incomplete, t.turnover = true, 0
	}
}

// doubt stops counting on any block that the tier had.
func (t *tier) doubt() {
	t.doubted.absorb(&t.held)
	t.incomplete, t.turnover, t.reset = true, 0, nil
}

func (t *tier) countTurnover(storeWasSeen bool) {
	if storeWasSeen {
		t.turnover++
	} else {
		t.turnover = max(0, t.turnover-unseenSetback)
	}
}

// turnedOver ends the doubt about a tier that has evicted as many known blocks
// as it holds. The blocks that are still doubted left in the missed batches.
func (o *Observer) turnedOver(t *tier) {
	var gone []uint64
	for b := range t.doubted.all() {
		gone = append(gone, b.hash)
	}
	o.tracker.ChunksLost(t.number, gone, tiering.Evicted)
	t.doubted, t.incomplete, t.reset = table{}, false, nil
}

// withKnownCause leaves out the blocks that an incomplete tier has or had. They
// would count as unused, but they or the blocks before them may have moved unseen.
func (o *Observer) withKnownCause(computed []uint64) []uint64 {
	for _, t := range o.tiers {
		if t.incomplete && t.seen {
			o.changed = append(o.changed[:0], computed...)
			computed = slices.DeleteFunc(o.changed, func(hash uint64) bool { return t.find(hash) != nil })
		}
	}
	return computed
}

// deduceUnseenBlocks finds blocks that entered the primary tier unseen. A
// popular prefix is never stored or removed again, so it would otherwise count
// as computed for ever. The evidence is that the tier has stored the blocks
// after it and passed over it, while all of them were on the GPU.
func (o *Observer) deduceUnseenBlocks() {
	t := o.primary
	for _, hash := range o.offloaded {
		for t.reset == nil {
			end := o.device.held.find(hash)
			for n := t.chunkBlocks; n > 0 && end != nil; n-- {
				end = o.device.held.parentOf(end)
			}
			if end == nil || end.is(leftPrimary) || t.held.find(end.hash) != nil {
				break
			}
			hash = end.hash
			o.storeBelow(t, hash, deduced|endsChunk)
			o.storeRestOfChunk(t, hash, deduced)
		}
	}
	o.tracker.ChunksStored(t.number, o.changed)
	o.offloaded, o.changed = emptied(o.offloaded), emptied(o.changed)
}
