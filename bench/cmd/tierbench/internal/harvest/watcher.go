package harvest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tierstat/tierstat/metrics"
)

const (
	readTimeout = 2 * time.Second
	// settleTime is how long the last requests' jobs get to finish.
	settleTime = time.Second
)

// Source gives a tracker's figures since it started.
type Source interface {
	Stats(context.Context) (metrics.Snapshot, error)
}

// Second is what the tracker counted in one second of a run.
type Second struct {
	// Known is false if no reading came; a later second then has its counts.
	Known     bool
	Requested uint64
	// Hits is by tier label.
	Hits map[string]uint64
	// Promotions and Cascades are those in flight at its end.
	Promotions, Cascades int

	StoresDropped, FailedJobs, AllocationFailures uint64
}

// Window is what a [Watcher] saw.
type Window struct {
	Figures  Figures
	Snapshot metrics.Snapshot
	History  []Second
}

// Watcher reads a source every second and adds up the changes. So earlier
// traffic is left out, and a restart loses at most the second before it.
type Watcher struct {
	source Source
	start  time.Time
	stop   context.CancelFunc
	done   chan struct{}

	// These belong to the goroutine until done is closed.
	last     metrics.Snapshot
	lastAsk  time.Time // when last was asked for
	window   Window
	counted  bool
	restarts int
	gap      error // why a part of the window is missing
}

// Watch takes the first reading, and goes on in the background until Finish.
func Watch(ctx context.Context, source Source) *Watcher {
	w := &Watcher{source: source, done: make(chan struct{}), lastAsk: time.Now()}
	if first, err := w.ask(ctx); err == nil {
		w.last = first
	}
	w.start = time.Now()
	ctx, w.stop = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(w.done)
		for tick := time.Tick(time.Second); ; {
			select {
			case <-tick:
				_ = w.read(ctx) // the next reading makes up for it
			case <-ctx.Done():
				return
			}
		}
	}()
	return w
}

// Finish takes the last reading, once jobs in flight have had a moment to end
// or ctx has. The history has the given number of seconds. An error says what
// the window lacks.
func (w *Watcher) Finish(ctx context.Context, seconds int) (Window, error) {
	w.stop()
	<-w.done
	settling, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	err := w.read(context.WithoutCancel(ctx))
	for err == nil && w.last.Value(metrics.ActivePromotions)+w.last.Value(metrics.ActiveCascades) > 0 && pause(settling, 20*time.Millisecond) == nil {
		err = w.read(context.WithoutCancel(ctx))
	}
	if !w.counted {
		return Window{}, errors.Join(w.gap, err)
	}
	if err != nil {
		err = fmt.Errorf("the last %v are missing: %w", time.Since(w.lastAsk).Round(time.Second), err)
	}
	w.window.Figures = totalsOf(w.window.Snapshot, w.restarts).figures()
	w.window.History = fit(w.window.History, seconds)
	return w.window, errors.Join(w.gap, err)
}

func (w *Watcher) ask(ctx context.Context) (metrics.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	snapshot, err := w.source.Stats(ctx)
	if err == nil && snapshot.Start().IsZero() {
		err = errors.New("the target's snapshot is empty")
	}
	return snapshot, err
}

func (w *Watcher) read(ctx context.Context) error {
	asked := time.Now()
	now, err := w.ask(ctx)
	if err != nil {
		return err
	}
	// Lengths of time are compared, because the two clocks may disagree.
	switch age := now.End().Sub(now.Start()); {
	case now.Start().Equal(w.last.Start()):
		w.add(now.Minus(w.last))
	case age <= time.Since(w.lastAsk):
		if !w.last.Start().IsZero() {
			w.restarts++
		}
		w.add(now)
	case w.last.Start().IsZero():
		w.gap = fmt.Errorf("the first %v are missing: the target did not answer", time.Since(w.start).Round(time.Second))
	default:
		w.gap = errors.New("parts are missing: more than one tracker answers at the target's URL")
	}
	w.last, w.lastAsk = now, asked
	return nil
}

func (w *Watcher) add(change metrics.Snapshot) {
	w.counted, w.window.Snapshot = true, w.window.Snapshot.Plus(change)
	second := Second{Known: true, Requested: change.Requested(), Hits: map[string]uint64{}}
	second.AllocationFailures = uint64(change.Value(metrics.AllocationFailures))
	for _, tier := range change.Tiers() {
		second.Hits[tier.Label] = tier.Hits
		second.Promotions += tier.Promotions.Active
		second.Cascades += tier.Cascades.Active
		second.StoresDropped += tier.StoresDropped
		second.FailedJobs += tier.Promotions.Failures + tier.Cascades.Failures
	}
	seconds := max(1, int(time.Since(w.start).Round(time.Second)/time.Second))
	w.window.History = fit(w.window.History, seconds)
	w.window.History[seconds-1].add(second)
}

// fit pads history to the given length, or folds the excess into its last second.
func fit(history []Second, seconds int) []Second {
	for len(history) < seconds {
		history = append(history, Second{})
	}
	for _, excess := range history[seconds:] {
		history[seconds-1].add(excess)
	}
	return history[:seconds]
}

// add keeps the jobs in flight of the earlier reading, which was under load.
func (s *Second) add(later Second) {
	if !s.Known {
		*s = later
		return
	}
	s.Requested += later.Requested
	s.StoresDropped += later.StoresDropped
	s.FailedJobs += later.FailedJobs
	s.AllocationFailures += later.AllocationFailures
	for tier, hits := range later.Hits {
		s.Hits[tier] += hits
	}
}

func totalsOf(s metrics.Snapshot, restarts int) totals {
	t := totals{start: s.Start(), end: s.End(), restarts: restarts, value: s.Value}
	t.observed = func(m metrics.Metric, tier string) (count, seconds float64) {
		h := s.Histogram(m, tier)
		return float64(h.Count()), h.Sum()
	}
	for _, tier := range s.Tiers() {
		t.tiers = append(t.tiers, tier.Label)
	}
	for _, point := range s.CapacityCurve() {
		t.capacities = append(t.capacities, point.Chunks)
	}
	return t
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
