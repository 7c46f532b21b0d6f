package metrics

import (
	"cmp"
	"slices"
)

// CauseShare is the computed chunks that had one cause. It is an estimate.
type CauseShare struct {
	// Cause is one of the variants of [ComputedChunks], such as "evicted".
	Cause  string
	Chunks uint64
	// Share is its part of all computed chunks, from 0 to 1.
	Share float64
}

// Causes says why chunks had to be computed, the most frequent cause first. It
// leaves out the causes that no chunk had.
func (s Snapshot) Causes() []CauseShare {
	var causes []CauseShare
	computed := s.count(ComputedChunks)
	for id, cell := range s.of(ComputedChunks) {
		if chunks := cell.Total.Uint64(); chunks > 0 {
			causes = append(causes, CauseShare{id.Variant, chunks, share(chunks, computed)})
		}
	}
	slices.SortStableFunc(causes, func(a, b CauseShare) int { return cmp.Compare(b.Chunks, a.Chunks) })
	return causes
}
