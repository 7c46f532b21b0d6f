package tiering

import (
	"context"
	"math"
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

// describe fills in b, which is too large to return cheaply.
func (l *lane) describe(b *backpressure.Backlog, offered int64) {
	t, q := l.tracker, &l.queue
	chunkBytes := t.config.ChunkBytes
	b.Offered, b.PrimaryBytes = offered*chunkBytes, min(int64(t.config.PrimaryChunks), t.maxChunks)*chunkBytes
	// These are times, and one that is never reached gives a wait of zero.
	var unanswered, second, newest time.Duration = math.MaxInt64, math.MaxInt64, math.MaxInt64
	l.mu.Lock()
	b.Stores, b.Bytes, b.Queue.Stores = l.inFlight, l.pinned*chunkBytes, q.length
	if q.unanswered != nil {
		unanswered = q.unanswered.began
	}
	if q.length > 0 {
		b.Queue.FirstBytes = q.first.chunks * chunkBytes
	}
	if q.length > 1 {
		second, newest = q.first.later.began, l.ring.earlier.began
		b.Queue.Finished = q.finished - q.first.later.finishedBefore
	}
	if q.stragglers > q.pace {
		b.Stragglers = q.stragglers
	}
	finishedAt, failed := q.finishedAt, q.failed
	l.mu.Unlock()
	if _, ours := l.detector.(*backpressure.EMA); ours && b.Stores == 0 && !failed {
		return // An EMA needs no time to judge an idle, working tier, and the clock would double the cost.
	}
	_, now := l.now()
	b.Now, b.Stalled = l.timeAt(now), max(0, now-unanswered)
	b.Queue.Wait, b.Queue.Silence = max(0, now-second), max(0, now-max(second, finishedAt))
	b.Queue.Lull = min(b.Queue.Silence, max(0, now-newest))
}

// A detector may be the host's own code, so the calls below hold no lock and
// survive a panic.

func (l *lane) refuses(chunks int64) bool {
	var backlog backpressure.Backlog
	l.describe(&backlog, chunks)
	defer l.tracker.surviveDetector()
	return !l.detector.Admit(backlog)
}

func (l *lane) observeStore(done finishedJob, result jobs.Result) {
	defer l.tracker.surviveDetector()
	if _, measured := result.Bytes(); !measured {
		done.moved = done.chunks * l.tracker.config.ChunkBytes // also if the store failed
	}
	if done.withdrawn {
		result.Err = context.Canceled // A context may end with any cause, but detectors know this one.
	}
	if l.timed != nil {
		l.timed.SetTime(l.timeAt(done.at))
	}
	l.detector.Observe(done.moved, done.took, result.Err)
}

func (l *lane) storeLatency() float64 {
	t := l.tracker
	defer t.surviveDetector()
	if l.timed != nil {
		_, now := l.now()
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
