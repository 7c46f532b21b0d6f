package page

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tierstat/tierstat/metrics"
)

// These leave room under 2 MiB and 64 MiB for the last page, and for what a history's own count leaves out.
const oneBudget, allBudget = 1536 << 10, 56 << 20

// subject is what a page is about: an engine, a fleet, or, with no kind, the source itself.
type subject struct{ kind, name string }

// The kinds of subject are also the fields of an address that name one.
const engineKind, fleetKind = "engine", "fleet"

// recorder keeps the history of every subject.
type recorder struct {
	source metrics.Source
	opts   Options
	began  time.Time
	// histories are replaced whole and never changed, so readers take no lock.
	histories atomic.Pointer[map[subject]history]
	stopped   atomic.Bool
}

func newRecorder(source metrics.Source, opts Options) *recorder {
	r := &recorder{source: source, opts: opts, began: time.Now()}
	r.histories.Store(new(map[subject]history))
	return r
}

func (r *recorder) run(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	defer r.stopped.Store(true)
	for ctx.Err() == nil {
		// A round that fails leaves the histories as they were. The page meets the same fault, and shows it.
		_ = guarded(func() { r.record(time.Since(r.began)) })
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

func (r *recorder) record(now time.Duration) {
	engines, fleets := listed(r.opts.Engines), listed(r.opts.Fleets)
	before, after := *r.histories.Load(), make(map[subject]history, 1+len(engines)+len(fleets))
	add := func(s subject, source metrics.Source, budget int) {
		h := before[s]
		if h.wants(now) {
			if total, err := read(source); err == nil {
				h = h.with(now, total)
			}
		}
		after[s] = h.within(budget, now)
	}
	add(subject{}, r.source, oneBudget)
	for kind, members := range map[string][]Engine{engineKind: engines, fleetKind: fleets} {
		for _, e := range members {
			add(subject{kind, e.Name}, e.Source, min(oneBudget, allBudget/(len(engines)+len(fleets))))
		}
	}
	r.histories.Store(&after)
}

func (r *recorder) historyOf(s subject) history { return (*r.histories.Load())[s] }

// listed calls one of the options' functions, if it is there.
func listed[T any](list func() []T) []T {
	if list == nil {
		return nil
	}
	return list()
}

// read takes a missing source for an empty one.
func read(source metrics.Source) (total metrics.Snapshot, err error) {
	if source != nil {
		err = guarded(func() { total = source.Stats() })
	}
	return total, err
}

// guarded turns a panic into an error, as one in the page's own goroutine would end the host.
func guarded(work func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	work()
	return nil
}
