package tiering_test

import (
	"io/fs"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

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
			return detector.backlog
		}
		tracker.StartPromotion(1, 7)
		tracker.StartCascade(2, 7)
		require.Zero(t, backlog())

		tracker.StartCascade(1, 1)
		time.Sleep(time.Second)
		second := tracker.StartCascade(1, 2)
		time.Sleep(2 * time.Second)
		require.Equal(t, backpressure.Backlog{Stores: 2, Bytes: 300, Stalled: 3 * time.Second}, backlog())

		second.Finish(jobs.Result{Err: errDisk, TransferTime: time.Millisecond})
		require.Equal(t, observedStore{200, 2 * time.Second, errDisk}, detector.observed)
		time.Sleep(time.Minute)
		require.Equal(t, backpressure.Backlog{Stores: 1, Bytes: 100}, backlog(), "the first store began before the last finish")

		tracker.StartCascade(1, 1)
		time.Sleep(time.Second)
		require.Equal(t, time.Second, backlog().Stalled)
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
