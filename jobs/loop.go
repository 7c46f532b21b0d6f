package jobs

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

// Backend reports which of the open transfers are done, and how each ended. The
// ids come oldest first, and the slice is the back end's to keep.
//
// An id left out of the answer is asked about again, and an id that was not asked
// about is ignored. An error fails the round, not its jobs; results returned
// beside it still count.
//
// Calls overlap only when one goes on after its context has ended.
type Backend[ID comparable] func(ctx context.Context, open []ID) (map[ID]Result, error)

// A call that never returns keeps its goroutine for good, but only a new call can
// show that the back end works again. So calls to a hung back end become trials,
// which are rare and small.
const (
	// patientCalls is how many calls in a row may hang before trials begin.
	patientCalls = 3
	// maxTrialPause lets jobs finish within a minute of an outage's end.
	maxTrialPause = 55 * time.Second
	// trialJobs is how many jobs a trial asks about, and so keeps in memory.
	trialJobs = 64
	// maxCalls bounds the calls that have not returned. It covers 61 hours of
	// trials, and is well below Go's limit of 10,000 threads.
	maxCalls = 4000
)

// An answer is how a round ended.
type answer struct {
	finishedAny bool
	err         error
}

// loop makes the rounds and times jobs out, for as long as a job or a round is
// open. It runs none of the host's code, so nothing can block or end it.
func (p *Poller[ID]) loop() {
	var (
		answered <-chan answer // nil between rounds
		timedOut <-chan struct{}
	)
	p.hurry()
	due := time.Now().Add(p.interval)
	timer := time.NewTimer(p.interval)
	defer timer.Stop()
	for {
		if answered == nil && p.untilRound(due) <= 0 {
			answered, timedOut = p.beginRound()
		}
		pause, more := p.expire(answered != nil)
		if !more {
			return
		}
		if answered == nil {
			pause = min(pause, p.untilRound(due))
		}
		timer.Reset(pause)

		var last answer
		select {
		case <-p.ctx.Done():
			return
		case <-timer.C:
			continue
		case <-p.changed:
			// A round only ever moves forward, so a stream of jobs cannot put it off.
			if p.hurry(); time.Until(due) > p.interval {
				due = time.Now().Add(p.interval)
			}
			continue
		case last = <-answered:
		case <-timedOut:
			last.err = fmt.Errorf("jobs: no answer from the back end in %v: %w", p.config.CallTimeout, context.DeadlineExceeded)
		}
		if p.ctx.Err() != nil {
			return // Close cut the call short, which is no failure.
		}
		if failed := p.err.Swap(last.err); last.finishedAny || failed != nil && last.err == nil {
			p.interval = p.config.MinInterval
		}
		answered, timedOut, due = nil, nil, time.Now().Add(p.interval)
	}
}

// hurry returns to the fast rate, unless the back end is failing.
func (p *Poller[ID]) hurry() {
	if p.err.Load() == nil {
		p.interval = p.config.MinInterval
	}
}

// untilRound is the time until due, or longer while calls hang.
func (p *Poller[ID]) untilRound(due time.Time) time.Duration {
	if p.calls.Load() >= maxCalls {
		return math.MaxInt64
	}
	if hanging := int(p.hanging.Load()); hanging >= patientCalls {
		pause := min(math.Ldexp(float64(p.config.CallTimeout), hanging), float64(maxTrialPause))
		return max(time.Until(due), time.Duration(pause)-time.Since(p.called))
	}
	return time.Until(due)
}

// beginRound calls the back end on a new goroutine. It returns nil channels if no
// job is open.
func (p *Poller[ID]) beginRound() (answered <-chan answer, timedOut <-chan struct{}) {
	limit := math.MaxInt
	if p.hanging.Load() >= patientCalls {
		limit = trialJobs
	}
	asked, ids := p.oldestJobs(limit)
	if len(asked) == 0 {
		return nil, nil
	}
	p.calls.Add(1)
	p.hanging.Add(1)
	p.called = time.Now()
	// Rounds slow down by a quarter each, until something changes.
	p.interval += min(p.interval/4+1, p.config.MaxInterval-p.interval)

	ctx, cancel := context.WithTimeout(p.ctx, p.config.CallTimeout)
	answers, late := make(chan answer, 1), make(chan struct{})
	inTime := context.AfterFunc(ctx, func() { close(late) })
	go func() {
		var results map[ID]Result
		err := errors.New("jobs: back end ended its goroutine")
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("jobs: back end panicked: %v", cause)
			}
			p.calls.Add(-1)
			p.hanging.Store(0)
			if !inTime() {
				p.wake() // The loop may be pausing on account of this call.
			}
			cancel()
			done := p.removeAnswered(asked, results)
			answers <- answer{len(done) > 0, err}
			p.finishAll(done)
		}()
		results, err = p.backend(ctx, ids)
	}()
	return answers, late
}
