package kvcache

import (
	"time"

	"github.com/tierstat/tierstat/backpressure"
)

// detector is the library's, with one more rule. That one needs a second or
// more to be sure of a stall, and a small primary tier under a heavy load is
// pinned full sooner.
type detector struct {
	*backpressure.EMA
	halfOfRAM int64 // bytes
}

func newDetector(config Config) (detector, error) {
	// This is backpressure.Local for real KV chunks, which are several MiB. Its
	// threshold is seconds per MiB, which no disk meets with a tiny chunk, so a
	// tiny one is allowed the time of a real one.
	const localHigh, realChunkBytes = 0.010, 4 << 20
	scale := max(1, realChunkBytes/float64(config.ChunkBytes))
	average, err := backpressure.NewEMA(backpressure.Config{High: localHigh * scale})
	return detector{EMA: average, halfOfRAM: int64(config.PrimaryChunks) * int64(config.ChunkBytes) / 2}, err
}

func (d detector) Admit(backlog backpressure.Backlog) bool {
	const pause = 250 * time.Millisecond
	return d.EMA.Admit(backlog) && (backlog.Bytes < d.halfOfRAM || backlog.Stalled < pause)
}
