package tiering

import "time"

// misuse is a kind of wrong call, in the order of metrics.Misuse's variants.
type misuse int

const (
	badTier misuse = iota
	badResult
	badSize
	badDuration
	badLength
	doubleFinish
	pastLimit
	badDetector
	misuseKinds
)

func (t *MetricsTracker) misused(kind misuse) { t.misuses[kind].Add(1) }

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
