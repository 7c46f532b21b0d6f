// Package load sends a workload's requests to a target, as a plan says, and sums
// them up in memory that does not grow with their number.
package load

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tierstat/tierstat/examples/workload"
)

// grace is how long overdue requests may still start once a run is over, and
// how long those in flight get after an interrupt.
const grace = time.Second

var (
	errBacklog     = errors.New("not started: every user was busy for longer than -timeout")
	errRunOver     = errors.New("not started: still waiting for a user when the run ended")
	errInterrupted = errors.New("no answer before the run was interrupted")
)

// Target serves requests, from many goroutines at once.
type Target interface {
	Serve(ctx context.Context, request workload.Request, trace TraceID) (Origin, error)
}

// Runner is one run.
type Runner struct {
	Plan     Plan
	Source   workload.Source
	Target   Target
	Recorder *Recorder

	start     time.Time
	end       atomic.Int64  // no request is planned from this time on
	stopped   chan struct{} // closed once an interrupt has moved end
	exhausted chan struct{} // closed when the source ends

	// There is no queue: a free user takes the next request and waits until it
	// is due. So a backlog stays in the source, and takes no memory.
	mu        sync.Mutex
	taken     uint64
	lastDue   time.Duration
	sourceErr error // readable without mu once exhausted is closed
}

// Run blocks until the plan or the source ends. When stop ends, it plans no more
// requests and gives those in flight a second; when hurry ends too, it cuts that
// short. The result is valid even with an error, which is the source's.
func (r *Runner) Run(stop, hurry context.Context) (Result, error) {
	r.start = time.Now()
	r.end.Store(int64(cmp.Or(r.Plan.Duration, forever)))
	r.stopped, r.exhausted = make(chan struct{}), make(chan struct{})
	if stop.Err() != nil {
		return r.Recorder.Finish(r.start), nil
	}

	calls, cancelCalls := context.WithCancelCause(context.Background())
	defer cancelCalls(nil)
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.runUsers(calls)
	}()
	select {
	case <-done:
	case <-stop.Done():
		r.end.Store(min(r.end.Load(), int64(r.now())))
		close(r.stopped)
		select {
		case <-done:
		case <-hurry.Done():
		case <-time.After(grace):
		}
		cancelCalls(errInterrupted)
		r.awaitBacklog(done)
	}

	result := r.Recorder.Finish(r.start)
	select {
	case <-r.exhausted:
		if !errors.Is(r.sourceErr, io.EOF) {
			return result, r.sourceErr
		}
	default:
	}
	return result, nil
}

// awaitBacklog waits while users are counting overdue requests, but not for one
// that is stuck in the source or the target.
func (r *Runner) awaitBacklog(done <-chan struct{}) {
	for before := int64(-1); ; {
		requests, _ := r.Recorder.Counts()
		if requests == before {
			return
		}
		before = requests
		select {
		case <-done:
			return
		case <-time.After(grace):
		}
	}
}

func (r *Runner) runUsers(calls context.Context) {
	var users sync.WaitGroup
	for user := range r.Plan.Users {
		users.Go(func() {
			limit := &timeout{parent: calls, limit: r.Plan.Timeout}
			if r.Plan.OpenLoop() {
				r.followSchedule(limit)
			} else {
				r.repeat(limit, user)
			}
		})
	}
	users.Wait()
	r.waitUntil(time.Duration(r.end.Load()), r.exhausted) // rates are over the whole duration
}

// repeat is one user of a closed loop.
func (r *Runner) repeat(limit *timeout, user int) {
	for now := r.now(); ; {
		if turn := r.Plan.turn(user, now); turn > now {
			now = r.waitUntil(turn, r.exhausted)
		}
		if r.over(now) {
			return
		}
		request, s, ok := r.take()
		if !ok {
			return
		}
		s.Started = r.now()
		s.Planned = s.Started
		now = r.send(limit, request, s)
	}
}

// followSchedule is one user of an open loop.
func (r *Runner) followSchedule(limit *timeout) {
	for {
		request, s, ok := r.take()
		if !ok || r.over(s.Planned) {
			return
		}
		s.Started = r.waitUntil(s.Planned, nil)
		switch {
		case r.over(s.Planned):
			return
		case r.over(s.Started-grace) || limit.parent.Err() != nil:
			s.Err = errRunOver
		case s.Started-s.Planned > r.Plan.Timeout:
			s.Err = errBacklog
		default:
			r.send(limit, request, s)
			continue
		}
		s.Ended, s.Unsent = s.Started, true
		r.Recorder.Record(s)
	}
}

// take returns the source's next request, and the start of its sample.
func (r *Runner) take() (request workload.Request, s Sample, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sourceErr != nil || r.over(r.lastDue) {
		return request, s, false
	}
	request, err := r.Source.Next()
	if err != nil {
		r.sourceErr = err
		close(r.exhausted)
		return request, s, false
	}
	if r.Plan.OpenLoop() {
		// A timestamp that goes back is not the target's delay.
		r.lastDue = max(r.lastDue, r.Plan.due(r.taken, request.At))
	}
	s = Sample{Planned: r.lastDue, Trace: r.Recorder.Trace(r.taken)}
	r.taken++
	return request, s, true
}

// send makes and records one request, and returns when it ended.
func (r *Runner) send(limit *timeout, request workload.Request, s Sample) time.Duration {
	ctx := limit.start()
	defer limit.stop()
	s.Origin, s.Err = r.Target.Serve(ctx, request, s.Trace)
	s.Ended = r.now()
	if s.Err != nil && ctx.Err() != nil {
		s.Err = context.Cause(ctx)
	}
	r.Recorder.Record(s)
	return s.Ended
}

// waitUntil returns the time after waiting for at, an interrupt or early.
func (r *Runner) waitUntil(at time.Duration, early <-chan struct{}) time.Duration {
	now := r.now()
	if now >= at {
		return now
	}
	select {
	case <-time.After(at - now):
	case <-r.stopped:
	case <-early:
	}
	return r.now()
}

func (r *Runner) now() time.Duration { return time.Since(r.start) }

func (r *Runner) over(at time.Duration) bool { return int64(at) >= r.end.Load() }
