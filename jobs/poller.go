package jobs

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"go.uber.org/atomic"
)

// The errors with which a [Poller] itself ends a job. Test with [errors.Is].
var (
	// ErrClosed ends a job that is open at [Poller.Close] or submitted after it.
	ErrClosed = errors.New("jobs: poller is closed")
	// ErrTimeout ends a job that outlives Config.JobTimeout.
	ErrTimeout = errors.New("jobs: job timed out")
	// ErrFull ends a job submitted while Config.MaxOpen are open.
	ErrFull = errors.New("jobs: too many open jobs")
	// ErrBadID ends a job whose id belongs to an open job or cannot be a map key.
	ErrBadID = errors.New("jobs: id is in use or cannot be a map key")
)

// Poller follows the transfers of one tier with one back-end call per round,
// however many are open. It has no goroutine or timer while no job is open.
//
// Polling, time-outs and Close go on beside a call that ignores its context. After three
// such calls in a row, further ones ask only about the 64 oldest jobs. They start 8 times
// CallTimeout apart, and slow to one in 55 s. With 4,000 calls outstanding, which takes an
// outage of 61 hours, rounds wait for one to return.
//
// A Finisher that panics or calls runtime.Goexit harms no other job. One that submits
// again after every refusal gets its next refusal MaxInterval later, after a few dozen.
//
// It is safe for concurrent use. A nil or zero Poller is closed.
type Poller[ID comparable] struct {
	backend Backend[ID]
	config  Config
	ctx     context.Context // parent of every call's context
	stop    context.CancelFunc

	// unfinished counts the loop, and accepted jobs whose Finisher has not returned.
	unfinished sync.WaitGroup

	// mu is never held while the back end or a Finisher runs.
	mu sync.Mutex
	// open is nil once closed. Whoever removes a job from it finishes that job.
	open    map[ID]*openJob[ID]
	byAge   list.List // of *openJob[ID], oldest first
	looping bool

	changed chan struct{} // wakes the loop
	err     atomic.Error  // of the latest round
	calls   atomic.Int32  // that have not returned, overdue ones too
	hanging atomic.Int32  // calls begun since one last returned

	// Only the loop uses these. They outlive it, so that a new loop spares a
	// failing back end too.
	interval time.Duration // the pause before the next round
	called   time.Time     // when the latest call began
}

type openJob[ID comparable] struct {
	Handle
	id        ID
	submitted time.Time
	place     *list.Element // in byAge; nil once removed
	unwatch   func() bool   // detaches the job from its context
}

// NewPoller returns a poller that asks backend. It refuses a bad config with an
// error that names the field.
func NewPoller[ID comparable](backend Backend[ID], config Config) (*Poller[ID], error) {
	if backend == nil {
		return nil, errors.New("jobs: backend is nil")
	}
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	p := &Poller[ID]{backend: backend, config: config, open: map[ID]*openJob[ID]{}, changed: make(chan struct{}, 1)}
	p.ctx, p.stop = context.WithCancel(context.Background())
	return p, nil
}

// Submit follows the transfer that the back end knows as id, and calls
// job.Finish exactly once: with the back end's result, with the cause of ctx if
// that ends first, or with one of this package's errors. A job that cannot be
// accepted is finished before Submit returns. Submit never waits for the back
// end, and job may be nil.
//
// The poller does not stop a transfer that it gives up on.
func (p *Poller[ID]) Submit(ctx context.Context, id ID, job Finisher) *Handle {
	j := &openJob[ID]{id: id, Handle: Handle{finisher: job, done: make(chan struct{})}}
	ctx = orBackground(ctx)
	if p != nil && ctx.Err() != nil {
		p.refuse(j, endedBy(ctx))
	} else if err := p.accept(ctx, j); err != nil {
		p.refuse(j, Result{Err: err})
	}
	return &j.Handle
}

// refuse finishes a job that was not accepted. A Finisher that answers every
// refusal with another Submit would overflow the stack, so deep in such a chain
// the next refusal is put off, or the chain is ended if the poller is closed.
func (p *Poller[ID]) refuse(j *openJob[ID], result Result) {
	j.result = result
	var callers [256]uintptr
	deep := runtime.Callers(2, callers[:]) == len(callers) && slices.Contains(callers[1:], callers[0])
	switch {
	case !deep:
		j.finish()
	case p == nil || p.backend == nil || p.ctx.Err() != nil:
		j.finisher = nil
		j.finish()
	default:
		time.AfterFunc(p.config.MaxInterval, j.finish)
	}
}

func (p *Poller[ID]) accept(ctx context.Context, j *openJob[ID]) error {
	switch {
	case p == nil:
		return ErrClosed
	case !equalsItself(j.id):
		return ErrBadID
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.open == nil:
		return ErrClosed
	case p.open[j.id] != nil:
		return ErrBadID
	case len(p.open) >= p.config.MaxOpen:
		return ErrFull
	}
	p.unfinished.Add(1)
	p.open[j.id] = j
	j.place = p.byAge.PushBack(j)
	j.submitted = time.Now()
	j.cancel = func() { p.end(j, Result{Err: context.Canceled}) }
	if ctx.Done() != nil {
		j.unwatch = context.AfterFunc(ctx, func() { p.end(j, endedBy(ctx)) })
	}
	if p.looping {
		p.wake()
	} else {
		p.looping = true
		p.unfinished.Go(p.loop)
	}
	return nil
}

func (p *Poller[ID]) wake() {
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// Open returns the number of jobs that have not ended.
func (p *Poller[ID]) Open() int {
	if p == nil {
		return 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.open)
}

// Err returns why the latest round failed, or nil if it did not. A job's own
// error is on its [Handle], never here.
func (p *Poller[ID]) Err() error {
	if p == nil {
		return nil
	}
	return p.err.Load()
}

// Close ends every open job with [ErrClosed] and returns once all jobs are
// finished. It cancels a back-end call in progress without waiting for it. It is
// safe to repeat.
func (p *Poller[ID]) Close() {
	if p == nil || p.backend == nil {
		return
	}
	p.mu.Lock()
	open := p.removeOlderThan(0, ErrClosed)
	p.open = nil
	p.mu.Unlock()
	p.stop()
	go p.finishAll(open)
	p.unfinished.Wait()
}

// expire ends the jobs that have timed out, and returns the time until the next
// one does. If there is nothing left to wait for, it tells the loop to stop.
func (p *Poller[ID]) expire(inRound bool) (next time.Duration, more bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	limit := p.config.JobTimeout
	if j := p.oldest(); j != nil && time.Since(j.submitted) >= limit {
		err := fmt.Errorf("%w after %v", ErrTimeout, limit)
		if roundErr := p.err.Load(); roundErr != nil {
			err = fmt.Errorf("%w; the latest round failed: %w", err, roundErr)
		}
		go p.finishAll(p.removeOlderThan(limit, err))
	}
	if j := p.oldest(); j != nil {
		return limit - time.Since(j.submitted), true
	}
	p.looping = inRound
	return limit, inRound
}

func (p *Poller[ID]) oldestJobs(limit int) ([]*openJob[ID], []ID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	limit = min(limit, len(p.open))
	oldest, ids := make([]*openJob[ID], 0, limit), make([]ID, 0, limit)
	for place := p.byAge.Front(); len(ids) < limit; place = place.Next() {
		j := place.Value.(*openJob[ID])
		oldest, ids = append(oldest, j), append(ids, j.id)
	}
	return oldest, ids
}

// removeAnswered goes by the jobs that were asked about, so an answer about an
// ended job cannot reach a later one with the same id.
func (p *Poller[ID]) removeAnswered(asked []*openJob[ID], results map[ID]Result) []*openJob[ID] {
	return slices.DeleteFunc(asked, func(j *openJob[ID]) bool {
		result, done := results[j.id]
		return !done || !p.claim(j, result)
	})
}

// end finishes j unless something else already has.
func (p *Poller[ID]) end(j *openJob[ID], result Result) {
	if p.claim(j, result) {
		p.finish(j)
	}
}

// claim gives j its result and reports true, unless it already has one.
func (p *Poller[ID]) claim(j *openJob[ID], result Result) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	open := j.place != nil
	if open {
		p.remove(j, result)
	}
	return open
}

// finishAll goes on in a new goroutine if a Finisher ends this one.
func (p *Poller[ID]) finishAll(jobs []*openJob[ID]) {
	defer func() {
		if len(jobs) > 0 {
			go p.finishAll(jobs)
		}
	}()
	for len(jobs) > 0 {
		j := jobs[0]
		jobs = jobs[1:]
		p.finish(j)
	}
}

func (p *Poller[ID]) finish(j *openJob[ID]) {
	defer p.unfinished.Done()
	if j.unwatch != nil {
		j.unwatch()
		j.unwatch = nil // A Handle that the host keeps must not keep the request's context.
	}
	j.finish()
}

// oldest, remove and removeOlderThan need p.mu.

func (p *Poller[ID]) oldest() *openJob[ID] {
	if front := p.byAge.Front(); front != nil {
		return front.Value.(*openJob[ID])
	}
	return nil
}

func (p *Poller[ID]) remove(j *openJob[ID], result Result) {
	delete(p.open, j.id)
	p.byAge.Remove(j.place)
	j.place, j.result = nil, result
	if len(p.open) == 0 {
		p.wake()
	}
}

func (p *Poller[ID]) removeOlderThan(age time.Duration, err error) (removed []*openJob[ID]) {
	now := time.Now()
	for j := p.oldest(); j != nil && now.Sub(j.submitted) >= age; j = p.oldest() {
		p.remove(j, Result{Err: err})
		removed = append(removed, j)
	}
	return removed
}

// equalsItself is false for the ids that a map would lose or panic on: NaN, and
// an interface that holds a slice, map or function.
func equalsItself[ID comparable](id ID) bool {
	defer func() { _ = recover() }()
	same := id
	return id == same
}
