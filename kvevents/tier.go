package kvevents

import (
	"math"
	"strconv"
	"strings"

	"github.com/tierstat/tierstat/tiering"
)

const (
	maxSecondaryTiers = 6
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
	// width is the number of hashes in each of its last sameWidth store events.
	width, sameWidth int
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
		return "device"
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
	t.doubted.delete(hash)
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
		was := o.release(t, hash)
		switch {
		case was.copies == 0 && !t.evicts:
			o.noteLateJoin()
		case t == o.device:
			o.leftDevice(&was)
		}
		t.evicts = t.evicts || was.copies > 0
		if t == o.primary && o.joinedLate {
			if onDevice := o.device.held.find(hash); onDevice != nil {
				onDevice.marks |= leftPrimary
			}
		}
		for n := was.ancestors; n > 0 && was.is(hasParent); n-- {
			was = o.release(t, was.parent)
		}
	}
	o.tracker.ChunksLost(t.number, o.changed, tiering.Evicted)
	if t.incomplete && t.peak > 0 && t.turnover >= t.peak {
		o.turnedOver(t)
	}
}

// release takes away one copy of a block, and returns the block as it was, or a zero one.
func (o *Observer) release(t *tier, hash uint64) block {
	was := t.held.release(hash)
	if t.incomplete {
		t.countTurnover(was.copies > 0)
	}
	if was.copies == 0 {
		was = t.doubted.release(hash)
	}
	if was.copies <= 1 {
		o.changed = append(o.changed, hash)
	}
	return was
}
