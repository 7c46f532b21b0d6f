package metrics_test

import (
	"encoding/json"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

func overJSON(t *testing.T, s metrics.Snapshot) (back metrics.Snapshot) {
	data, err := json.Marshal(s)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &back))
	return back
}

func TestARestartWithOtherSizesInventsNoHit(t *testing.T) {
	var total metrics.Accumulator
	var before metrics.Snapshot
	key := lookup.Key(0)
	for _, primary := range []int{1000, 1500} {
		tracker, err := tiering.NewMetricsTracker(tiering.Config{PrimaryChunks: primary})
		require.NoError(t, err)
		for range 2 {
			for range 20_000 {
				key++
				tracker.NewRequest(t.Context()).Touch([]lookup.Key{key})
			}
			before = total.Stats()
			total.Add(overJSON(t, tracker.TakeStats()))
		}
	}
	whole, window := total.Stats().CapacityCurve(), total.Stats().Minus(before).CapacityCurve()
	require.Len(t, whole, 18)
	require.Len(t, window, 9)
	for _, point := range append(whole, window...) {
		require.Zero(t, point.HitRate, point.Chunks)
	}
}

func TestStoredTakesWithoutDenominatorsAddUpWithNewOnes(t *testing.T) {
	data, err := os.ReadFile("testdata/snapshot-v1.json")
	require.NoError(t, err)
	var stored metrics.Snapshot
	require.NoError(t, json.Unmarshal(data, &stored))
	tracker := trackerWith(t)
	tracker.NewRequest(t.Context()).Touch(make([]lookup.Key, 10))
	require.InDelta(t, 0.25, stored.Plus(tracker.Stats()).CapacityCurve()[3].HitRate, 0)
}

func TestATierThatARestartRemovesKeepsItsCountsAndNoGauge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old := trackerWith(t, "fs")
		old.StartCascade(1, 3)
		old.SetUsage(1, tiering.Usage{Chunks: 1})
		old.ChunksStored(1, []lookup.Key{1})
		time.Sleep(300 * time.Second)
		var total metrics.Accumulator
		total.Add(overJSON(t, old.TakeStats()))
		total.Add(overJSON(t, trackerWith(t, "obj").TakeStats()))
		for series := range total.Stats().All() {
			require.False(t, series.Tier == "1:fs" && series.Metric.Describe().Kind == metrics.KindGauge, series.Metric)
		}
		require.InDelta(t, 1, total.Stats().Value(metrics.StoredChunks, "1:fs"), 0)
	})
}

type sourceFunc func() metrics.Snapshot

func (f sourceFunc) Stats() metrics.Snapshot { return f() }

func TestAReportersSourceCanBeSwappedAndSwappedBack(t *testing.T) {
	for name, c := range map[string]struct {
		gap    time.Duration
		decode bool
	}{"made at the same time": {}, "decoded": {time.Second, true}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				older := reported{MetricsTracker: trackerWith(t)}
				time.Sleep(c.gap)
				newer := reported{MetricsTracker: trackerWith(t)}
				var current reported
				var total metrics.Accumulator
				reporter, err := metrics.NewReporter(sourceFunc(func() metrics.Snapshot {
					if c.decode {
						return overJSON(t, current.Stats())
					}
					return current.Stats()
				}), &total, metrics.ReporterOptions{})
				require.NoError(t, err)
				for _, step := range []struct {
					source      reported
					hits, total int
				}{{newer, 5, 5}, {older, 7, 12}, {newer, 4, 16}} {
					current = step.source
					current.hit(step.hits)
					require.NoError(t, reporter.Flush(t.Context()))
					requireReportedHits(t, step.total, total.Stats())
				}
				require.NoError(t, reporter.Close(t.Context()))
			})
		})
	}
}

func TestASourceThatIsASumGivesRightDeltas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := reported{MetricsTracker: trackerWith(t)}, reported{MetricsTracker: trackerWith(t)}
		a.hit(1000)
		b.hit(2000)
		before := a.Stats().Plus(b.Stats())
		requireReportedHits(t, 0, a.Stats().Plus(b.Stats()).Minus(before))

		// An accumulator stands for the tracker whose takes it holds, until it is reset.
		var takes metrics.Accumulator
		takes.Add(a.TakeStats())
		first := takes.Stats()
		time.Sleep(time.Second)
		a.hit(1007)
		requireReportedHits(t, 1007, a.Stats().Minus(first))
		takes.Add(a.TakeStats())
		requireReportedHits(t, 1007, takes.Stats().Minus(first))
		first = takes.Stats()
		takes = metrics.Accumulator{}
		a.hit(3000)
		takes.Add(a.TakeStats())
		requireReportedHits(t, 3000, takes.Stats().Minus(first))

		// One part's restart does not make the other's counters count again.
		a.StartCascade(9, 1)
		before = a.Stats().Plus(b.Stats())
		require.Zero(t, a.Stats().Plus(trackerWith(t).Stats()).Minus(before).Value(metrics.Misuse))
	})
}

func TestASimulationThatStartsOverIsARestart(t *testing.T) {
	run := func(tier string, hits int, length time.Duration) metrics.Snapshot {
		var now time.Time
		tracker, err := tiering.NewMetricsTracker(tiering.Config{Tiers: []tiering.Tier{{Type: tier}}, ChunkBytes: 1, Now: func() time.Time { return now }})
		require.NoError(t, err)
		reported{MetricsTracker: tracker}.hit(hits)
		tracker.StartCascade(1, 1)
		now = now.Add(length)
		return overJSON(t, tracker.Stats())
	}
	first, second := run("fs", 5, time.Hour), run("obj", 7, time.Second)
	requireReportedHits(t, 7, second.Minus(first))
	var total metrics.Accumulator
	total.Add(first)
	total.Add(second)
	require.InDelta(t, 1, total.Stats().Value(metrics.OldestJobAge), 0)
	require.Equal(t, "1:obj", total.Stats().Tier(1).Label)
}
