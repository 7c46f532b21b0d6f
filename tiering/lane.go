package tiering

import (
	"context"
	"sync"
	"time"

	"github.com/tierstat/tierstat/backpressure"
	"github.com/tierstat/tierstat/internal/hist"
	"github.com/tierstat/tierstat/internal/wide"
	"github.com/tierstat/tierstat/jobs"
)

// direction is a kind of job. Its String is a label value of metrics.OldestJobAge.
type direction int

const (
	promotion direction = iota
	cascade
	directions
)

func (d direction) String() string { return [directions]string{"promotion", "cascade"}[d] }

const (
	// maxJobs bounds the memory of a lane whose host never finishes its jobs.
	maxJobs = 1 << 24
	// namedJobs is how many of a lane's jobs CheckIdle describes.
	namedJobs = 10
)

type openJob struct {
	chunks int64
	began  time.Duration // by the steady clock
}

// jobNode belongs to one lane for life. That lane's lock guards its other fields.
type jobNode struct {
	lane           *lane
	generation     uint64
	earlier, later *jobNode
	openJob
	serial uint64 // its place among the stores of a lane with a detector, from 1
}

// A lane is one tier's jobs in one direction.
type lane struct {
	tracker   *MetricsTracker
	tier      int
	direction direction
	detector  backpressure.Detector           // only for cascades
	timed     interface{ SetTime(time.Time) } // the detector, if it keeps a clock
	nodes     sync.Pool
	clock     laneClock

	mu sync.Mutex
	// ring links the jobs in flight in the order that they began, so that the
	// oldest is always at hand and any one leaves in constant time.
	ring  jobNode
	spare *jobNode   // the latest finished node; quicker to reach than the pool
	queue storeQueue // kept only for a detector
	laneTotals
	latency [2]latencies // of promotions that succeeded, and that failed
	_       cacheLine
}

type laneTotals struct {
	inFlight                     int
	pinned                       int64
	bytes, transferTime          wide.Uint
	failures                     uint64
	storesDropped, chunksDropped wide.Uint
}

type finishedJob struct {
	chunks, moved      int64 // moved is in bytes
	took, transferTime time.Duration
}

func (l *lane) init(t *MetricsTracker, tier int, d direction) {
	l.tracker, l.tier, l.direction = t, tier, d
	l.ring.earlier, l.ring.later = &l.ring, &l.ring
	if d == cascade {
		l.detector = t.config.Tiers[tier-1].Backpressure
		l.queue.init(&l.ring)
		l.timed, _ = l.detector.(interface{ SetTime(time.Time) })
	}
	// A clock may start at the zero Time, which a detector would take for no clock.
	l.clock.origin = t.clock.epoch.Add(time.Nanosecond)
}

// startJob and finish are each written in one piece, since on this path a call or a copied
// struct costs as much as a lock does.
func (t *MetricsTracker) startJob(d direction, tier, size int) Job {
	if t == nil || !t.isSecondary(tier) || !t.isSize(size) {
		return Job{}
	}
	l, chunks := &t.lanes[tier-1][d], int64(size)
	var reading, now time.Duration
	if t.config.Now == nil {
		reading = time.Since(t.clock.epoch)
		now = reading
	} else {
		reading, now = l.clock.follow(t)
	}
	l.mu.Lock()
	if tooLarge := chunks > t.maxChunks-l.pinned; tooLarge || l.inFlight == maxJobs {
		l.mu.Unlock()
		if tooLarge {
			t.misused(badSize)
		} else {
			t.misused(pastLimit)
		}
		return Job{}
	}
	node, newest := l.spare, l.ring.earlier
	if l.spare = nil; node == nil {
		node = l.pooledNode()
	}
	node.openJob = openJob{chunks, now}
	node.earlier, node.later = newest, &l.ring
	newest.later, l.ring.earlier = node, node
	l.inFlight++
	l.pinned += chunks
	if l.detector != nil {
		l.queue.join(node)
	}
	generation := node.generation
	l.mu.Unlock()
	return Job{node: node, generation: generation, began: reading}
}

// finish ends a job whose transfer ended at that reading of the clock, or now if it is earlier.
func (j Job) finish(result *jobs.Result, ended time.Duration) {
	node, l := j.node, j.node.lane
	t := l.tracker
	failed := result.Err != nil
	var reading, now time.Duration
	switch {
	case l.direction == cascade && l.detector == nil && j.span == nil: // Nothing needs the time.
	case t.config.Now == nil:
		reading = time.Since(t.clock.epoch)
		now = reading
	default:
		reading, now = l.clock.follow(t)
	}
	ended = min(reading, ended)
	took := max(0, ended-j.began)
	withdrawn := failed && result.Cancelled() && backpressure.Withdrawn(took, context.Canceled)
	l.mu.Lock()
	if node.generation != j.generation {
		l.mu.Unlock()
		t.misused(doubleFinish)
		return
	}
	job := node.openJob
	if l.detector != nil {
		l.queue.leave(node, now, withdrawn)
	}
	node.earlier.later, node.later.earlier = node.later, node.earlier
	node.generation++
	if l.spare == nil {
		l.spare = node
	} else {
		l.poolNode(node)
	}
	l.inFlight--
	l.pinned -= job.chunks

	moved, transferTime := job.chunks*t.config.ChunkBytes, t.notNegative(result.TransferTime)
	if _, measured := result.Bytes(); failed || measured || result.Landed != 0 {
		moved = l.bytesMoved(job.chunks, result)
	}
	latency := &l.latency[0]
	if failed {
		l.failures++
		latency = &l.latency[1]
	}
	if !failed || moved > 0 {
		l.bytes.Add(uint64(moved))
		l.transferTime.Add(uint64(transferTime))
	}
	if l.direction == promotion {
		latency.add(took)
		if j.span != nil {
			keepIfSlow(&latency.Live, slowPromotion, took, &j.span.context)
		}
	}
	l.mu.Unlock()
	if l.detector != nil {
		// The steady clock times it, so that a step back does not make it look new.
		l.observeStore(job.chunks, max(0, now-job.began-(reading-ended)), now, withdrawn, result)
	}
	if j.span != nil {
		l.endSpan(j.span, finishedJob{job.chunks, moved, took, transferTime}, result.Err)
	}
}

// bytesMoved is the host's own figure if it gave one, and otherwise the size of
// the chunks that were delivered.
func (l *lane) bytesMoved(chunks int64, result *jobs.Result) int64 {
	t := l.tracker
	landed := min(max(0, int64(result.Landed)), chunks)
	moved, measured := result.Bytes()
	if landed != int64(result.Landed) || moved < 0 {
		t.misused(badSize)
	}
	switch {
	case measured:
		return max(0, moved)
	case result.Err == nil:
		return chunks * t.config.ChunkBytes
	case l.direction == promotion:
		return landed * t.config.ChunkBytes
	}
	return 0
}

func (l *lane) pooledNode() *jobNode {
	if node, ok := l.nodes.Get().(*jobNode); ok {
		return node
	}
	return &jobNode{lane: l}
}

func (l *lane) poolNode(node *jobNode) {
	node.earlier, node.later = nil, nil
	l.nodes.Put(node)
}

func (l *lane) oldestJobs() (oldest []openJob, inFlight int) {
	oldest = make([]openJob, 0, namedJobs)
	l.mu.Lock()
	defer l.mu.Unlock()
	for node := l.ring.later; node != &l.ring && len(oldest) < namedJobs; node = node.later {
		oldest = append(oldest, node.openJob)
	}
	return oldest, l.inFlight
}

// read returns the lane's totals and the age of its oldest job, and trades the
// empty histograms for its own.
func (l *lane) read(empty *[2]hist.Live) (totals laneTotals, oldest time.Duration) {
	now := l.now()
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.latency {
		l.latency[i].flush()
		l.latency[i].Live, empty[i] = empty[i], l.latency[i].Live
	}
	if l.inFlight > 0 {
		oldest = max(0, now-l.ring.later.began)
	}
	return l.laneTotals, oldest
}
