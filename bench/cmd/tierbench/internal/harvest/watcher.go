package harvest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tierstat/tierstat/internal/series"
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

// Window is what a [Watcher] saw.
type Window struct {
	Figures Figures
	// History has a snapshot of the main series for each second. If no reading
	// came in a second, its snapshot is empty and a later one has its counts.
	History []metrics.Snapshot
}

// WasRead reports whether a second of the history has figures.
func WasRead(second metrics.Snapshot) bool { return !second.End().IsZero() }

// Watcher reads a source every second and adds up the changes. So earlier
// traffic is left out, and a restart loses at most the second before it.
type Watcher struct {
	source Source
	// began is before the first reading, and start after it.
	began, start time.Time
	stop         context.CancelFunc
	done         chan struct{}

	// These belong to the goroutine until done is closed.
	differ   series.Differ
	last     metrics.Snapshot
	lastAsk  time.Time // when last was asked for
	total    metrics.Accumulator
	history  []metrics.Snapshot
	restarts int
	gap      error // why a part of the window is missing
}

// Watch takes the first reading, and goes on in the background until Finish.
func Watch(ctx context.Context, source Source) *Watcher {
	w := &Watcher{source: source, done: make(chan struct{}), began: time.Now(), lastAsk: time.Now()}
	if first, err := w.ask(ctx); err == nil {
		w.last = first
		w.differ.Advance(series.Set(first))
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
	if len(w.history) == 0 {
		return Window{}, errors.Join(w.gap, err)
	}
	if err != nil {
		err = fmt.Errorf("the last %v are missing: %w", time.Since(w.lastAsk).Round(time.Second), err)
	}
	total := w.total.Stats()
	observed := func(m metrics.Metric, tier string) (count, seconds float64) {
		h := total.Histogram(m, tier)
		return float64(h.Count()), h.Sum()
	}
	figures := totals{total, w.restarts, observed}.figures()
	figures.Incomplete = w.gap != nil || err != nil
	return Window{figures, fit(w.history, seconds)}, errors.Join(w.gap, err)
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
	change := metrics.Snapshot(w.differ.Since(series.Set(now)))
	w.differ.Advance(series.Set(now))
	w.noteSource(now)
	if change.End().Sub(change.Start()) > time.Since(w.began) && !now.Start().Equal(w.last.Start()) {
		// This tracker is new to us but older than the run, so its counts may be too.
		w.total.Add(now.Minus(now))
	} else {
		w.add(change)
	}
	w.last, w.lastAsk = now, asked
	return nil
}

// noteSource records a restart or a gap if now is from another tracker than the last reading.
func (w *Watcher) noteSource(now metrics.Snapshot) {
	// Lengths of time are compared, because the two clocks may disagree.
	age, first := now.End().Sub(now.Start()), w.last.Start().IsZero()
	switch {
	case now.Start().Equal(w.last.Start()):
	case age <= time.Since(w.lastAsk):
		if !first {
			w.restarts++
		}
	case first:
		w.gap = fmt.Errorf("the first %v are missing: the target did not answer", time.Since(w.start).Round(time.Second))
	default:
		w.gap = errors.New("parts may be missing: more than one tracker answered at the target's URL")
	}
}

func (w *Watcher) add(change metrics.Snapshot) {
	w.total.Add(change)
	seconds := max(1, int(time.Since(w.start).Round(time.Second)/time.Second))
	w.history = fit(w.history, seconds)
	w.history[seconds-1] = join(w.history[seconds-1], slim(change))
}

// charted are the metrics that the history keeps.
var charted = []metrics.Metric{
	metrics.PromptTokens, metrics.CachedTokens, metrics.ComputedChunks, metrics.ChunkTokens, metrics.RequestedChunks, metrics.ChunkHits,
	metrics.StoredChunks, metrics.LostChunks, metrics.TierChunks, metrics.TierCapacityChunks, metrics.TierBytes, metrics.TierCapacityBytes,
	metrics.WriteBytes, metrics.ActivePromotions, metrics.ActiveCascades, metrics.StoresDropped,
	metrics.PromotionFailures, metrics.CascadeFailures, metrics.AllocationFailures,
}

// slim keeps a second small: it has only the charted metrics, and one class for all.
func slim(s metrics.Snapshot) metrics.Snapshot {
	return metrics.Snapshot(series.Set(s).Map(func(id series.ID) (series.ID, bool) {
		m := metrics.Metric(id.Metric)
		if m == metrics.PromptTokens || m == metrics.CachedTokens {
			id.Variant = metrics.DefaultClass
		}
		return id, slices.Contains(charted, m)
	}))
}

// fit pads history to the given length, or folds the excess into its last second.
func fit(history []metrics.Snapshot, seconds int) []metrics.Snapshot {
	for len(history) < seconds {
		history = append(history, metrics.Snapshot{})
	}
	for _, excess := range history[seconds:] {
		history[seconds-1] = join(history[seconds-1], excess)
	}
	return history[:seconds]
}

// join adds two readings of one second. It keeps the gauges of the earlier one,
// which was taken under load.
func join(earlier, later metrics.Snapshot) metrics.Snapshot {
	isGauge := func(id series.ID) bool { return metrics.Metric(id.Metric).Describe().Kind == metrics.KindGauge }
	return metrics.Snapshot(series.Set(later).Plus(series.Set(earlier), isGauge))
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
