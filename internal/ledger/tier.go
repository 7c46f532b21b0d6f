package ledger

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/tierstat/tierstat/internal/contents"
)

// tier is the exact figures of the device or of one tier.
type tier struct {
	// configured is its capacity in chunks where no usage gives one, or zero.
	configured int64
	// chunks counts those that entered it, under Held, and those that it lost.
	chunks [contents.States]atomic.Uint64
	clears atomic.Uint64
	// held is what the sample says that it holds, as of the last Write.
	held atomic.Int64

	mu       sync.Mutex
	usage    Usage
	reported bool
	_        [128]byte // Different cores write to different tiers.
}

// Usage is what a tier holds and can hold. A figure that is zero follows from its
// twin in the other unit. A capacity that is zero in both is the configured one.
type Usage struct{ Chunks, CapacityChunks, Bytes, CapacityBytes int64 }

// SetUsage replaces a tier's usage. Its gauges are absent until then.
func (l *Ledger) SetUsage(tier int, usage Usage) {
	t := &l.tiers[PlaceOf(tier)]
	if usage.CapacityChunks == 0 && usage.CapacityBytes == 0 {
		usage.CapacityChunks = t.configured
	}
	t.mu.Lock()
	t.usage, t.reported = usage, true
	t.mu.Unlock()
}

// Has reports whether anything shows that the engine has this tier.
func (l *Ledger) Has(tier int) bool {
	t := &l.tiers[PlaceOf(tier)]
	usage, _ := t.readUsage()
	return t.configured > 0 || t.chunks[contents.Held].Load() > 0 || usage != Usage{}
}

func (t *tier) clear() {
	t.clears.Add(1)
	t.mu.Lock()
	t.usage.Chunks, t.usage.Bytes = 0, 0
	t.mu.Unlock()
}

func (t *tier) readUsage() (latest Usage, reported bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.usage, t.reported
}

// capacity returns the chunks that the tier can hold, or zero if that is unknown.
func (t *tier) capacity(chunkBytes int64) int64 {
	u, _ := t.readUsage()
	if u.Chunks > 0 && u.Bytes > 0 {
		chunkBytes = max(1, u.Bytes/u.Chunks) // The tier may compress.
	}
	if u.CapacityChunks == 0 && chunkBytes > 0 {
		u.CapacityChunks = u.CapacityBytes / chunkBytes
	}
	return cmp.Or(u.CapacityChunks, t.configured)
}

// size returns the tier's capacity, or else what it holds. bounded is false if the
// tier may be able to hold more than that.
func (t *tier) size(chunkBytes int64) (chunks int64, bounded bool) {
	if chunks = t.capacity(chunkBytes); chunks > 0 {
		return chunks, true
	}
	u, _ := t.readUsage()
	chunks = cmp.Or(u.Chunks, t.held.Load())
	return chunks, chunks > 0 && t.chunks[contents.Evicted].Load() > 0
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
