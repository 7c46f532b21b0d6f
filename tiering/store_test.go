package tiering_test

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tierstat/tierstat/backpressure"
	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

// fakeDetector refuses every store, and remembers what it was told last.
type fakeDetector struct {
	latency  float64
	backlog  backpressure.Backlog
	observed observedStore
}

type observedStore struct {
	bytes int64
	took  time.Duration
	err   error
}

func (d *fakeDetector) Admit(backlog backpressure.Backlog) bool {
	d.backlog = backlog
	return false
}

func (d *fakeDetector) Observe(bytes int64, took time.Duration, err error) {
	d.observed = observedStore{bytes, took, err}
}

func (d *fakeDetector) Latency() float64 { return d.latency }

func withDetector(d backpressure.Detector) func(*tiering.Config) {
	return func(c *tiering.Config) { c.Tiers[0].Backpressure = d }
}

func TestTheDetectorSeesTheBacklogAndEachFinishedStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		detector := &fakeDetector{}
		tracker := newTracker(t, withDetector(detector))
		backlog := func() backpressure.Backlog {
			tracker.AdmitStore(1, 1)
			backlog := detector.backlog
			require.NotZero(t, backlog.Now)
			backlog.Now = time.Time{}
			return backlog
		}
		began := time.Now()
		tracker.StartPromotion(1, 7)
		tracker.StartCascade(2, 7)
		require.Equal(t, backpressure.Backlog{Offered: 100, PrimaryBytes: 800}, backlog())

		tracker.StartCascade(1, 1)
		time.Sleep(time.Second)
		second := tracker.StartCascade(1, 2)
		time.Sleep(2 * time.Second)
		require.Equal(t, backpressure.Backlog{
			Stores: 2, Bytes: 300, Stalled: 3 * time.Second, Offered: 100, PrimaryBytes: 800,
			Queue: backpressure.Queue{Stores: 2, Wait: 2 * time.Second, Silence: 2 * time.Second},
		}, backlog())
		require.WithinDuration(t, began.Add(3*time.Second), detector.backlog.Now, time.Microsecond)

		second.Finish(jobs.Result{Err: errDisk, TransferTime: time.Millisecond})
		require.Equal(t, observedStore{200, 2 * time.Second, errDisk}, detector.observed)
		time.Sleep(time.Minute)
		require.Equal(t, backpressure.Backlog{Stores: 1, Bytes: 100, LostStores: 1, LostBytes: 100, Offered: 100, PrimaryBytes: 800}, backlog(), "the first store was overtaken")

		tracker.StartCascade(1, 1)
		time.Sleep(time.Second)
		require.Equal(t, time.Second, backlog().Stalled)
	})
}

func TestTheBacklogMatchesItsDefinitionsInAnyOrderOfEvents(t *testing.T) {
	type store struct {
		job    tiering.Job
		serial int
		began  time.Time
	}
	rapid.Check(t, func(t *rapid.T) {
		detector, now := &fakeDetector{}, time.Unix(1e9, 0)
		tracker, err := tiering.NewMetricsTracker(tiering.Config{
			Tiers: []tiering.Tier{{Type: "fs", Backpressure: detector}}, ChunkBytes: 1, Now: func() time.Time { return now },
		})
		require.NoError(t, err)
		var open []store
		var begun, newestFinished, begunAtFinish int
		finishedIn := map[int]int64{} // the second, by serial
		finishedAt := now
		t.Repeat(map[string]func(*rapid.T){
			"wait":      func(*rapid.T) { now = now.Add(30 * time.Millisecond) },
			"wait long": func(*rapid.T) { now = now.Add(2 * time.Second) },
			"start": func(*rapid.T) {
				begun++
				open = append(open, store{tracker.StartCascade(1, begun), begun, now})
			},
			"finish": func(t *rapid.T) {
				if len(open) == 0 {
					t.Skip()
				}
				i, err := rapid.IntRange(0, len(open)-1).Draw(t, "store"), rapid.SampledFrom([]error{nil, errDisk, context.Canceled}).Draw(t, "err")
				open[i].job.Finish(jobs.Result{Err: err})
				if !errors.Is(err, context.Canceled) || now.Sub(open[i].began) >= 100*time.Millisecond {
					finishedIn[open[i].serial] = now.Unix()
					newestFinished, begunAtFinish, finishedAt = max(newestFinished, open[i].serial), begun, now
				}
				open = slices.Delete(open, i, i+1)
			},
			"": func(t *rapid.T) {
				after := func(serial int) []store {
					return slices.DeleteFunc(slices.Clone(open), func(s store) bool { return s.serial <= serial })
				}
				var stalled time.Duration
				if unanswered := after(begunAtFinish); len(unanswered) > 0 {
					stalled = now.Sub(unanswered[0].began)
				}
				queue := after(newestFinished)
				want := backpressure.Queue{Stores: len(queue)}
				if len(queue) > 1 {
					want.Wait = now.Sub(queue[1].began)
					want.Silence = min(want.Wait, now.Sub(finishedAt))
				}
				oldestLately := newestFinished
				for serial, second := range finishedIn {
					if second >= finishedAt.Unix()-5 {
						oldestLately = min(oldestLately, serial)
					}
				}
				lost, lostBytes := open[:len(open)-len(after(oldestLately))], 0
				for _, s := range lost {
					lostBytes += s.serial
				}
				tracker.AdmitStore(1, 1)
				require.Equal(t, want, detector.backlog.Queue)
				require.Equal(t, stalled, detector.backlog.Stalled)
				require.Len(t, lost, detector.backlog.LostStores)
				require.EqualValues(t, lostBytes, detector.backlog.LostBytes)
			},
		})
	})
}

func TestABrokenDetectorHarmsNothing(t *testing.T) {
	var panics *fakeDetector
	tracker := newTracker(t, withDetector(panics))
	require.True(t, tracker.AdmitStore(1, 1))
	tracker.StartCascade(1, 1).Finish(jobs.Result{})
	tracker.StartCascade(1, 1).Finish(jobs.Result{Err: (*fs.PathError)(nil)})
	require.NoError(t, tracker.CheckIdle())
	require.InDelta(t, 4, tracker.Stats().Value(metrics.Misuse, "detector"), 0)

	for _, latency := range []float64{-1, math.NaN(), math.Inf(1)} {
		stats := newTracker(t, withDetector(&fakeDetector{latency: latency})).Stats()
		require.Zero(t, stats.Value(metrics.StoreLatency))
		require.InDelta(t, 1, stats.Value(metrics.Misuse, "detector"), 0)
	}
}
