package tiering

import "github.com/tierstat/tierstat/internal/ledger"

// Usage is what a tier holds and can hold. A figure that is zero follows from its
// twin in the other unit and Config.ChunkBytes. A capacity that is zero in both
// units is unknown, unless Config.PrimaryChunks or Config.DeviceChunks gives it.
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
	t.ledger.SetUsage(tier, ledger.Usage(usage))
}
