package reuse

import "sort"

// Curve is the hits of every size of cache.
type Curve struct {
	// hits is indexed by size in blocks. Larger caches hit as the last one does.
	hits paged[int64]
}

// Curve returns the hits of the requests so far. The Stack is empty afterwards:
// the Curve takes over its memory.
func (s *Stack) Curve() Curve {
	hits := s.steps
	*s = Stack{}
	var atDepth, above int64
	for depth := range hits.length {
		count := hits.at(depth)
		atDepth, *count = atDepth+*count, above
		above += atDepth
	}
	return Curve{hits}
}

// Hits returns how many blocks a cache of that many blocks would have hit.
func (c Curve) Hits(blocks int64) int64 {
	if c.hits.length == 0 {
		return 0
	}
	return *c.hits.at(int(min(blocks, int64(c.hits.length-1))))
}

// Smallest returns the smallest cache, in blocks, with at least that many hits.
// They must be no more than an unbounded cache has.
func (c Curve) Smallest(hits int64) (blocks int64) {
	return int64(sort.Search(c.hits.length, func(size int) bool { return *c.hits.at(size) >= hits }))
}
