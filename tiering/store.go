package tiering

import (
	"context"
	"math"

	"github.com/tierstat/tierstat/backpressure"
	"github.com/tierstat/tierstat/jobs"
)

// AdmitStore asks the tier's detector whether to cascade chunks to it now. If
// not, it counts a dropped store, and the host skips the cascade. A tier with
// no detector admits every store, and so does a nil tracker.
func (t *MetricsTracker) AdmitStore(tier, chunks int) bool {
	if t == nil || !t.isSecondary(tier) || !t.isSize(chunks) {
		return true
	}
	l := &t.lanes[tier-1][cascade]
	if l.detector == nil || !t.refuses(l.detector, l.backlog()) {
		return true
	}
	l.mu.Lock()
	l.storesDropped.Add(1)
	l.chunksDropped.Add(uint64(chunks))
	l.mu.Unlock()
	return false
}

func (l *lane) backlog() backpressure.Backlog {
	l.mu.Lock()
	backlog := backpressure.Backlog{Stores: l.inFlight, Bytes: l.pinned * l.tracker.config.ChunkBytes}
	stalled, since := l.stalled, l.stalledSince
	l.mu.Unlock()
	if stalled {
		backlog.Stalled = max(0, l.tracker.now()-since)
	}
	return backlog
}

// A detector may be the host's own code, so the calls below hold no lock and
// survive a panic.

func (t *MetricsTracker) refuses(d backpressure.Detector, backlog backpressure.Backlog) bool {
	defer t.surviveDetector()
	return !d.Admit(backlog)
}

func (l *lane) observeStore(done finishedJob, result jobs.Result) {
	defer l.tracker.surviveDetector()
	if _, measured := result.Bytes(); !measured {
		done.moved = done.chunks * l.tracker.config.ChunkBytes // also if the store failed
	}
	if done.withdrawn {
		result.Err = context.Canceled // A context may end with any cause, but detectors know this one.
	}
	l.detector.Observe(done.moved, done.took, result.Err)
}

func (t *MetricsTracker) storeLatency(d backpressure.Detector) float64 {
	defer t.surviveDetector()
	if latency := d.Latency(); latency >= 0 && latency <= math.MaxFloat64 {
		return latency
	}
	t.misused(badDetector)
	return 0
}

func (t *MetricsTracker) surviveDetector() {
	if recover() != nil {
		t.misused(badDetector)
	}
}
