package reuse

import "sort"

// Tally adds up hits by their depth, from any number of stacks. The zero value is empty.
type Tally struct {
	// steps tells how much more was hit at each depth than just above it.
	steps paged[int64]
}

// Add counts a hit of some worth at each of so many depths, from depth down.
func (t *Tally) Add(depth, blocks int, worth int64) {
	t.steps.extend(depth + blocks + 1)
	*t.steps.at(depth) += worth
	*t.steps.at(depth + blocks) -= worth
}

// Curve is the worth of the hits of every size of cache.
type Curve struct {
	// hits is indexed by size in blocks. Larger caches hit as the last one does.
	hits paged[int64]
}

// Curve returns the hits so far. The Tally is empty afterwards: the Curve takes over its memory.
func (t *Tally) Curve() Curve {
	hits := t.steps
	*t = Tally{}
	var atDepth, above int64
	for depth := range hits.length {
		count := hits.at(depth)
		atDepth, *count = atDepth+*count, above
		above += atDepth
	}
	return Curve{hits}
}

// Hits returns what a cache of that many blocks would have hit.
func (c Curve) Hits(blocks int64) int64 {
	if c.hits.length == 0 {
		return 0
	}
	return *c.hits.at(int(min(blocks, int64(c.hits.length-1))))
}

// Smallest returns the smallest cache, in blocks, that hits at least so much.
// That must be no more than an unbounded cache hits.
func (c Curve) Smallest(hits int64) (blocks int64) {
	return int64(sort.Search(c.hits.length, func(size int) bool { return *c.hits.at(size) >= hits }))
}
