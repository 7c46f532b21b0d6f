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
	// A cache is simulated by at least fewAnchors sampled keys. A sample with cheapShift
	// costs next to nothing, so none is made coarser unless that leaves manyAnchors.
	fewAnchors  = 1024
	manyAnchors = 8192
	cheapShift  = 6
	// anchorBudget bounds the stacks that are kept for good, at about 37 bytes an anchor.
	anchorBudget = 112 << 10
	// These are the differences in shift between one stack and the next. The step after
	// a stack that will be dropped is smaller, as the next one then serves the smallest size.
	keptStep, passingStep = 3, 2
)

// floorShift returns the coarsest sample that is fine enough for this size.
func floorShift(size int64) uint32 {
	return min(max(min(leaving(size, fewAnchors), cheapShift), leaving(size, manyAnchors)), sample.MaxShift)
}

// leaving returns the coarsest sample that leaves a cache of this size so many anchors.
func leaving(size, anchors int64) uint32 { return uint32(bits.Len64(uint64(size / anchors / 2))) }

// Interpolate returns a figure for any size, from those of the depths on either side of it.
func Interpolate(depths []int64, size int64, figure func(depth int) float64) float64 {
	above, exact := slices.BinarySearch(depths, size)
	if exact || above == 0 || above == len(depths) {
		return figure(min(above, len(depths)-1))
	}
	part := float64(size-depths[above-1]) / float64(depths[above]-depths[above-1])
	return (1-part)*figure(above-1) + part*figure(above)
}

// depthsPerDoubling is how finely the curve is known between its sizes.
const depthsPerDoubling = 4

// depthsFor returns the sizes, and more between them and down to a quarter of the smallest.
func depthsFor(sizes []int64) []int64 {
	depths := slices.Clone(sizes)
	for step := -2 * depthsPerDoubling; ; step++ {
		depth := math.Ceil(float64(sizes[0]) * math.Exp2(float64(step)/depthsPerDoubling))
		if depth >= float64(sizes[len(sizes)-1]) {
			break
		}
		depths = append(depths, int64(depth))
	}
	slices.Sort(depths)
	return slices.Compact(depths)
}

// planStacks returns the most exact ladder of stacks that fits the budget.
func planStacks(floor uint32, depths []int64) []stack {
	for limit := sample.MaxRows / 2; ; limit /= 2 {
		if stacks, anchors := ladder(floor, depths, limit); anchors <= anchorBudget {
			return stacks
		}
	}
}

// ladder returns stacks from an unsampled one to one that reaches the largest size,
// and the anchors of those that are kept for good.
// Their cuts are the depths, and those at which one hands over to the next.
func ladder(floor uint32, depths []int64, limit int) (stacks []stack, anchors int) {
	largest, cuts := depths[len(depths)-1], slices.Clone(depths)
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
