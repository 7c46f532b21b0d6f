package kvevents

import (
	"math"
	"strconv"
	"strings"

	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

const (
	// Engines have at most two secondary tiers. Room for more would shrink the tracker's sample of causes.
	maxSecondaryTiers = 3
	spareType         = "spare"
)

// tier is what is known about the contents of one medium.
type tier struct {
	number int    // in the tracker
	medium string // of a secondary tier, as the engine first spelled it
	seen   bool   // whether any event has named it

	// held are the blocks that it certainly has. doubted are those that it had
	// before missed batches or a reset, and that no event has named since.
	held, doubted table
	// peak is the most blocks that it has held. Once it evicts, that is its capacity.
	peak   int
	evicts bool

	// incomplete is whether it may have blocks that are not in held.
	incomplete bool
	// turnover counts evictions towards the end of that.
	turnover int
	// reset is set while it is unknown whether the tier survived a reset.
	reset *reset

	// offloads is whether the stores come from vLLM's connector, which stores a
	// prompt's blocks as they are computed, except for those that it has.
	offloads bool
	// terse is whether its events name only the last block of each chunk.
	terse bool
	// chunkBlocks is how many blocks it stores and loads as one, or 0 while that is unknown.
	chunkBlocks int
	// width is how many blocks its last store listed, and listings counts such stores, up to enoughListings.
	width, listings int
	// uneven is whether two of them differed in width.
	uneven bool
}

func onDevice(medium string) bool { return medium == "" || strings.EqualFold(medium, "GPU") }

// tierOf returns a medium's tier, or nil if there are too many.
func (o *Observer) tierOf(medium string) *tier {
	if onDevice(medium) {
		return o.device
	}
	if strings.EqualFold(medium, "CPU") || strings.EqualFold(medium, "CPU_PINNED") {
		return o.primary
	}
	for _, t := range o.secondaryTiers() {
		if strings.EqualFold(medium, t.medium) {
			return t
		}
	}
	if len(o.secondaryTiers()) == maxSecondaryTiers {
		return nil
	}
	t := &tier{number: len(o.lowerTiers()), medium: medium, incomplete: o.joinedLate}
	o.tiers = append(o.tiers, t)
	return t
}

// lowerTiers returns the tiers below the device, by number.
func (o *Observer) lowerTiers() []*tier     { return o.tiers[1:] }
func (o *Observer) secondaryTiers() []*tier { return o.tiers[2:] }

func (t *tier) label() string { return t.labelAs(strings.ToLower(t.medium)) }

func (t *tier) labelAs(kind string) string {
	switch t.number {
	case tiering.Device:
		return metrics.DeviceLabel
	case tiering.Primary:
		return "0:primary"
	}
	return strconv.Itoa(t.number) + ":" + kind
}

func (t *tier) remembered() int { return t.held.len + t.doubted.len }

// find returns a block that is held or doubted, or nil.
func (t *tier) find(hash uint64) *block {
	if b := t.held.find(hash); b != nil {
		return b
	}
	return t.doubted.find(hash)
}

// store adds a copy of a block.
func (t *tier) store(hash uint64) (b *block, isNew bool) {
	if t.doubted.len > 0 {
		t.doubted.delete(hash)
	}
	b, isNew = t.held.put(hash)
	if !isNew && !b.is(deduced) && b.copies < math.MaxUint32 {
		b.copies++
	}
	b.marks &^= deduced
	return b, isNew
}

// removed handles a run of removals from any tier.
func (o *Observer) removed(t *tier, hashes []uint64) {
	for _, hash := range hashes {
		if t.reset != nil {
			o.judgeRemoval(t, hash)
		}
		if t == o.primary && o.joinedLate {
			if onDevice := o.device.held.find(hash); onDevice != nil {
				onDevice.marks |= leftPrimary
			}
		}
		b := o.release(t, hash)
		if b == nil {
			o.removedUnknown(t)
			continue
		}
		t.evicts = true
		if t == o.device {
			o.leftDevice(b)
		}
		for n := b.ancestors; n > 0 && b != nil && b.is(hasParent); n-- {
			b = o.release(t, b.parent)
		}
	}
	o.tracker.ChunksLost(t.number, o.changed, tiering.Evicted)
	if t.incomplete && t.peak > 0 && t.turnover >= t.peak {
		o.turnedOver(t)
	}
}

// removedUnknown handles the removal of a block whose store was not seen.
func (o *Observer) removedUnknown(t *tier) {
	switch {
	case t.evicts:
		// Blocks from before the first batch would have left first, so this says nothing.
	case o.joinedLate || t.number > tiering.Primary:
		// This is no news about the other tiers. Storage can be older than the engine.
		t.incomplete, t.turnover = true, 0
	default:
		o.noteLateJoin()
	}
}

// release takes away one copy of a block and returns it, or nil if it is unknown.
func (o *Observer) release(t *tier, hash uint64) *block {
	b := t.held.release(hash)
	if t.incomplete {
		t.countTurnover(b != nil)
	}
	if b == nil {
		b = t.doubted.release(hash)
	}
	if b == nil || b.copies == 0 {
		o.changed = append(o.changed, hash)
	}
	return b
}
