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
func (e Exemplar) band() int { return int(bands[BucketOf(e.Value)%size]) }

// withExemplar changes kept, which is ordered by band, to hold the latest of each.
func withExemplar(kept []Exemplar, e Exemplar) []Exemplar {
	i, band := 0, e.band()
	for i < len(kept) && kept[i].band() < band {
		i++
	}
	if i == len(kept) || kept[i].band() != band {
		return slices.Insert(kept, i, e)
	}
	if e.UnixNano >= kept[i].UnixNano {
		kept[i] = e
	}
	return kept
}
