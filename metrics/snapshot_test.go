package metrics_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

func trackerWith(t require.TestingT, types ...string) *tiering.MetricsTracker {
	config := tiering.Config{PrimaryChunks: 4, ChunkBytes: 1 << 20}
	for _, name := range types {
		config.Tiers = append(config.Tiers, tiering.Tier{Type: name})
	}
	tracker, err := tiering.NewMetricsTracker(config)
	require.NoError(t, err)
	return tracker
}

// eventfulSnapshot needs virtual time.
func eventfulSnapshot(t *testing.T) metrics.Snapshot {
	tracker := trackerWith(t, "fs", "a\tb")
	for range 2 {
		request := tracker.NewRequest(t.Context())
		request.Touch([]lookup.Key{1, 2, 3, 4, 5})
		request.LookupBatch(0, []lookup.Key{1, 2}, []lookup.Result{lookup.Hit, lookup.Miss}, 400)
		request.LookupBatch(1, []lookup.Key{2, 3}, []lookup.Result{lookup.Retry, lookup.Retry}, 0)
		time.Sleep(3 * time.Millisecond)
		request.Lookup(1, 2, lookup.Hit, 30*time.Microsecond)
		job := request.StartPromotion(1, 1)
		time.Sleep(20 * time.Millisecond)
		job.Finish(jobs.Result{TransferTime: 15 * time.Millisecond})
		tracker.ChunksPromoted(1, []lookup.Key{2})
		request.Finish()
	}
	tracker.ChunksUsed([]lookup.Key{2})
	tracker.StartCascade(2, 1).Finish(jobs.Result{Err: errors.New("full")})
	tracker.StartCascade(2, 3)
	tracker.StartCascade(3, 1)
	tracker.PromotionAllocationFailed()
	time.Sleep(time.Second)
	return tracker.Stats()
}

func TestASnapshotPrintsATablePerTier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		require.Equal(t, `tier                  0:primary        1:fs             2:a\tb
queries               4                2                0
hits                  2                2                0
hits/queries          50.0%            100.0%           -
lookup p50, p99       190 ns, 190 ns   29 µs, 29 µs     -
retry wait p50, p99   -                2.9 ms, 2.9 ms   -
abandoned retries     -                2                -
promoted              -                2 MiB            -
promotion p50, p99    -                19 ms, 19 ms     -
promotions wasted     -                50.0%            -
cascades failed       -                -                1
cascades in flight    -                -                1, oldest 1 s, pinning 75.0%
allocation failures   1
misuse: tier          1

LRU chunks   1       2       4       8        16       32       64       128      256
would hit    10.0%   20.0%   40.0%   ≥50.0%   ≥50.0%   ≥50.0%   ≥50.0%   ≥50.0%   ≥50.0%
`, eventfulSnapshot(t).String())
	})
}

func TestValueSumsOverTheLabelsLeftOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := eventfulSnapshot(t)
		require.Equal(t, []float64{6, 2, 0, 2, 1, 0, 1, 0.03, 0}, []float64{
			s.Value(metrics.ChunkQueries), s.Value(metrics.ChunkQueries, "1:fs"), s.Value(metrics.ChunkQueries, "9:none"),
			s.Value(metrics.PromotedChunks, "1:fs"), s.Value(metrics.PromotedChunks, "1:fs", "used"), s.Value(metrics.PromotedChunks, "1:fs", "used", "extra"),
			s.Value(metrics.Misuse, "tier"), s.Value(metrics.ReadTime), s.Value(metrics.Metric(200)),
		})
		require.EqualValues(t, 6, s.Histogram(metrics.LookupSyncDelay).Count())
	})
}

func TestTheZeroSnapshotIsEmpty(t *testing.T) {
	var s metrics.Snapshot
	require.Empty(t, slices.Collect(s.All()))
	for _, figure := range []float64{s.WastedShare(), s.Tier(0).HitRate(), s.Tier(1).WastedShare(), s.Histogram(metrics.LookupSyncDelay).Sum()} {
		require.Zero(t, figure)
	}
	require.Zero(t, s.Tier(0).SyncDelay.Quantile(0.5))
	require.Zero(t, s.Tier(0).SyncDelay.Mean())
	require.Zero(t, s.Start())
	_, known := s.HitRate()
	require.False(t, known)
	require.Empty(t, s.CapacityCurve())
	require.Zero(t, s.Plus(s).Minus(s))
	require.Equal(t, "no tiers\n", s.String())
}

func TestTiersAreInNumericOrder(t *testing.T) {
	s := trackerWith(t, slices.Repeat([]string{"fs"}, 11)...).Stats()
	for i, tier := range s.Tiers()[1:] {
		require.Equal(t, strconv.Itoa(i+1)+":fs", tier.Label)
		require.Equal(t, tier, s.Tier(i+1))
	}
}

func TestQuantilesAreWithinFivePercent(t *testing.T) {
	tracker, random := trackerWith(t), rand.New(rand.NewPCG(1, 2))
	request, observed := tracker.NewRequest(t.Context()), make([]time.Duration, 1000)
	for i := range observed {
		observed[i] = time.Duration(100 * math.Pow(1e12, random.Float64())) // up to a day
		request.Lookup(0, lookup.Key(i), lookup.Hit, observed[i])
	}
	slices.Sort(observed)
	h := tracker.Stats().Tier(0).SyncDelay
	for i, want := range observed {
		require.InEpsilon(t, want, h.Quantile((float64(i)+0.5)/1000), 0.05)
	}
	require.Equal(t, h.Quantile(0), h.Quantile(-1))
	require.InEpsilon(t, observed[999], h.Quantile(2), 0.05)
}

func TestAnAccumulatorAddsCountersAndKeepsTheLaterGauge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker := trackerWith(t, "fs")
		tracker.StartCascade(1, 1).Finish(jobs.Result{})
		job := tracker.StartCascade(1, 2)
		earlier := tracker.TakeStats()
		time.Sleep(time.Second)
		job.Finish(jobs.Result{})
		later := tracker.TakeStats()
		require.Equal(t, earlier.End(), later.Start())

		for _, order := range [][]metrics.Snapshot{{earlier, later}, {later, {}, earlier}} {
			var total metrics.Accumulator
			for _, take := range order {
				total.Add(take)
			}
			require.Equal(t, metrics.JobStats{Bytes: 3 << 20}, total.Stats().Tier(1).Cascades)
			require.Equal(t, tracker.Stats(), total.Stats())
		}
		require.Equal(t, 1, earlier.Tier(1).Cascades.Active, "a snapshot never changes")
	})
}

func TestAnAccumulatorsGaugesFollowAnEngineThatRestartsOnASlowerClock(t *testing.T) {
	var total metrics.Accumulator
	for _, behind := range []time.Duration{0, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Hour - behind)
			tracker := trackerWith(t, "fs")
			if behind == 0 {
				tracker.StartCascade(1, 1)
			}
			total.Add(tracker.TakeStats())
			total.Add(tracker.TakeStats())
		})
	}
	require.Zero(t, total.Stats().Value(metrics.ActiveCascades))
}

func TestAnAccumulatorJoinsEnginesWithOtherTiers(t *testing.T) {
	var total metrics.Accumulator
	for _, tracker := range []*tiering.MetricsTracker{trackerWith(t, "fs"), trackerWith(t, "obj", "fs"), trackerWith(t, "fs")} {
		tracker.StartCascade(1, 1).Finish(jobs.Result{})
		total.Add(tracker.TakeStats())
	}
	written := map[string]uint64{}
	for _, tier := range total.Stats().Tiers() {
		written[tier.Label] = tier.Cascades.Bytes >> 20
	}
	require.Equal(t, map[string]uint64{"0:primary": 0, "1:fs": 2, "1:obj": 1, "2:fs": 0}, written)
}

func TestAnAccumulatorDoesNotGrowWithoutBound(t *testing.T) {
	var total metrics.Accumulator
	const engines = 20
	for engine := range engines {
		total.Add(trackerWith(t, slices.Repeat([]string{strconv.Itoa(engine)}, 200)...).Stats())
	}
	require.Less(t, len(slices.Collect(total.Stats().All())), 1<<15)
	refused := total.Stats().Value(metrics.Misuse, "limit")
	require.Positive(t, refused)
	require.Len(t, total.Stats().Tiers(), 1+200*(engines-int(refused)))
}

func TestMinusTakesARestartedSourceWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lookups := func(n int) metrics.Snapshot {
			tracker := trackerWith(t)
			for range n {
				tracker.NewRequest(t.Context()).Lookup(0, 1, lookup.Hit, time.Millisecond)
			}
			return tracker.Stats()
		}
		five := lookups(5)
		fewer := lookups(2).Minus(five).Tier(0)
		time.Sleep(time.Second)
		later := lookups(7).Minus(five).Tier(0)
		require.Equal(t, []uint64{2, 2, 7, 7}, []uint64{fewer.Hits, fewer.SyncDelay.Count(), later.Hits, later.SyncDelay.Count()})
	})
}
