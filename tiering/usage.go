package tiering

import "sync"

// Usage is what a tier holds and can hold. A figure that is zero follows from its
// twin in the other unit and Config.ChunkBytes. A capacity that is zero in both
// units is unknown, but for the primary tier's, which is Config.PrimaryChunks.
type Usage struct{ Chunks, CapacityChunks, Bytes, CapacityBytes int64 }

// SetUsage replaces the usage gauges of a tier or the [Device]. They are absent
// until it is called. Call it when they change, or before each scrape.
func (t *MetricsTracker) SetUsage(tier int, usage Usage) {
	if !t.on() || !t.isPlace(tier) {
		return
	}
	if min(usage.Chunks, usage.CapacityChunks, usage.Bytes, usage.CapacityBytes) < 0 {
		t.misused(badSize)
		return
	}
	if tier == Primary && usage.CapacityChunks == 0 && usage.CapacityBytes == 0 {
		usage.CapacityChunks = int64(t.config.PrimaryChunks)
	}
	u := &t.usages[placeOf(tier)]
	u.mu.Lock()
	u.latest, u.reported = usage, true
	u.mu.Unlock()
}

// tierUsage is the latest report on one tier.
type tierUsage struct {
	mu       sync.Mutex
	latest   Usage
	reported bool
}

func (u *tierUsage) read() (latest Usage, reported bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.latest, u.reported
}

// inBothUnits fills in a figure that is zero. Without the size of a chunk, it stays zero.
func inBothUnits(chunks, bytes, chunkBytes int64) (inChunks, inBytes float64) {
	if chunks == 0 && chunkBytes > 0 {
		chunks = bytes / chunkBytes
	}
	if bytes == 0 {
		return float64(chunks), float64(chunks) * float64(chunkBytes)
	}
	return float64(chunks), float64(bytes)
}

// units says which of Chunks and Bytes are known. Without the size of a chunk,
// those are the units that the host speaks in.
func (u Usage) units(chunkBytes int64) (chunks, bytes bool) {
	chunks = u.Chunks > 0 || u.Bytes == 0 && (u.CapacityChunks > 0 || u.CapacityBytes == 0)
	bytes = u.Bytes > 0 || u.Chunks == 0 && (u.CapacityBytes > 0 || u.CapacityChunks == 0)
	return chunks || chunkBytes > 0, bytes || chunkBytes > 0
}
