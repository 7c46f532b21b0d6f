package hist

import (
	"slices"
	"time"
)

// Exemplar ties one observation to the trace that it happened in.
type Exemplar struct {
	Value    time.Duration
	UnixNano int64
	TraceID  [16]byte
	SpanID   [8]byte
}

// band numbers the gaps between the catalog's bounds. Each keeps its own exemplar, so
// that frequent quick observations never displace a rare slow one.
func (e Exemplar) band() int {
	band, _ := slices.BinarySearch(fixedBounds, e.Value)
	return band
}

// withExemplar changes kept, which is ordered by band, to hold the latest of each.
func withExemplar(kept []Exemplar, e Exemplar) []Exemplar {
	i, found := slices.BinarySearchFunc(kept, e.band(), func(k Exemplar, band int) int { return k.band() - band })
	if !found {
		return slices.Insert(kept, i, e)
	}
	if e.UnixNano >= kept[i].UnixNano {
		kept[i] = e
	}
	return kept
}
