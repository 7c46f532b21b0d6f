package capacity

import (
	"math"
	"slices"
)

// Point is the curve's counter for one size.
type Point struct {
	Misses uint64
	// Filled is whether a cache of this size has been full since the last Clear.
	Filled bool
}

// counter turns an estimate that moves in lumps, either way, into a count.
type counter struct {
	settled   float64 // the estimate from before the stacks' tallies began
	published uint64
	requested uint64 // when it was published
}

// maxOwed is the most sampled misses by which a count may trail or lead its estimate.
const maxOwed = 256

// Read fills points, and returns the keys requested. skipped is the keys of all
// requests so far that did not come to Use. Between two reads, no size has more
// misses than there were requests, or than a smaller size has.
func (c *Curve) Read(skipped uint64, points []Point) (requested uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.catchUp()
	requested = c.requested + skipped
	possible := requested - c.counters[0].requested
	c.estimate(func(size int, misses float64, s *stack) {
		counter := &c.counters[size]
		owed := counter.settled + misses - float64(counter.published)
		possible = min(uint64(max(0, math.Round(owed))), possible)
		counter.published, counter.requested = counter.published+possible, requested
		// More than a few lumps is lasting error, which must not spill into later windows.
		owed -= float64(possible)
		counter.settled -= owed - clamp(owed, 0, maxOwed*s.gap())
		points[size] = Point{counter.published, s.deepest >= c.sizes[size]}
	})
	return requested
}

// settle moves the stacks' tallies into the counters, before the stacks change.
func (c *Curve) settle() {
	c.estimate(func(size int, misses float64, _ *stack) { c.counters[size].settled += misses })
	for i := range c.stacks {
		clear(c.stacks[i].found)
	}
}

// estimate visits each size, with its misses by the finest stack that reaches it.
func (c *Curve) estimate(visit func(size int, misses float64, s *stack)) {
	cut, misses := 0, 0.0
	for i := range c.stacks {
		s, handover, finer := &c.stacks[i], cut-1, misses
		for ; cut < len(s.cuts); cut++ {
			switch {
			case i == 0:
				misses = s.missed(cut)
			case c.stacks[i-1].filled(): // Until then, no larger cache can do better.
				misses = min(finer, s.corrected(s.missed(cut), s.missed(handover), finer))
			}
			if size, wanted := slices.BinarySearch(c.sizes, s.cuts[cut]); wanted {
				visit(size, misses, s)
			}
		}
	}
}

// corrected scales a stack's own estimate by how far off it is where the finer
// stack hands over. The correction stays within what sampling can explain, because
// the two also disagree when many keys come back at just that depth.
func (s *stack) corrected(own, ownAtHandover, finerAtHandover float64) float64 {
	scaled := finerAtHandover
	if ownAtHandover > 0 {
		scaled *= own / ownAtHandover
	}
	return clamp(scaled, own, 0.03*own+4*math.Sqrt((own+s.gap())*s.gap()))
}

// gap is the mean number of keys that an anchor stands for.
func (s *stack) gap() float64 { return float64(int64(1) << s.shift) }

func clamp(value, centre, radius float64) float64 {
	return min(max(value, centre-radius), centre+radius)
}
