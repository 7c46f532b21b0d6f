package harvest

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

// server is a real tracker that can be replaced, or be out of reach while nil.
type server struct {
	mu      sync.Mutex
	tracker *tiering.MetricsTracker
}

func (s *server) Stats(context.Context) (metrics.Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tracker == nil {
		return metrics.Snapshot{}, errors.New("refused")
	}
	return s.tracker.Stats(), nil
}

func (s *server) use(tracker *tiering.MetricsTracker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tracker = tracker
}

func trackerWith(t *testing.T, hits int) *tiering.MetricsTracker {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{PrimaryChunks: 8, ChunkBytes: 1})
	require.NoError(t, err)
	hit(t, tracker, hits)
	return tracker
}

// hit makes requests for two chunks, of which the first is found. It holds
// 256 of their 400 tokens.
func hit(t *testing.T, tracker *tiering.MetricsTracker, times int) {
	for range times {
		request := tracker.NewRequest(t.Context())
		request.Touch([]lookup.Key{1, 2})
		request.Lookup(tiering.Primary, 1, lookup.Hit, time.Millisecond)
		request.Served(tiering.Reuse{Tokens: 400, Tiers: []int{256}})
		request.Finish()
	}
}

func TestWindowLeavesOutEarlierTrafficAndSpansARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := trackerWith(t, 10)
		s := &server{tracker: first}
		time.Sleep(time.Minute)
		w := Watch(t.Context(), s)
		hit(t, first, 3)
		time.Sleep(1500 * time.Millisecond)
		s.use(nil)
		time.Sleep(time.Second)
		s.use(trackerWith(t, 20)) // past the old total, so no counter falls
		time.Sleep(600 * time.Millisecond)

		window, err := w.Finish(t.Context(), 3)
		require.NoError(t, err)
		assert.Equal(t, 23.0, *window.Figures.Hits)
		assert.Equal(t, 0.64, *window.Figures.HitRate)
		assert.Equal(t, 1, *window.Figures.Restarts)
		assert.Equal(t, 1.0, *window.Figures.Tiers[0].LookupMean)
		var requested []uint64
		for _, second := range window.History {
			requested = append(requested, second.Requested())
		}
		assert.Equal(t, []uint64{6, 0, 40}, requested)
		assert.False(t, WasRead(window.History[1]))
	})
}

func TestWindowWithoutAFirstReadingTakesNoEarlierTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, s := trackerWith(t, 100), &server{}
		time.Sleep(time.Minute)
		w := Watch(t.Context(), s)
		s.use(old)
		time.Sleep(1500 * time.Millisecond)
		hit(t, old, 4)
		window, err := w.Finish(t.Context(), 2)
		require.ErrorContains(t, err, "the first 1s are missing")
		assert.Equal(t, 4.0, *window.Figures.Hits)
	})
}

func TestWindowKeepsWhatItSawBeforeTheTargetDied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker := trackerWith(t, 0)
		s := &server{tracker: tracker}
		w := Watch(t.Context(), s)
		hit(t, tracker, 5)
		time.Sleep(1500 * time.Millisecond)
		s.use(nil)
		time.Sleep(2500 * time.Millisecond)
		window, err := w.Finish(t.Context(), 4)
		require.ErrorContains(t, err, "the last 3s are missing: refused")
		assert.True(t, window.Figures.Incomplete)
		assert.Equal(t, 5.0, *window.Figures.Hits)
	})
}

func TestATargetThatNeverAnswersHasNoFigures(t *testing.T) {
	window, err := Watch(t.Context(), &server{}).Finish(t.Context(), 1)
	require.ErrorContains(t, err, "refused")
	assert.False(t, window.Figures.Known())
}

// engine returns a tracker with one secondary tier, whose usage it has reported.
func engine(t *testing.T, primaryChunks int, tier string) *tiering.MetricsTracker {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{PrimaryChunks: primaryChunks, ChunkBytes: 1, Tiers: []tiering.Tier{{Type: tier}}})
	require.NoError(t, err)
	tracker.SetUsage(tiering.Primary, tiering.Usage{Chunks: 750, CapacityChunks: int64(primaryChunks)})
	tracker.SetUsage(1, tiering.Usage{Chunks: 95, CapacityChunks: 100})
	return tracker
}

// miss makes requests of ten tokens, each for a key that was never seen.
func miss(t *testing.T, tracker *tiering.MetricsTracker, times int) {
	for key := range lookup.Key(times) {
		request := tracker.NewRequest(t.Context())
		request.Touch([]lookup.Key{key})
		request.Served(tiering.Reuse{Tokens: 10})
		request.Finish()
	}
}

// assertOnlyMisses checks the figures of engine(1000, "fs") and then engine(1500,
// "obj"), each with 500 misses.
func assertOnlyMisses(t *testing.T, f Figures) {
	assert.Equal(t, []float64{1, 1000, 10_000, 0}, []float64{float64(*f.Restarts), *f.RequestedChunks, *f.PromptTokens, *f.HitRate})
	require.Len(t, f.CapacityCurve, 18)
	for _, point := range f.CapacityCurve {
		assert.Zero(t, point.HitRate, point.Chunks)
		if point.Chunks != 500 { // which is just full
			assert.Equal(t, point.Chunks > 500, point.LowerBound, point.Chunks)
		}
	}
	assert.EqualValues(t, 1500, f.PrimaryChunks)
	assert.Equal(t, []Contents{{Label: "0:primary", Fullness: new(0.5)}, {Label: "1:obj", Fullness: new(0.95)}}, f.Contents)
}

func TestARestartWithOtherSizesAndTiersLeavesNothingStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{tracker: engine(t, 1000, "fs")}
		w := Watch(t.Context(), s)
		miss(t, s.tracker, 500)
		s.tracker.StartCascade(1, 1) // it hangs
		time.Sleep(1500 * time.Millisecond)
		next := engine(t, 1500, "obj")
		miss(t, next, 500)
		s.use(next)
		time.Sleep(time.Second)

		window, err := w.Finish(t.Context(), 2)
		require.NoError(t, err)
		assertOnlyMisses(t, window.Figures)
		assert.Equal(t, []float64{1, 0}, []float64{window.History[0].Value(metrics.ActiveCascades), window.History[1].Value(metrics.ActiveCascades)})
	})
}

func TestSwappedTrackersCountOnceAndOnlyForTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old := trackerWith(t, 100)
		time.Sleep(time.Minute)
		first := trackerWith(t, 0)
		s := &server{tracker: first}
		time.Sleep(time.Minute)
		w := Watch(t.Context(), s)
		time.Sleep(500 * time.Millisecond)
		standby := trackerWith(t, 0)
		hit(t, first, 5)
		for _, next := range []func(){
			func() { hit(t, standby, 7); s.use(standby) },
			func() { s.use(old) },
			func() { hit(t, old, 20) },
			func() { hit(t, first, 40); s.use(first) },
		} {
			time.Sleep(time.Second)
			next()
		}
		window, err := w.Finish(t.Context(), 5)
		require.ErrorContains(t, err, "more than one tracker")
		assert.Equal(t, 5.0+7+20+40, *window.Figures.Hits)
	})
}

func TestLookupsAloneGiveNoHitRate(t *testing.T) {
	s := &server{tracker: trackerWith(t, 0)}
	w := Watch(t.Context(), s)
	request := s.tracker.NewRequest(t.Context())
	request.Touch([]lookup.Key{1})
	request.Lookup(tiering.Primary, 1, lookup.Hit, 0)
	request.Finish()
	window, err := w.Finish(t.Context(), 1)
	require.NoError(t, err)
	assert.Equal(t, 1.0, *window.Figures.Hits)
	assert.Zero(t, window.Figures.Reuse)
}
