package tiering

import (
	"github.com/tierstat/tierstat/internal/contents"
	"github.com/tierstat/tierstat/lookup"
)

// Loss is why a tier does not have a chunk that was meant for it.
type Loss uint8

const (
	// Evicted means that the tier dropped the chunk to make room.
	Evicted Loss = iota + 1
	// Expired means that its time to live ran out.
	Expired
	// Refused means that its store was not admitted, or found no room.
	Refused
	// Failed means that its store failed, or that the stored copy was damaged.
	Failed
)

var lossStates = [...]contents.State{Evicted: contents.Evicted, Expired: contents.Expired, Refused: contents.Refused, Failed: contents.Failed}

// ChunksStored reports chunks that a tier or the [Device] now holds, whether they
// were computed, promoted or cascaded. On the device or the primary tier, it also
// tells the capacity curve of keys that no request has named, such as those of
// generated text. It keeps no slice.
func (t *MetricsTracker) ChunksStored(tier int, keys []lookup.Key) {
	switch {
	case !t.on() || !t.isPlace(tier) || len(keys) == 0:
	case tier <= Primary:
		t.ledger.Produced(tier, keys)
	default:
		t.ledger.Stored(tier, keys)
	}
}

// ChunksLost reports chunks that left a tier or the [Device], or never got into
// it. It keeps no slice.
func (t *MetricsTracker) ChunksLost(tier int, keys []lookup.Key, why Loss) {
	if t.on() && (why == 0 || int(why) >= len(lossStates)) {
		t.misused(badResult)
		return
	}
	if !t.on() || !t.isPlace(tier) || len(keys) == 0 {
		return
	}
	if tier == Primary {
		t.outcomes.settle(keys, wasted)
	}
	t.ledger.Changed(tier, keys, lossStates[why])
}

// ChunksEvicted is [MetricsTracker.ChunksLost] for the primary tier and [Evicted].
func (t *MetricsTracker) ChunksEvicted(keys []lookup.Key) { t.ChunksLost(Primary, keys, Evicted) }

// TierCleared reports that a tier or the [Device] lost all that it held, so its usage
// is zero. It also empties the caches of the capacity curve, unless a lower tier has
// reported contents, which outlast the clear.
func (t *MetricsTracker) TierCleared(tier int) {
	if !t.on() || !t.isPlace(tier) {
		return
	}
	t.ledger.Cleared(tier)
	if tier == Primary {
		t.outcomes.wasteAll()
	}
	lowest := len(t.labels) - 1
	for lowest > max(tier, Device) && !t.ledger.Has(lowest) {
		lowest--
	}
	if tier == lowest && (tier <= Primary || t.ledger.Has(tier)) {
		t.ledger.ClearCurve()
	}
}
