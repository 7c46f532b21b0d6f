package metrics

import (
	"fmt"

	"github.com/tierstat/tierstat/internal/view"
)

func ifAny(n uint64) string { return view.When(n > 0, view.Count(n)) }

func moved(bytes uint64) string { return view.When(bytes > 0, view.Bytes(float64(bytes))) }

func movedIn(bytes uint64, seconds float64) string {
	if speed := float64(bytes) / seconds; speed > 0 && speed < 0x1p64 {
		return moved(bytes) + " at " + view.Bytes(speed) + "/s"
	}
	return moved(bytes)
}

// holding gives bytes where they are known, as they mean the same for every model.
func holding(t TierStats) string {
	u := t.Usage
	text := view.When(u.ChunksKnown, view.Counted(u.Chunks, "chunk"))
	if u.BytesKnown {
		text = view.Bytes(float64(u.Bytes))
	}
	if fullness, known := t.Fullness(); known {
		text += ", " + view.Percent(fullness) + " full"
	}
	return text
}

// chunkBytes takes a chunk's size from the first tier that gives a figure in both units.
func (s Snapshot) chunkBytes() (bytes float64, known bool) {
	for _, twins := range [][2]Metric{{TierCapacityChunks, TierCapacityBytes}, {TierChunks, TierBytes}} {
		for id, held := range s.of(twins[0]) {
			if bytes := s.Value(twins[1], id.Tier) / held.Gauge; bytes > 0 && bytes < 0x1p64 {
				return bytes, true
			}
		}
	}
	return 0, false
}

func (s Snapshot) sizeInBytes(chunks int64) string {
	bytes, known := s.chunkBytes()
	bytes *= float64(chunks)
	return view.When(known && bytes < 0x1p64, view.Bytes(bytes))
}

func inFlight(jobs JobStats) string {
	return view.When(jobs.Active > 0, fmt.Sprintf("%d, oldest %s, pinning %s", jobs.Active, view.Duration(jobs.OldestSeconds), view.Percent(jobs.PrimaryUsage)))
}

func quantiles(h Histogram) string {
	return view.When(h.Count() > 0, view.RoughDuration(h.Quantile(0.5).Seconds())+", "+view.RoughDuration(h.Quantile(0.99).Seconds()))
}
