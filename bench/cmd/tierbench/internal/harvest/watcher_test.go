package harvest

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/common/model"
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

// hit makes requests for two chunks, of which the first is found.
func hit(t *testing.T, tracker *tiering.MetricsTracker, times int) {
	for range times {
		request := tracker.NewRequest(t.Context())
		request.Touch([]lookup.Key{1, 2})
		request.Lookup(tiering.Primary, 1, lookup.Hit, time.Millisecond)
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
		assert.Equal(t, 0.5, *window.Figures.HitRate)
		assert.Equal(t, 1, *window.Figures.Restarts)
		assert.Equal(t, 1.0, *window.Figures.Tiers[0].LookupMean)
		assert.Equal(t, []Second{
			{Known: true, Requested: 6, Hits: map[string]uint64{"0:primary": 3}},
			{},
			{Known: true, Requested: 40, Hits: map[string]uint64{"0:primary": 20}},
		}, window.History)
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
		assert.Equal(t, 5.0, *window.Figures.Hits)
	})
}

func TestATargetThatNeverAnswersHasNoFigures(t *testing.T) {
	window, err := Watch(t.Context(), &server{}).Finish(t.Context(), 1)
	require.ErrorContains(t, err, "refused")
	assert.False(t, window.Figures.Known())
}

func TestIncreasesAreExactAcrossARestart(t *testing.T) {
	// A stream has a sample at 10, 20, 30 and 40, except where it is negative.
	stream := func(name string, labels model.Metric, values ...float64) *model.SampleStream {
		s := &model.SampleStream{Metric: labels.Clone()}
		s.Metric[model.MetricNameLabel] = model.LabelValue(name)
		for i, value := range values {
			if value >= 0 {
				s.Values = append(s.Values, model.SamplePair{Timestamp: model.Time(10 * (i + 1)), Value: model.SampleValue(value)})
			}
		}
		return s
	}
	for name, restart := range map[string]*model.SampleStream{
		"another counter falls": stream(metrics.Misuse.String(), model.Metric{"kind": "size"}, 1, 1, 0, 0),
		"the start time moves":  stream(processStart, nil, 1000, 1000.5, 1025, 1025),
	} {
		f := increasesOf(model.Matrix{
			restart,
			stream(metrics.RequestedChunks.String(), nil, 100, 110, 150, 190),
			stream(metrics.ChunkQueries.String(), model.Metric{"tier": "10:obj"}, -1, 2, 2, 3),
			stream(metrics.ChunkQueries.String(), model.Metric{"tier": "2:fs"}, 7, 7, 7, 7),
			stream(metrics.CapacityMisses.String(), model.Metric{"chunks": "64"}, 0, 0, 0, 50),
		}, 10, 40).totals().figures()
		assert.Equal(t, 1, *f.Restarts, name)
		assert.Equal(t, 200.0, *f.RequestedChunks, name)
		assert.Equal(t, []any{"2:fs", 7.0, "10:obj", 5.0}, []any{f.Tiers[0].Label, f.Tiers[0].Queries, f.Tiers[1].Label, f.Tiers[1].Queries}, name)
		assert.Equal(t, []Capacity{{64, 0.75}}, f.CapacityCurve, name)
	}
}
