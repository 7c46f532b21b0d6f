package kvevents

import (
	"context"

	"github.com/tierstat/tierstat/tiering"
)

const (
	// newerRemovals is how many blocks from after a reset must leave a tier, with
	// none from before it, to show that it has none from before it.
	newerRemovals = 64
	// lateBatches is how long a store may go unannounced after its block has left the GPU.
	lateBatches = 16
)

// reset is an open question. AllBlocksCleared names no tier: it empties the
// GPU, and later events show whether it emptied each lower tier too.
type reset struct {
	// loads counts blocks that were loaded if the tier survived, and computed if it did not.
	loads int
	// removals counts removed blocks that were stored after the reset.
	removals int
	// storeDue is whether one of those loads has left the GPU, which a wiped tier
	// would have stored by then. overdue counts the batches since.
	storeDue bool
	overdue  int
}

func (o *Observer) cleared() {
	o.wiped(o.device)
	for b := range o.device.held.all() {
		o.noteDeparture(b)
	}
	o.device.held.empty()
	for _, t := range o.lowerTiers() {
		if t.reset == nil {
			t.doubted = table{} // no event could settle both doubts
		}
		if t.doubted.absorb(&t.held); t.doubted.len > 0 && t.reset == nil {
			t.reset = &reset{}
		}
	}
}

// judgeStores takes a second store of a chunk to show that the tier had lost it.
func (o *Observer) judgeStores(t *tier, hashes []uint64) {
	for _, hash := range hashes {
		if b := t.doubted.find(hash); b != nil && t.canLoadUpTo(b) {
			o.wiped(t)
			return
		}
	}
}

// judgeRemoval takes the removal of an older block to show that the tier still had it.
func (o *Observer) judgeRemoval(t *tier, hash uint64) {
	if t.doubted.find(hash) != nil {
		o.survived(t)
	} else if t.held.find(hash) != nil {
		if t.reset.removals++; t.reset.removals == newerRemovals {
			o.wiped(t)
		}
	}
}

// judgeSilence takes a store that was due and never came to show that the tier still had the block.
func (o *Observer) judgeSilence() {
	for _, t := range o.lowerTiers() {
		if t.reset != nil && t.reset.storeDue {
			if t.reset.overdue++; t.reset.overdue > lateBatches {
				o.survived(t)
			}
		}
	}
}

func (o *Observer) survived(t *tier) {
	clear(o.loaded[:])
	tokens := t.reset.loads * o.layout.blockTokens
	o.loaded[t.number] = tokens
	request := o.tracker.NewRequest(context.Background())
	request.Served(tiering.Reuse{Tokens: tokens, Tiers: o.loaded[:]})
	request.Finish()
	t.held.absorb(&t.doubted)
	t.reset = nil
}

// wiped forgets what a tier had before the reset. All that it has now was seen to arrive.
func (o *Observer) wiped(t *tier) {
	if t.reset != nil {
		o.computedAfterWipe += uint64(t.reset.loads)
	}
	o.tracker.TierCleared(t.number)
	t.evicts = t.evicts && !t.incomplete // its peak is then less than its capacity
	t.doubted, t.incomplete, t.reset = table{}, false, nil
}
