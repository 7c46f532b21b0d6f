package metrics

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tierstat/tierstat/internal/series"
)

// TierStats is one tier's part of a snapshot. The primary tier has no jobs,
// and the device has neither jobs nor lookups.
type TierStats struct {
	// Label is the tier's label: "device", "0:primary", "1:fs".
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

	// CachedTokens is the prompt tokens that were found in the tier and delivered.
	CachedTokens uint64
	// These count the chunks that entered the tier, and those that it lost for each reason.
	Stored, Evicted, Expired, Refused, Failed uint64
	Clears                                    uint64
	// EvictionAge is estimated from a sample of the chunks.
	EvictionAge Histogram
	Usage       TierUsage
}

// TierUsage is what a tier holds and can hold. A capacity of zero is unknown.
type TierUsage struct {
	Chunks, CapacityChunks, Bytes, CapacityBytes int64
	// ChunksKnown and BytesKnown tell an empty tier from one that was not reported.
	ChunksKnown, BytesKnown bool
}

// Fullness returns the share of the tier that is occupied, by bytes or by chunks,
// whichever is nearer its limit. It is unknown without a capacity.
func (t TierStats) Fullness() (share float64, known bool) {
	u := t.Usage
	if u.BytesKnown && u.CapacityBytes > 0 {
		share, known = float64(u.Bytes)/float64(u.CapacityBytes), true
	}
	if u.ChunksKnown && u.CapacityChunks > 0 {
		share, known = max(share, float64(u.Chunks)/float64(u.CapacityChunks)), true
	}
	return share, known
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
func (t TierStats) WastedShare() float64 { return share(t.ChunksWasted, t.ChunksUsed+t.ChunksWasted) }

// Tiers returns the figures of the primary tier and those below it, in order.
func (s Snapshot) Tiers() []TierStats {
	var tiers []TierStats
	for _, label := range s.tierLabels() {
		if label != DeviceLabel {
			tiers = append(tiers, s.tier(label))
		}
	}
	return tiers
}

// Tier returns the figures of one tier, numbered as in the tracker: -1 is the
// device, and 0 the primary. They are zero if the snapshot has no such tier.
func (s Snapshot) Tier(tier int) TierStats {
	prefix := strconv.Itoa(tier) + ":"
	if tier == -1 {
		prefix = DeviceLabel
	}
	// After a restart with other tiers, two labels share a number, and only today's has gauges.
	label := ""
	for _, id := range s.set().IDs() {
		if strings.HasPrefix(id.Tier, prefix) && (label == "" || Metric(id.Metric).row().Kind == KindGauge) {
			label = id.Tier
		}
	}
	if label == "" {
		return TierStats{}
	}
	return s.tier(label)
}

func (s Snapshot) tierLabels() []string {
	labels := map[string]bool{}
	for _, id := range s.set().IDs() {
		labels[id.Tier] = true
	}
	delete(labels, "")
	return slices.SortedFunc(maps.Keys(labels), series.CompareLabels)
}

// whole returns a gauge of chunks or bytes, whose float may have rounded up past an int64.
func (s Snapshot) whole(m Metric, labels ...string) int64 {
	if value := s.Value(m, labels...); value < math.MaxInt64 {
		return int64(value)
	}
	return math.MaxInt64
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
		CachedTokens:     s.count(CachedTokens, label),
		Stored:           s.count(StoredChunks, label),
		Evicted:          s.count(LostChunks, label, "evicted"),
		Expired:          s.count(LostChunks, label, "expired"),
		Refused:          s.count(LostChunks, label, "refused"),
		Failed:           s.count(LostChunks, label, "failed"),
		Clears:           s.count(Clears, label),
		EvictionAge:      s.Histogram(EvictionAge, label),
		Usage: TierUsage{
			Chunks: s.whole(TierChunks, label), CapacityChunks: s.whole(TierCapacityChunks, label), ChunksKnown: s.has(TierChunks, label),
			Bytes: s.whole(TierBytes, label), CapacityBytes: s.whole(TierCapacityBytes, label), BytesKnown: s.has(TierBytes, label),
		},
	}
}
