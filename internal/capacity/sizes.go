package capacity

import (
	"math"
	"math/bits"
	"slices"

	"github.com/tierstat/tierstat/internal/sample"
)

// Sizes returns ¼, ½, 1, 2 … 64 times chunks, without those that are zero or overflow.
func Sizes(chunks int64) []int64 {
	sizes := []int64{chunks / 4, chunks / 2}
	for doublings := range 7 {
		if chunks <= math.MaxInt64>>doublings {
			sizes = append(sizes, chunks<<doublings)
		}
	}
	return slices.DeleteFunc(sizes, func(size int64) bool { return size == 0 })
}

const (
	// A cache is simulated by at least fewAnchors sampled keys. Once a sample is so
	// coarse that it costs next to nothing, it stays that way until there are manyAnchors.
	fewAnchors  = 1024
	manyAnchors = 8192
	cheapShift  = 6
	// anchorBudget bounds the stacks that are kept for good, at about 37 bytes an anchor.
	anchorBudget = 112 << 10
	// A stack that is kept samples 8 times as many keys as the next. One that will be
	// dropped samples 4 times as many, because the next then serves the smallest size.
	keptStep, passingStep = 3, 2
)

// floorShift returns the coarsest sample that is fine enough for this size.
func floorShift(size int64) uint32 {
	leaving := func(anchors int64) int { return bits.Len64(uint64(size / anchors / 2)) }
	return uint32(min(max(min(leaving(fewAnchors), cheapShift), leaving(manyAnchors)), sample.MaxShift))
}

// planStacks returns the most exact ladder of stacks that fits the budget.
func planStacks(sizes []int64) []stack {
	for limit := sample.MaxRows / 2; ; limit /= 2 {
		if stacks, anchors := ladder(sizes, limit); anchors <= anchorBudget {
			return stacks
		}
	}
}

// ladder returns stacks from an unsampled one to one that reaches the largest size,
// and the anchors of those that are kept for good.
// Their cuts are the sizes and the depths at which one hands over to the next.
func ladder(sizes []int64, limit int) (stacks []stack, anchors int) {
	floor, largest, cuts := floorShift(sizes[0]), sizes[len(sizes)-1], slices.Clone(sizes)
	for shift, reach := uint32(0), int64(0); reach < largest; {
		// A sixteenth of the anchors is spare, for a sample that runs above its mean.
		if reach = min(int64(limit-limit/16)<<shift, largest); shift+keptStep > sample.MaxShift {
			reach = largest
		}
		at, known := slices.BinarySearch(cuts, reach)
		if !known {
			cuts = slices.Insert(cuts, at, reach)
		}
		s := stack{shift: shift, cuts: slices.Clone(cuts[:at+1]), found: make([]int64, at+2)}
		s.limit = 1 << bits.Len64(uint64(min(reach>>shift+reach>>shift/16+minRows, int64(limit))-1))
		if stacks = append(stacks, s); shift < floor {
			shift += passingStep - (shift+floor)%passingStep
		} else {
			shift, anchors = shift+keptStep, anchors+s.limit
		}
	}
	return stacks, anchors
}
