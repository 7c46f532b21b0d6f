package tiering

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/tierstat/tierstat/jobs"
)

// Job is a transfer between tiers. It is a small value, safe to copy and to
// finish from any goroutine. The zero Job does nothing.
type Job struct {
	node *jobNode
	// generation is the node's when this job began. Nodes are reused, so a job
	// whose generation has passed is finished.
	generation uint64
	began      time.Duration // by the tracker's clock
	span       *childSpan    // nil unless the job is traced
}

// StartPromotion records that chunks are on their way from a secondary tier to
// the primary, where they are pinned for writing until [Job.Finish].
func (t *MetricsTracker) StartPromotion(tier, chunks int) Job {
	return t.startJob(promotion, tier, chunks)
}

// StartCascade records that chunks are on their way down to a secondary tier.
// They are pinned in the primary for reading until [Job.Finish].
func (t *MetricsTracker) StartCascade(tier, chunks int) Job { return t.startJob(cascade, tier, chunks) }

// StartPromotion is [MetricsTracker.StartPromotion], with a span if the request
// is traced. The job may start or end after the request has finished.
func (r Request) StartPromotion(tier, chunks int) Job { return r.startJob(promotion, tier, chunks) }

// StartCascade is [MetricsTracker.StartCascade], with a span if the request is
// traced. The job may start or end after the request has finished.
func (r Request) StartCascade(tier, chunks int) Job { return r.startJob(cascade, tier, chunks) }

func (r Request) startJob(d direction, tier, chunks int) Job {
	if r.state == nil {
		return Job{}
	}
	job := r.state.shard.tracker.startJob(d, tier, chunks)
	if r.span != nil && job.node != nil {
		span := r.span.tracker.startSpan(r.span.asParent(), "tierstat."+d.String())
		job.span = &span
	}
	return job
}

// Finish ends the job and unpins its chunks. Call it exactly once, also when
// the transfer is cancelled; a second call is counted as misuse.
func (j Job) Finish(result jobs.Result) {
	if j.node != nil {
		j.finish(&result, math.MaxInt64)
	}
}

// FinishAt is Finish for a job that ended at an earlier time on the tracker's
// clock, for a host that learns of it only at its next step. The job's latency
// runs to that time.
func (j Job) FinishAt(ended time.Time, result jobs.Result) {
	if j.node != nil {
		j.finish(&result, max(ended.Sub(j.node.lane.tracker.clock.epoch), -maxElapsed))
	}
}

// PromotionAllocationFailed records that a promotion found no room in the
// primary tier.
func (t *MetricsTracker) PromotionAllocationFailed() {
	if t != nil {
		t.allocationFailures.Add(1)
	}
}

// CheckIdle returns nil if no job is in flight. Otherwise its error names the
// tier, kind, chunks and age of the oldest ones. Call it at shutdown, and at
// the end of a test.
func (t *MetricsTracker) CheckIdle() error {
	if t == nil {
		return nil
	}
	var busy []string
	for i := range t.lanes {
		for d := range directions {
			l := &t.lanes[i][d]
			oldest, inFlight := l.oldestJobs()
			now := l.now()
			for _, job := range oldest {
				busy = append(busy, fmt.Sprintf("tier %s: %s of %d chunks, age %v", t.labels[l.tier], d, job.chunks, now-job.began))
			}
			if more := inFlight - len(oldest); more > 0 {
				busy = append(busy, fmt.Sprintf("tier %s: %d more %ss", t.labels[l.tier], more, d))
			}
		}
	}
	if len(busy) == 0 {
		return nil
	}
	return errors.New("tiering: jobs in flight: " + strings.Join(busy, "; "))
}
