package capacity

import "math"

// Point is the curve's counter for one depth.
type Point struct {
	Misses uint64
	// Filled is whether a cache of this size has been full since the last Clear.
	Filled bool
	// Keys is about how many distinct keys have come since then, up to at least this size.
	Keys int64
	// Gap is how many keys a sampled one stands for in this estimate, or 0 if it is exact.
	Gap float64
}

// counter turns an estimate into a count that never falls. The estimate moves by a
// sampled key's whole weight at a time, and can move down.
type counter struct {
	settled   float64 // the estimate from before the stacks' tallies began
	published uint64
	requested uint64 // when it was published
}

// maxOwed is the most sampled misses by which a count may trail or lead its estimate.
// It bounds the error that one window inherits from those before it.
const maxOwed = 64

// Read fills points, and returns the keys requested, and an estimate of the misses
// that only a Clear caused at today's size. skipped is the keys of all
// requests so far that did not come to Use. Between two reads, no size has more
// misses than there were requests, or than a smaller size has.
func (c *Curve) Read(skipped uint64, points []Point) (requested uint64, cleared float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.catchUp()
	requested = c.requested + skipped
	possible := requested - c.counters[0].requested
	c.estimate(func(size int, misses, gap float64, s *stack) {
		counter := &c.counters[size]
		owed := counter.settled + misses - float64(counter.published)
		possible = min(uint64(max(0, math.Round(owed))), possible)
		counter.published, counter.requested = counter.published+possible, requested
		// A larger difference will not even out, so it is dropped and spares later windows.
		owed -= float64(possible)
		counter.settled -= owed - clamp(owed, 0, maxOwed*c.stacks[0].gap()+4*(s.gap()-c.stacks[0].gap()))
		if gap == 1 {
			gap = 0
		}
		points[size] = Point{counter.published, s.deepest >= c.depths[size], s.deepest, gap}
	})
	return requested, c.clearsCost()
}

// settle moves the stacks' tallies into the counters, before the stacks change.
func (c *Curve) settle() {
	c.estimate(func(size int, misses, _ float64, _ *stack) { c.counters[size].settled += misses })
	for i := range c.stacks {
		clear(c.stacks[i].found)
	}
}

// estimate visits each size, with its misses by the finest stack that reaches it.
func (c *Curve) estimate(visit func(size int, misses, gap float64, s *stack)) {
	cut, size, misses, gap := 0, 0, 0.0, c.stacks[0].gap()
	for i := range c.stacks {
		s, handover, finer := &c.stacks[i], cut-1, misses
		for ; cut < len(s.cuts); cut++ {
			switch {
			case i == 0:
				misses = s.missed(cut)
			case c.stacks[i-1].filled(): // Until then, no larger cache can do better.
				misses, gap = min(finer, s.corrected(s.missed(cut), s.missed(handover), finer)), s.gap()
			}
			if c.depths[size] == s.cuts[cut] {
				visit(size, misses, gap, s)
				size++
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
