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

// A back end whose calls never return may yet come back, but a dead mount must
// not collect goroutines.
const (
	// patientCalls is how many calls in a row may be left hanging before each
	// further one doubles the pause.
	patientCalls = 3
	// maxCalls bounds the calls that have not returned.
	maxCalls = 64
)

// schedule is the state of the rounds. Poller.mu guards it.
type schedule struct {
	timer    *time.Timer
	due      time.Time     // when timer fires; zero if no round is planned
	interval time.Duration // the pause before the next round
	awaited  bool          // a call is running and within its time
	calls    int           // calls that have not returned, overdue ones too
	hanging  int           // calls begun since one last returned
	began    time.Time     // of the latest call
	err      error         // of the latest round
}

func (s *schedule) unplan() {
	s.timer.Stop()
	s.due = time.Time{}
}

// hurry returns to the fast rate after a change, unless the back end is failing.
// It needs p.mu.
func (p *Poller[ID]) hurry(now time.Time) {
	if p.rounds.err == nil {
		p.rounds.interval = p.config.MinInterval
	}
	p.plan(now)
}

// plan only ever brings the next round forward, so a stream of submissions
// cannot put it off. It needs p.mu.
func (p *Poller[ID]) plan(now time.Time) {
	s := &p.rounds
	if len(p.open) == 0 || s.awaited || s.calls >= maxCalls {
		return
	}
	pause := s.interval
	if s.hanging >= patientCalls {
		patience := time.Duration(min(math.Ldexp(float64(p.config.CallTimeout), s.hanging), math.MaxInt64/2))
		pause = max(pause, patience-now.Sub(s.began))
	}
	if due := now.Add(pause); s.due.IsZero() || due.Before(s.due) {
		s.due = due
		s.timer.Reset(pause)
	}
}

// poll runs one round, on the timer's goroutine.
func (p *Poller[ID]) poll() {
	asked, ids := p.beginRound()
	if len(asked) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(p.ctx, p.config.CallTimeout)
	defer cancel()
	// The round ends when the call returns or when its time is up, whichever is
	// first. A late call still delivers its results.
	inTime := context.AfterFunc(ctx, func() {
		p.endRound(false, fmt.Errorf("jobs: no answer from the back end in %v: %w", p.config.CallTimeout, ctx.Err()))
	})

	var results map[ID]Result
	err := errors.New("jobs: back end ended its goroutine")
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("jobs: back end panicked: %v", cause)
		}
		awaited := inTime()
		changed := p.deliver(asked, results)
		p.endCall()
		if awaited {
			p.endRound(changed, err)
		}
	}()
	results, err = p.backend(ctx, ids)
}

func (p *Poller[ID]) beginRound() ([]*openJob[ID], []ID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := &p.rounds
	if s.due.IsZero() {
		return nil, nil // the timer fired just as it was stopped
	}
	s.unplan()
	s.awaited = true
	s.calls++
	s.hanging++
	s.began = time.Now()
	// Slow down by a quarter; any change during the round undoes this.
	s.interval += min(s.interval/4+1, p.config.MaxInterval-s.interval)

	asked := make([]*openJob[ID], 0, len(p.open))
	ids := make([]ID, 0, len(p.open))
	for place := p.byAge.Front(); place != nil; place = place.Next() {
		j := place.Value.(*openJob[ID])
		asked, ids = append(asked, j), append(ids, j.id)
	}
	return asked, ids
}

// deliver goes by the jobs that were asked about, so an answer about an ended job
// cannot reach a later one with the same id.
func (p *Poller[ID]) deliver(asked []*openJob[ID], results map[ID]Result) (changed bool) {
	for _, j := range asked {
		if result, done := results[j.id]; done && p.end(j, result) {
			changed = true
		}
	}
	return changed
}

func (p *Poller[ID]) endCall() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rounds.calls--
	p.rounds.hanging = 0
	p.plan(time.Now())
}

func (p *Poller[ID]) endRound(changed bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open == nil {
		return // Close cut the call short, which is no failure
	}
	recovered := err == nil && p.rounds.err != nil
	p.rounds.awaited, p.rounds.err = false, err
	if changed || recovered {
		p.rounds.interval = p.config.MinInterval
	}
	p.plan(time.Now())
}
