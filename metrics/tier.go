package metrics

import (
	"strconv"
	"strings"
)

// TierStats is one tier's part of a snapshot. The primary tier has only the
// lookup figures.
type TierStats struct {
	// Label is the tier's label: "0:primary", "1:fs".
	Label string

	Queries, Hits         uint64
	AbandonedRetries      uint64
	SyncDelay, AsyncDelay Histogram

	Promotions, Cascades JobStats
	// PromotionLatency holds successes and failures alike.
	PromotionLatency Histogram
	// ChunksUsed and ChunksWasted are the outcomes of chunks promoted from the tier.
	ChunksUsed, ChunksWasted uint64

	StoresDropped, ChunksDropped uint64
	// StoreLatency is the detector's estimate, in seconds per MiB.
	StoreLatency float64
}

// JobStats describes a tier's promotions, or its cascades.
type JobStats struct {
	Bytes           uint64
	TransferSeconds float64
	Failures        uint64
	// Active is the number in flight, and OldestSeconds the age of the oldest.
	Active        int
	OldestSeconds float64
	// PrimaryUsage is the fraction of the primary tier that they pin.
	PrimaryUsage float64
}

// HitRate returns hits over queries, or zero without queries. A prefix scan
// stops at its first miss, so this flatters the cache: see [Snapshot.HitRate].
func (t TierStats) HitRate() float64 { return share(t.Hits, t.Queries) }

// WastedShare returns the share of the tier's promoted chunks that were never
// used, among those whose outcome is known, or zero if none is.
func (t TierStats) WastedShare() float64 { return wastedShare(t.ChunksUsed, t.ChunksWasted) }

// Tiers returns the figures of every tier, the primary first.
func (s Snapshot) Tiers() []TierStats {
	var tiers []TierStats
	for id := range s.of(ChunkQueries) {
		tiers = append(tiers, s.tier(id.Tier))
	}
	return tiers
}

// Tier returns the figures of one tier, numbered as in the tracker: 0 is the
// primary. They are zero if the snapshot has no such tier.
func (s Snapshot) Tier(tier int) TierStats {
	prefix := strconv.Itoa(tier) + ":"
	for id := range s.of(ChunkQueries) {
		if strings.HasPrefix(id.Tier, prefix) {
			return s.tier(id.Tier)
		}
	}
	return TierStats{}
}

func (s Snapshot) tier(label string) TierStats {
	jobs := func(kind string, bytes, transfer, failures, active, usage Metric) JobStats {
		return JobStats{
			Bytes:           s.count(bytes, label),
			TransferSeconds: s.Value(transfer, label),
			Failures:        s.count(failures, label),
			Active:          int(s.Value(active, label)),
			OldestSeconds:   s.Value(OldestJobAge, label, kind),
			PrimaryUsage:    s.Value(usage, label),
		}
	}
	return TierStats{
		Label:            label,
		Queries:          s.count(ChunkQueries, label),
		Hits:             s.count(ChunkHits, label),
		AbandonedRetries: s.count(AbandonedRetries, label),
		SyncDelay:        s.Histogram(LookupSyncDelay, label),
		AsyncDelay:       s.Histogram(LookupAsyncDelay, label),
		Promotions:       jobs("promotion", ReadBytes, ReadTime, PromotionFailures, ActivePromotions, PrimaryWriteUsage),
		Cascades:         jobs("cascade", WriteBytes, WriteTime, CascadeFailures, ActiveCascades, PrimaryReadUsage),
		PromotionLatency: s.Histogram(PromotionLatency, label),
		ChunksUsed:       s.count(PromotedChunks, label, "used"),
		ChunksWasted:     s.count(PromotedChunks, label, "wasted"),
		StoresDropped:    s.count(StoresDropped, label),
		ChunksDropped:    s.count(ChunksDropped, label),
		StoreLatency:     s.Value(StoreLatency, label),
	}
}
