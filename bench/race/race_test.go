package race

import (
	"io"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"
	"github.com/stretchr/testify/require"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/tierstat/tierstat/metrics"
)

func TestAPeerCountsWhatTheTrackerCounts(t *testing.T) {
	requests, _ := shape{keys: 300, scans: 3, retries: 0.5}.requests()
	for _, m := range []mode{single, batched, clocked} {
		tracker, bound := newTracker(1, 0, 1), bindClientGolang(1)
		for _, rec := range []recorder{newTrackerRecorder(tracker, 1), newPeerRecorder(bound, 1, timing{})} {
			operation := replay(rec, 1, m, requests, 0)
			for n := range 10 {
				operation(n)
			}
		}
		ours, theirs := tracker.Stats().Tier(0), bound[0].(*clientGolangTier)
		require.Positive(t, ours.AsyncDelay.Count())
		require.EqualValues(t, ours.Queries, testutil.ToFloat64(theirs.queries))
		require.EqualValues(t, ours.Hits, testutil.ToFloat64(theirs.hits))
	}
}

func TestAPeerThatSavesOnTheClockStillCountsEveryLookup(t *testing.T) {
	requests, _ := shape{keys: 20}.requests()
	queries := func(clock timing) float64 {
		bound := bindClientGolang(1)
		operation := replay(newPeerRecorder(bound, 1, clock), 1, clocked, requests, 0)
		for n := range 100 {
			operation(n)
		}
		return testutil.ToFloat64(bound[0].(*clientGolangTier).queries)
	}
	require.Positive(t, queries(timing{}))
	require.InDelta(t, queries(timing{}), queries(timing{laps: true, oneIn: 16}), 0)
}

func TestTheStreamGivesEveryCallRealWork(t *testing.T) {
	const keys, chunks, requests = 20, 2000, 20_000
	tracker := newTracker(2, chunks, 1)
	operation := streamed(keys, chunks, func() func(*stream, *scan) { return everyCall(tracker) })(0)
	for n := range requests {
		operation(n)
	}
	stats := tracker.Stats()
	rate, _ := stats.HitRate()
	require.InDelta(t, 0.5, rate, 0)
	require.Zero(t, stats.Value(metrics.Misuse))
	require.EqualValues(t, requests*keys, stats.Tier(0).Queries)
	require.EqualValues(t, requests*keys/2, stats.Tier(0).Evicted)
	require.Positive(t, stats.Tier(0).EvictionAge.Count(), "the evicted keys are ones that were stored")
	curve := stats.CapacityCurve()
	require.Less(t, curve[0].HitRate, 0.25)
	require.Greater(t, curve[len(curve)-1].HitRate, 0.25, "a large cache holds most of the shared halves")
}

func TestEveryScrapeHoldsTheSameSeries(t *testing.T) {
	samples := func(write func(io.Writer)) (count int) {
		var page strings.Builder
		write(&page)
		for line := range strings.Lines(page.String()) {
			if !strings.HasPrefix(line, "#") {
				count++
			}
		}
		return count
	}
	gathered := func(registry *prometheus.Registry) int {
		return samples(func(w io.Writer) {
			for _, family := range must(registry.Gather()) {
				must(expfmt.MetricFamilyToOpenMetrics(w, family))
			}
		})
	}
	fleet := newFleet(2, 4)
	vectors, _ := vectorRegistry(fleet)
	set, _ := victoriaSet(fleet)
	require.Equal(t, gathered(trackerRegistry(fleet...)), gathered(vectors))
	require.Equal(t, gathered(vectors), samples(set.WritePrometheus))
}

func TestBothReadersHoldTheSameSeries(t *testing.T) {
	count := func(reader sdkmetric.Reader) (points int, observations uint64) {
		var collected metricdata.ResourceMetrics
		require.NoError(t, reader.Collect(t.Context(), &collected))
		for _, m := range collected.ScopeMetrics[0].Metrics {
			switch data := m.Data.(type) {
			case metricdata.Sum[float64]:
				points += len(data.DataPoints)
			case metricdata.Gauge[float64]:
				points += len(data.DataPoints)
			case metricdata.Histogram[float64]:
				points += len(data.DataPoints)
				for _, point := range data.DataPoints {
					observations += point.Count
				}
			}
		}
		return points, observations
	}
	tracker := newBusyTracker(4)
	ours, observed := count(bridgedReader(tracker, false))
	reader, _ := instrumentedReader(tracker.Stats(), false)
	theirs, recorded := count(reader)
	require.Equal(t, ours, theirs)
	for s := range tracker.Stats().All() {
		if s.Metric.Describe().Kind == metrics.KindHistogram && s.Histogram.Count() == 0 {
			observed++ // The SDK has no empty series.
		}
	}
	require.Equal(t, observed, recorded)
}
