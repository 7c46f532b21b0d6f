package tiering

import (
	"sync/atomic"
	"time"

	"github.com/tierstat/tierstat/metrics"
)

// misuse is a kind of wrong call, named as in the catalog.
type misuse string

const (
	badTier      misuse = "tier"
	badResult    misuse = "result"
	badSize      misuse = "size"
	badDuration  misuse = "duration"
	badLength    misuse = "length"
	doubleFinish misuse = "double_finish"
	pastLimit    misuse = "limit"
	badDetector  misuse = "detector"
)

func newMisuses() map[misuse]*atomic.Uint64 {
	counts := map[misuse]*atomic.Uint64{}
	for _, kind := range metrics.Misuse.Describe().Variants {
		counts[misuse(kind)] = new(atomic.Uint64)
	}
	return counts
}

func (t *MetricsTracker) misused(kind misuse) {
	if count := t.misuses[kind]; count != nil { // The zero tracker has no counts.
		count.Add(1)
	}
}

// isPlace reports whether tier is the device or a tier, and counts it if not.
func (t *MetricsTracker) isPlace(tier int) bool {
	if tier < Device || tier >= len(t.labels) {
		t.misused(badTier)
		return false
	}
	return true
}

// isTier reports whether tier exists, and counts it if not.
func (r Request) isTier(tier int) bool {
	if uint(tier) >= uint(len(r.state.scans)) {
		r.state.shard.tracker.misused(badTier)
		return false
	}
	return true
}

// isSecondary reports whether tier is a secondary tier, and counts it if not.
func (t *MetricsTracker) isSecondary(tier int) bool {
	if tier < 1 || tier > len(t.lanes) {
		t.misused(badTier)
		return false
	}
	return true
}

// isSize reports whether so many chunks can exist, and counts it if not.
func (t *MetricsTracker) isSize(chunks int) bool {
	if chunks < 0 || int64(chunks) > t.maxChunks {
		t.misused(badSize)
		return false
	}
	return true
}

// notNegative corrects a negative duration to zero, and counts it.
func (t *MetricsTracker) notNegative(d time.Duration) time.Duration {
	if d < 0 {
		t.misused(badDuration)
		return 0
	}
	return d
}
