package capacity

import (
	"math"
	"math/bits"
	"slices"

	"github.com/tierstat/tierstat/internal/sample"
)

// Sizes returns ¼, ½, 1, 2 … 64 times chunks, without those that are zero or overflow.
func Sizes(chunks int) []int64 {
	sizes := []int64{int64(chunks) / 4, int64(chunks) / 2}
	for doublings := range 7 {
		if int64(chunks) <= math.MaxInt64>>doublings {
			sizes = append(sizes, int64(chunks)<<doublings)
		}
	}
	return slices.DeleteFunc(sizes, func(size int64) bool { return size == 0 })
}

const (
	// minAnchors is the fewest sampled keys that may stand for a whole cache.
	minAnchors = 512
	// anchorBudget bounds the stacks that are kept for good, at about 41 bytes an anchor.
	anchorBudget = 112 << 10
	// shiftStep makes each stack's sample a quarter of the one before.
	shiftStep = 2
)

// floorShift returns the coarsest sample that is fine enough for this size.
func floorShift(size int64) uint32 {
	return uint32(min(bits.Len64(uint64(size/minAnchors/2)), sample.MaxShift))
}

// planStacks returns stacks from an unsampled one to one that reaches the largest
// size. Their cuts are the sizes and the depths at which one hands over to the next.
func planStacks(sizes []int64) []stack {
	floor, largest := floorShift(sizes[0]), sizes[len(sizes)-1]
	for limit := sample.MaxRows / 2; ; limit /= 2 {
		var stacks []stack
		cuts, anchors := slices.Clone(sizes), 0
		for shift, reach := uint32(0), int64(0); reach < largest; shift += shiftStep - (shift+floor)%shiftStep {
			// A sixteenth of the anchors is spare, for a sample that runs above its mean.
			if reach = min(int64(limit-limit/16)<<shift, largest); shift+shiftStep > sample.MaxShift {
				reach = largest
			}
			at, known := slices.BinarySearch(cuts, reach)
			if !known {
				cuts = slices.Insert(cuts, at, reach)
			}
			s := stack{shift: shift, cuts: slices.Clone(cuts[:at+1]), found: make([]int64, at+2)}
			s.limit = 1 << bits.Len64(uint64(min(reach>>shift+reach>>shift/16+minRows, int64(limit))-1))
			if stacks = append(stacks, s); shift >= floor {
				anchors += s.limit
			}
		}
		if anchors <= anchorBudget {
			return stacks
		}
	}
}
