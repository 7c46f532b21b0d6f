package jobs

import (
	"context"
	"errors"
	"fmt"
)

// Finisher is told how a job ended. A tiering.Job is one.
//
// Finish may run on any goroutine, so it must be quick. It may submit or cancel
// jobs, but must not wait for one or close the poller. If it submits again
// whatever the error, a closed poller stops calling it after a few dozen tries.
type Finisher interface {
	Finish(Result)
}

// Handle is the host's view of a submitted job. Its methods never call the back
// end and are safe for concurrent use. By the time a handle shows a result, the
// job's [Finisher] has returned. A nil or zero Handle has ended with [ErrClosed].
type Handle struct {
	finisher Finisher
	cancel   func()        // nil if the job was refused
	result   Result        // final once done is closed
	done     chan struct{} // nil in the zero Handle
}

// Done returns a channel that is closed when the job has ended.
func (h *Handle) Done() <-chan struct{} {
	if h == nil || h.done == nil {
		done := make(chan struct{})
		close(done)
		return done
	}
	return h.done
}

// Result returns how the job ended, or false while it is open.
func (h *Handle) Result() (Result, bool) {
	if h == nil || h.done == nil {
		return Result{Err: ErrClosed}, true
	}
	select {
	case <-h.done:
		return h.result, true
	default:
		return Result{}, false
	}
}

// Wait returns the job's result and that result's error. If ctx ends first, it
// returns the context's cause instead, and the job stays open.
func (h *Handle) Wait(ctx context.Context) (Result, error) {
	ctx = orBackground(ctx)
	select {
	case <-h.Done():
	case <-ctx.Done():
	}
	result, ended := h.Result()
	if !ended {
		result.Err = context.Cause(ctx)
	}
	return result, result.Err
}

// Cancel ends the job with [context.Canceled] if it is still open. Stopping the
// transfer itself is up to the host.
func (h *Handle) Cancel() {
	if h != nil && h.cancel != nil {
		h.cancel()
	}
}

// finish is called once per handle, with no lock held.
func (h *Handle) finish() {
	defer func() {
		// The host cannot recover a panic on one of our goroutines.
		if cause := recover(); cause != nil {
			h.result.Err = errors.Join(h.result.Err, fmt.Errorf("jobs: Finish panicked: %v", cause))
		}
		h.finisher = nil
		close(h.done)
	}()
	if h.finisher != nil {
		h.finisher.Finish(h.result)
	}
}

func orBackground(ctx context.Context) context.Context {
	if ctx == nil {
		return context.Background()
	}
	return ctx
}
