package tiering

import (
	"context"
	"math"
	"reflect"
	"time"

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
	if l.detector == nil || !l.refuses(int64(chunks)) {
		return true
	}
	l.mu.Lock()
	l.storesDropped.Add(1)
	l.chunksDropped.Add(uint64(chunks))
	l.mu.Unlock()
	return false
}

// sharesDetector reports whether both tiers' detectors point to the same state.
func (t Tier) sharesDetector(other Tier) bool {
	d := reflect.ValueOf(t.Backpressure)
	return d.Kind() == reflect.Pointer && !d.IsNil() && d.Type().Elem().Size() > 0 && t.Backpressure == other.Backpressure
}

// describe fills in b, which is too large to return cheaply.
func (l *lane) describe(b *backpressure.Backlog, offered int64) {
	t, q := l.tracker, &l.queue
	chunkBytes := t.config.ChunkBytes
	b.Offered, b.PrimaryBytes = offered*chunkBytes, min(int64(t.config.PrimaryChunks), t.maxChunks)*chunkBytes
	l.mu.Lock()
	b.Stores, b.Bytes, b.Queue.Stores = l.inFlight, l.pinned*chunkBytes, q.waiting.stores
	b.LostStores, b.LostBytes = l.inFlight-q.moving.stores, (l.pinned-q.moving.chunks)*chunkBytes
	unanswered, second, finishedAt := q.unanswered.first.began, q.secondBegan(), q.finishedAt
	l.mu.Unlock()
	if b.Stores == 0 && l.timed != nil && t.config.Now == nil {
		return // There are no waits to time, and the clock would double the cost.
	}
	now := l.now()
	b.Now, b.Stalled = l.timeAt(now), max(0, now-unanswered)
	b.Queue.Wait, b.Queue.Silence = max(0, now-second), max(0, now-max(second, finishedAt))
}

// A detector may be the host's own code, so the calls below hold no lock and
// survive a panic.

func (l *lane) refuses(chunks int64) bool {
	var backlog backpressure.Backlog
	l.describe(&backlog, chunks)
	defer l.tracker.surviveDetector()
	return !l.detector.Admit(backlog)
}

func (l *lane) observeStore(chunks int64, took, now time.Duration, withdrawn bool, result *jobs.Result) {
	defer l.tracker.surviveDetector()
	bytes, measured := result.Bytes()
	if !measured {
		bytes = chunks * l.tracker.config.ChunkBytes // also if the store failed
	}
	err := result.Err
	if withdrawn {
		err = context.Canceled // A context may end with any cause, but detectors know this one.
	}
	if l.timed != nil {
		l.timed.SetTime(l.timeAt(now))
	}
	l.detector.Observe(max(0, bytes), took, err)
}

func (l *lane) storeLatency() float64 {
	t := l.tracker
	defer t.surviveDetector()
	if l.timed != nil {
		now := l.now()
		l.timed.SetTime(l.timeAt(now))
	}
	if latency := l.detector.Latency(); latency >= 0 && latency <= math.MaxFloat64 {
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
