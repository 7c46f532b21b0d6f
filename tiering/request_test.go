package tiering_test

import (
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

func hitAll(r tiering.Request, keys []lookup.Key) {
	r.LookupBatch(tiering.Primary, keys, slices.Repeat([]lookup.Result{lookup.Hit}, len(keys)), time.Microsecond)
}

func TestFiftyScansOfEightKeysAreEightQueries(t *testing.T) {
	tracker := newTracker(t)
	request := tracker.NewRequest(t.Context())
	for range 50 {
		hitAll(request, keyRange(0, 8))
	}
	require.EqualValues(t, 8, tracker.Stats().Tier(0).Queries)
}

func TestAPreemptedRequestIsNotCountedTwice(t *testing.T) {
	tracker := newTracker(t)
	request := tracker.NewRequest(t.Context())
	hitAll(request, keyRange(0, 8))
	hitAll(request.Clone(), keyRange(0, 8))
	request.Allocated()
	hitAll(request, keyRange(0, 16))
	hitAll(request.Clone(), keyRange(0, 16))
	require.EqualValues(t, 8, tracker.Stats().Tier(0).Queries)
}

func TestAStaleRequestCannotTouchTheOneThatReusesItsMemory(t *testing.T) {
	tracker := newTracker(t)
	stale := tracker.NewRequest(t.Context())
	stale.Finish()
	for range 100 {
		fresh := tracker.NewRequest(t.Context())
		stale.Lookup(0, 1, lookup.Miss, 0)
		stale.Touch(keyRange(0, 5))
		stale.Allocated()
		stale.Clone().Finish()
		stale.Finish()
		fresh.Touch(keyRange(1, 1))
		fresh.Lookup(0, 1, lookup.Hit, 0)
		fresh.Finish()
	}
	stats := tracker.Stats()
	require.Equal(t, []uint64{100, 100, 100}, []uint64{stats.Tier(0).Queries, stats.Hits(), stats.Requested()})
	require.Zero(t, stats.Value(metrics.Misuse))
}

func TestSamplingTimesOneRequestInNAndCountsAll(t *testing.T) {
	tracker, timed := newTracker(t, func(c *tiering.Config) { c.TimeOneIn = 10 }), 0
	for range 10_000 {
		request := tracker.NewRequest(t.Context())
		if request.Timed() {
			timed++
		}
		request.LookupBatch(0, []lookup.Key{1, 1, 2}, []lookup.Result{lookup.Retry, lookup.Hit, lookup.Retry}, 0)
		request.Finish()
	}
	require.InDelta(t, 1000, timed, 210) // seven standard deviations
	tier := tracker.Stats().Tier(0)
	require.Equal(t, []uint64{10_000, 10_000, uint64(timed), uint64(timed)}, []uint64{tier.Hits, tier.AbandonedRetries, tier.SyncDelay.Count(), tier.AsyncDelay.Count()})
}

func TestSumsOutlastCenturiesOfDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker := newTracker(t, func(c *tiering.Config) { c.ChunkBytes = math.MaxInt64 })
		request := tracker.NewRequest(t.Context())
		for key := range lookup.Key(10) {
			request.Lookup(0, key, lookup.Retry, math.MaxInt64)
			time.Sleep(time.Hour)
			request.Lookup(0, key, lookup.Hit, math.MaxInt64)
			tracker.StartPromotion(1, 1).Finish(jobs.Result{TransferTime: math.MaxInt64})
		}
		stats := tracker.TakeStats()
		for _, sum := range []float64{stats.Tier(0).SyncDelay.Sum(), stats.Tier(0).AsyncDelay.Sum(), stats.Value(metrics.ReadTime), stats.Value(metrics.ReadBytes) / 1e9} {
			require.InEpsilon(t, 10*0x1p63/1e9, sum, 1e-12)
		}
	})
}

func TestARequestPastTheKeyLimitIsCountedAsMisuse(t *testing.T) {
	const limit = 1 << 22
	tracker := newTracker(t)
	request := tracker.NewRequest(t.Context())
	hitAll(request, keyRange(0, limit+2))
	request.Lookup(0, limit+2, lookup.Hit, 0)
	require.EqualValues(t, limit, tracker.Stats().Hits())
	require.InDelta(t, 3, tracker.Stats().Value(metrics.Misuse, "limit"), 0)
}

// heapGrowth returns the bytes that work leaves reachable from tracker.
func heapGrowth(tracker *tiering.MetricsTracker, work func()) int64 {
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // a sync.Pool empties in two
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := live()
	work()
	defer runtime.KeepAlive(tracker)
	return live() - before
}

func TestUnfinishedRequestsAreGarbage(t *testing.T) {
	tracker := newTracker(t)
	require.Less(t, heapGrowth(tracker, func() {
		for range 10_000 {
			hitAll(tracker.NewRequest(t.Context()), keyRange(0, 50))
		}
	}), int64(1<<20))
}

func TestAHugeRequestLeavesNoMemoryBehind(t *testing.T) {
	tracker := newTracker(t)
	require.Less(t, heapGrowth(tracker, func() {
		request := tracker.NewRequest(t.Context())
		hitAll(request, keyRange(0, 500_000))
		request.Clone().Finish()
		request.Finish()
	}), int64(1<<20))
}

func TestAllocatedRequestsKeepNoTables(t *testing.T) {
	tracker, open := newTracker(t), make([]tiering.Request, 200)
	require.Less(t, heapGrowth(tracker, func() {
		for i := range open {
			open[i] = tracker.NewRequest(t.Context())
			hitAll(open[i], keyRange(0, 5000))
			open[i].Allocated()
		}
	}), int64(3<<20))
	runtime.KeepAlive(open)
}

func TestAnIdleTrackerKeepsUnderEightMiBOnManyCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(64))
	tracker := newTracker(t)
	keys, retries, hits := keyRange(0, 8192), slices.Repeat([]lookup.Result{lookup.Retry}, 8192), slices.Repeat([]lookup.Result{lookup.Hit}, 8192)
	require.Less(t, heapGrowth(tracker, func() {
		for _, largest := range []int{8192, 256, 8192, 256} {
			var requests sync.WaitGroup
			for i := range 256 {
				requests.Go(func() {
					request, n := tracker.NewRequest(t.Context()), largest>>(i%4)
					for tier := range 3 {
						request.LookupBatch(tier, keys[:n], retries[:n], 0)
						runtime.Gosched()
						request.LookupBatch(tier, keys[:n], hits[:n], 0)
					}
					request.Finish()
				})
			}
			requests.Wait()
			runtime.GC() // Each core then picks another shard.
			runtime.GC()
		}
	}), int64(8<<20))
}

func TestRecordingAllocatesNothing(t *testing.T) {
	tracker, ctx := newTracker(t, withDetector(&fakeDetector{})), t.Context()
	for _, size := range []int{1, 20, 300, 5000} {
		keys := keyRange(0, size)
		results := slices.Repeat([]lookup.Result{lookup.Retry, lookup.Hit, lookup.Miss, lookup.HitPending}, size)[:size]
		record := func() {
			request := tracker.NewRequest(ctx)
			request.Touch(keys)
			request.LookupBatch(1, keys, results, time.Millisecond)
			for i, key := range keys {
				request.Lookup(0, key, results[i], time.Microsecond)
				request.Lookup(1, key, lookup.Hit, time.Microsecond)
			}
			request.StartPromotion(1, size).Finish(jobs.Result{})
			tracker.ChunksPromoted(1, keys)
			tracker.ChunksUsed(keys)
			request.Served(tiering.Reuse{Tokens: size, Tiers: []int{0, 1}, Computed: keys, Class: "chat"})
			tracker.ChunksStored(tiering.Primary, keys)
			tracker.SetUsage(tiering.Primary, tiering.Usage{Chunks: 1})
			tracker.DeviceLoaded(1, 1)
			tracker.ChunksEvicted(keys)
			request.Allocated()
			tracker.AdmitStore(1, size)
			request.StartCascade(1, size).Finish(jobs.Result{})
			request.Finish()
		}
		require.Zero(t, testing.AllocsPerRun(200, record), "%d keys", size)
	}
}
