package kvevents

import (
	"context"

	"github.com/tierstat/tierstat/tiering"
)

// storedOnDevice counts a run of blocks that the GPU lacked as one request.
func (o *Observer) storedOnDevice(r *run) {
	hashes := r.hashes
	// The blocks up to loaded came from a lower tier. Those up to possible may have.
	loaded, possible, doubter := o.loadable(hashes)
	if o.continuesComputing(&r.first) {
		loaded, possible = 0, 0
	}
	o.creditLoads(hashes[:loaded])
	request := o.tracker.NewRequest(context.Background())
	request.Touch(hashes)
	request.Served(tiering.Reuse{Tokens: len(hashes) * o.layout.blockTokens, Tiers: o.loaded[:], Computed: o.withKnownCause(hashes[possible:])})
	request.Finish()
	o.tracker.ChunksStored(tiering.Device, hashes)

	parent, link := r.first.parent, startsPrompt
	if r.first.hasParent {
		link = hasParent
	}
	for i, hash := range hashes {
		b, _ := o.device.store(hash)
		b.parent, b.marks = parent, b.marks|link
		parent, link = hash, hasParent
		if loaded <= i && i < possible && doubter.reset != nil {
			b.source, b.marks = uint8(doubter.number), b.marks|loadInDoubt
			doubter.reset.loads++
		}
		if i == len(hashes)-1 && i >= possible {
			if _, below := o.holder(hash); below != nil {
				b.marks |= passedOver
			}
		}
	}
}

// continuesComputing reports whether a store is the next step of a prompt that
// is being computed although a lower tier holds its blocks. An engine looks in
// its lower tiers only before a prompt's first step.
func (o *Observer) continuesComputing(e *event) bool {
	parent := o.device.held.find(e.parent)
	if !e.hasParent || parent == nil || !parent.is(passedOver) {
		return false
	}
	parent.marks &^= passedOver
	return true
}

// loadable returns how many leading blocks the lower tiers certainly held, and
// how many they may have held, with the first tier that is in doubt.
func (o *Observer) loadable(hashes []uint64) (certain, possible int, doubter *tier) {
	for i, hash := range hashes {
		t, b := o.holder(hash)
		for _, lower := range o.lowerTiers() {
			if b == nil {
				if t, b = lower, lower.doubted.find(hash); b != nil && doubter == nil {
					doubter = t
				}
			}
		}
		if b == nil {
			break
		}
		// A prompt that differs before a chunk's end cannot load any of that chunk.
		if t.canLoadUpTo(b) {
			if possible = i + 1; doubter == nil {
				certain = possible
			}
		}
	}
	return certain, possible, doubter
}

// holder returns the first lower tier that holds a block, or nils.
func (o *Observer) holder(hash uint64) (*tier, *block) {
	for _, t := range o.lowerTiers() {
		if b := t.held.find(hash); b != nil {
			return t, b
		}
	}
	return nil, nil
}

// creditLoads sets o.loaded to the tokens that each tier supplied.
func (o *Observer) creditLoads(hashes []uint64) {
	clear(o.loaded[:])
	for _, hash := range hashes {
		t, b := o.holder(hash)
		source := t.number
		if b.is(promoted) {
			source, b.marks = int(b.source), b.marks&^promoted
		}
		o.loaded[source] += o.layout.blockTokens
	}
}

// leftDevice notes a block that the GPU has removed.
func (o *Observer) leftDevice(b *block) {
	o.noteDeparture(b)
	if !b.is(loadInDoubt) {
		return
	}
	if source := o.lowerTiers()[b.source]; source.reset != nil && source.offloads {
		source.reset.storeDue = true
	}
}
