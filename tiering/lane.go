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
	latency [2]hist.Live // of promotions that succeeded, and that failed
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
	began, at          time.Duration // by the steady clock
	unnoticed          time.Duration // from its end until the host reported it
	withdrawn          bool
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

func (l *lane) start(chunks int64) Job {
	reading, now := l.now()
	l.mu.Lock()
	if tooLarge := chunks > l.tracker.maxChunks-l.pinned; tooLarge || l.inFlight == maxJobs {
		l.mu.Unlock()
		if tooLarge {
			l.tracker.misused(badSize)
		} else {
			l.tracker.misused(pastLimit)
		}
		return Job{}
	}
	node, newest := l.borrowNode(), l.ring.earlier
	node.openJob = openJob{chunks, now}
	node.earlier, node.later = newest, &l.ring
	newest.later, l.ring.earlier = node, node
	l.inFlight++
	l.pinned += chunks
	if l.detector != nil {
		l.queue.join(node)
	}
	job := Job{node: node, generation: node.generation, began: reading}
	l.mu.Unlock()
	return job
}

// finish fills in done, or reports false if j had finished before. It takes pointers
// because copying these structs costs a tenth of the job.
func (l *lane) finish(j Job, result *jobs.Result, ended time.Duration, done *finishedJob) (first bool) {
	t, node := l.tracker, j.node
	if l.direction == promotion || l.detector != nil || j.span != nil {
		var reading time.Duration
		reading, done.at = l.now()
		done.took = max(0, min(reading, ended)-j.began)
		done.unnoticed = reading - min(reading, ended)
	}
	bucket := hist.BucketOf(done.took)
	done.withdrawn = result.Err != nil && result.Cancelled() && backpressure.Withdrawn(done.took, context.Canceled)
	l.mu.Lock()
	if node.generation != j.generation {
		l.mu.Unlock()
		return false
	}
	done.chunks, done.began, done.transferTime = node.chunks, node.began, t.notNegative(result.TransferTime)
	if l.detector != nil {
		if done.withdrawn {
			l.queue.withdraw(node)
		} else {
			l.queue.finish(node, done.at)
		}
	}
	node.earlier.later, node.later.earlier = node.later, node.earlier
	l.returnNode(node)
	l.inFlight--
	l.pinned -= done.chunks

	done.moved = l.bytesMoved(done.chunks, result)
	latency := &l.latency[0]
	if result.Err != nil {
		l.failures++
		latency = &l.latency[1]
	}
	if result.Err == nil || done.moved > 0 {
		l.bytes.Add(uint64(done.moved))
		l.transferTime.Add(uint64(done.transferTime))
	}
	if l.direction == promotion {
		latency.Start()
		latency.Observe(bucket, done.took)
		if j.span != nil {
			keepIfSlow(latency, slowPromotion, done.took, &j.span.context)
		}
	}
	l.mu.Unlock()
	return true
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

func (l *lane) borrowNode() *jobNode {
	if node := l.spare; node != nil {
		l.spare = nil
		return node
	}
	if node, ok := l.nodes.Get().(*jobNode); ok {
		return node
	}
	return &jobNode{lane: l}
}

func (l *lane) returnNode(node *jobNode) {
	node.generation++
	node.earlier, node.later = nil, nil
	if l.spare == nil {
		l.spare = node
	} else {
		l.nodes.Put(node)
	}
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
	_, now := l.now()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latency, *empty = *empty, l.latency
	if l.inFlight > 0 {
		oldest = max(0, now-l.ring.later.began)
	}
	return l.laneTotals, oldest
}
