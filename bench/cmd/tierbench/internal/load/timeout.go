package load

import (
	"context"
	"fmt"
	"time"
)

// timeout limits one user's requests, one after another. They share a context
// until one runs out of time, which saves context.WithTimeout's four
// allocations on each.
type timeout struct {
	parent context.Context
	limit  time.Duration
	ctx    context.Context // nil when a new one is needed
	timer  *time.Timer
}

func (t *timeout) start() context.Context {
	if t.ctx != nil {
		t.timer.Reset(t.limit)
		return t.ctx
	}
	ctx, cancel := context.WithCancelCause(t.parent)
	t.ctx, t.timer = ctx, time.AfterFunc(t.limit, func() { cancel(fmt.Errorf("no answer within -timeout %v", t.limit)) })
	return ctx
}

func (t *timeout) stop() {
	if !t.timer.Stop() {
		t.ctx = nil
	}
}
