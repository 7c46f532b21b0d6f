package jobs

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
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
// however many are open. It runs on timers: it has no goroutine between rounds,
// and does nothing at all while no job is open.
//
// It is safe for concurrent use. A nil or zero Poller is closed.
type Poller[ID comparable] struct {
	backend Backend[ID]
	config  Config
	ctx     context.Context // parent of every call's context
	stop    context.CancelFunc

	// unfinished counts accepted jobs whose Finisher has not returned.
	unfinished sync.WaitGroup

	// mu is never held while the back end or a Finisher runs.
	mu sync.Mutex
	// open is nil once closed. Whoever removes a job from it finishes that job.
	open   map[ID]*openJob[ID]
	byAge  list.List   // of *openJob[ID], oldest first
	expiry *time.Timer // fires no later than the oldest job's time-out
	rounds schedule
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
	p := &Poller[ID]{backend: backend, config: config, open: map[ID]*openJob[ID]{}}
	p.ctx, p.stop = context.WithCancel(context.Background())
	p.expiry = stoppedTimer(p.expire)
	p.rounds.timer = stoppedTimer(p.poll)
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
	if err := p.accept(orBackground(ctx), j); err != nil {
		j.finish(Result{Err: err})
	}
	return &j.Handle
}

func (p *Poller[ID]) accept(ctx context.Context, j *openJob[ID]) error {
	switch {
	case p == nil:
		return ErrClosed
	case ctx.Err() != nil:
		return context.Cause(ctx)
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
	if len(p.open) == 0 {
		p.expiry.Reset(p.config.JobTimeout)
	}
	p.unfinished.Add(1)
	p.open[j.id] = j
	j.place = p.byAge.PushBack(j)
	j.submitted = time.Now()
	j.cancel = func() { p.end(j, Result{Err: context.Canceled}) }
	if ctx.Done() != nil {
		j.unwatch = context.AfterFunc(ctx, func() { p.end(j, Result{Err: context.Cause(ctx)}) })
	}
	p.hurry(j.submitted)
	return nil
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
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.rounds.err
}

// Close ends every open job with [ErrClosed] and returns once all jobs are
// finished. It cancels a back-end call in progress without waiting for it. It is
// safe to repeat.
func (p *Poller[ID]) Close() {
	if p == nil || p.backend == nil {
		return
	}
	p.mu.Lock()
	open := p.removeOlderThan(0)
	p.open = nil
	p.mu.Unlock()
	p.stop()
	for _, j := range open {
		p.finish(j, Result{Err: ErrClosed})
	}
	p.unfinished.Wait()
}

func (p *Poller[ID]) expire() {
	p.mu.Lock()
	overdue := p.removeOlderThan(p.config.JobTimeout)
	if oldest := p.oldest(); oldest != nil {
		p.expiry.Reset(p.config.JobTimeout - time.Since(oldest.submitted))
	}
	roundErr := p.rounds.err
	p.mu.Unlock()

	err := fmt.Errorf("%w after %v", ErrTimeout, p.config.JobTimeout)
	if roundErr != nil {
		err = fmt.Errorf("%w; the latest round failed: %w", err, roundErr)
	}
	for _, j := range overdue {
		p.finish(j, Result{Err: err})
	}
}

// end finishes j unless something else already has, and reports whether it did.
func (p *Poller[ID]) end(j *openJob[ID], result Result) bool {
	p.mu.Lock()
	open := j.place != nil
	if open {
		p.remove(j)
	}
	p.mu.Unlock()
	if open {
		p.finish(j, result)
	}
	return open
}

func (p *Poller[ID]) finish(j *openJob[ID], result Result) {
	defer p.unfinished.Done()
	if j.unwatch != nil {
		j.unwatch()
		j.unwatch = nil // a kept Handle must not keep the request's context
	}
	j.finish(result)
}

// oldest, remove and removeOlderThan need p.mu.

func (p *Poller[ID]) oldest() *openJob[ID] {
	if front := p.byAge.Front(); front != nil {
		return front.Value.(*openJob[ID])
	}
	return nil
}

func (p *Poller[ID]) remove(j *openJob[ID]) {
	delete(p.open, j.id)
	p.byAge.Remove(j.place)
	j.place = nil
	if len(p.open) == 0 {
		p.expiry.Stop()
		p.rounds.unplan()
	}
}

func (p *Poller[ID]) removeOlderThan(age time.Duration) []*openJob[ID] {
	var removed []*openJob[ID]
	now := time.Now()
	for j := p.oldest(); j != nil && now.Sub(j.submitted) >= age; j = p.oldest() {
		p.remove(j)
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

func stoppedTimer(fire func()) *time.Timer {
	timer := time.AfterFunc(time.Hour, fire)
	timer.Stop()
	return timer
}
