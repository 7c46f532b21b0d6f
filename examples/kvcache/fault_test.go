package kvcache_test

import (
	"context"
	"flag"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/examples/kvcache"
	"github.com/tierstat/tierstat/metrics"
)

func diskStats(cache *kvcache.Cache) metrics.TierStats {
	return cache.Tracker().Stats().Tier(kvcache.DiskTier)
}

// withHungDisk runs a test in virtual time on a cache with 5 to 8 in RAM, which
// is full, and 1 to 8 on a disk that has just hung.
func withHungDisk(t *testing.T, test func(*testing.T, *kvcache.Cache)) {
	synctest.Test(t, func(t *testing.T) {
		cache := open(t, 4, 100, admitAll)
		for _, first := range []uint64{1, 5} {
			serve(t, cache, span(first, 4)...)
			require.NoError(t, cache.Drain(t.Context()))
		}
		cache.SetFault(kvcache.Hung)
		test(t, cache)
	})
}

func TestPromotionsThatFillThePrimaryTierCountAllocationFailures(t *testing.T) {
	withHungDisk(t, func(t *testing.T, cache *kvcache.Cache) {
		var first sync.WaitGroup
		defer first.Wait()
		first.Go(func() { _, _ = cache.Serve(t.Context(), span(1, 4)) })
		synctest.Wait()
		assert.InDelta(t, 1, diskStats(cache).Promotions.PrimaryUsage, 0)

		assert.Equal(t, kvcache.Outcome{Chunks: 2, DiskHits: 2, Computed: 2}, serve(t, cache, 5, 6))
		assert.InDelta(t, 1, cache.Tracker().Stats().Value(metrics.AllocationFailures), 0)
	})
}

func TestCancellingARequestFinishesItsPromotion(t *testing.T) {
	withHungDisk(t, func(t *testing.T, cache *kvcache.Cache) {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		_, err := cache.Serve(ctx, span(1, 4))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.NoError(t, cache.Tracker().CheckIdle())
		assert.Equal(t, metrics.JobStats{Failures: 1}, diskStats(cache).Promotions)
	})
}

func TestAHungDiskDelaysOnlyTheFirstRequest(t *testing.T) {
	withHungDisk(t, func(t *testing.T, cache *kvcache.Cache) {
		start := time.Now()
		assert.Equal(t, kvcache.Outcome{Chunks: 2, DiskHits: 2, Computed: 2}, serve(t, cache, 1, 2))
		assert.Equal(t, kvcache.Outcome{Chunks: 2, Computed: 2}, serve(t, cache, 1, 2))
		assert.Equal(t, kvcache.Outcome{Chunks: 2, Computed: 2}, serve(t, cache, 3, 4))
		assert.Equal(t, time.Second, time.Since(start))
		assert.EqualValues(t, 2, cache.Tally().AbandonedRetries)

		time.Sleep(9 * time.Second)
		assert.InDelta(t, 10, diskStats(cache).Promotions.OldestSeconds, 1e-6)
	})
}

func TestALatePromotionIsWastedUnlessAnotherRequestUsesIt(t *testing.T) {
	withHungDisk(t, func(t *testing.T, cache *kvcache.Cache) {
		serve(t, cache, 1, 2, 3)
		cache.SetFault(kvcache.Healthy)
		require.NoError(t, cache.Drain(t.Context()))
		assert.Equal(t, 1, serve(t, cache, 1).PrimaryHits)
		serve(t, cache, span(100, 4)...)
		assert.EqualValues(t, 1, diskStats(cache).ChunksUsed)
		assert.EqualValues(t, 2, diskStats(cache).ChunksWasted)
	})
}

func TestWaitingForAnotherRequestsPromotionIsAnAsyncDelay(t *testing.T) {
	withHungDisk(t, func(t *testing.T, cache *kvcache.Cache) {
		var first sync.WaitGroup
		defer first.Wait()
		first.Go(func() { _, _ = cache.Serve(t.Context(), span(1, 2)) })
		synctest.Wait()
		time.AfterFunc(300*time.Millisecond, func() { cache.SetFault(kvcache.Healthy) })

		assert.Equal(t, kvcache.Outcome{Chunks: 2, PrimaryHits: 2}, serve(t, cache, 1, 2))
		waits := cache.Tracker().Stats().Tier(0).AsyncDelay
		assert.EqualValues(t, 1, waits.Count())
		assert.InDelta(t, 0.3, waits.Sum(), 0.002)
	})
}

func TestChunksPinnedByACascadeAreNeverEvicted(t *testing.T) {
	withHungDisk(t, func(t *testing.T, cache *kvcache.Cache) {
		serve(t, cache, span(100, 4)...)
		serve(t, cache, span(200, 4)...)
		assert.InDelta(t, 1, diskStats(cache).Cascades.PrimaryUsage, 0)
		assert.EqualValues(t, 4, cache.Tally().UncachedChunks)
		assert.Equal(t, 4, serve(t, cache, span(100, 4)...).PrimaryHits)
	})
}

func TestJobsOnAHungDiskEndAtTheirTimeOutOrAtClose(t *testing.T) {
	withHungDisk(t, func(t *testing.T, cache *kvcache.Cache) {
		start := time.Now()
		serve(t, cache, 100)
		require.NoError(t, cache.Drain(t.Context()))
		assert.Equal(t, 2*time.Minute, time.Since(start))

		serve(t, cache, 200)
		require.NoError(t, cache.Close())
		assert.Equal(t, 2*time.Minute, time.Since(start))
		assert.EqualValues(t, 2, diskStats(cache).Cascades.Failures)
	})
}

func TestAHungDiskCollectsNoGoroutines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := open(t, 1000, 1000, admitAll)
		cache.SetFault(kvcache.Hung)
		before := runtime.NumGoroutine()
		for key := range uint64(300) {
			serve(t, cache, key)
		}
		synctest.Wait()
		assert.Equal(t, 300, diskStats(cache).Cascades.Active)
		assert.Less(t, runtime.NumGoroutine(), before+5)
	})
}

// offer sends one new chunk every 10 ms, and returns how many were dropped.
func offer(t *testing.T, cache *kvcache.Cache, stores int) (dropped int) {
	before := cache.Tally()
	var requests sync.WaitGroup
	for i := range uint64(stores) {
		requests.Go(func() { _, _ = cache.Serve(t.Context(), []uint64{before.Requests + i}) })
		time.Sleep(10 * time.Millisecond)
	}
	requests.Wait()
	return int(cache.Tally().DroppedStores - before.DroppedStores)
}

func TestEachFaultIsShedAndRecoveredFrom(t *testing.T) {
	// A slow disk's backlog first passes for a burst, and then has to drain.
	for fault, stores := range map[kvcache.Fault]struct{ offered, dropped int }{kvcache.Slow: {2500, 1600}, kvcache.Hung: {500, 350}, kvcache.Full: {500, 400}} {
		t.Run(string(fault), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cache := open(t, 1000, 1000)
				assert.Zero(t, offer(t, cache, 50))
				cache.SetFault(fault)
				assert.GreaterOrEqual(t, offer(t, cache, stores.offered), stores.dropped)
				assert.Less(t, diskStats(cache).Cascades.PrimaryUsage, 0.2)
				cache.SetFault(kvcache.Healthy)
				offer(t, cache, 1000)
				assert.Zero(t, offer(t, cache, 50))
			})
		})
	}
}

func TestAHangUnderAFlatOutLoadIsShedBeforeRAMIsPinnedFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := open(t, 2500, 10_000)
		cache.SetFault(kvcache.Hung)
		var users sync.WaitGroup
		for user := range uint64(8) {
			users.Go(func() {
				for i := range uint64(40) {
					_, _ = cache.Serve(t.Context(), span(user<<32+i*20, 20))
				}
			})
		}
		users.Wait()
		assert.Less(t, diskStats(cache).Cascades.PrimaryUsage, 0.7)
		assert.Positive(t, cache.Tally().DroppedStores)
		assert.Zero(t, cache.Tally().UncachedChunks)
	})
}

func TestARequestLargerThanRAMReachesASlowDiskWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := open(t, 100, 1000)
		cache.SetFault(kvcache.Slow)
		serve(t, cache, span(0, 1000)...)
		require.NoError(t, cache.Drain(t.Context()))
		assert.EqualValues(t, 1000*chunkBytes, cache.Tally().WrittenBytes)
	})
}

func TestAFullDiskIsShedFromTheThirdFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := open(t, 10, 10, synchronous)
		cache.SetFault(kvcache.Full)
		assert.Zero(t, offer(t, cache, 3))
		assert.Equal(t, 1, offer(t, cache, 1))
		assert.EqualValues(t, 3, diskStats(cache).Cascades.Failures)
	})
}

func configFromFlags(t *testing.T, args string) kvcache.Config {
	config, flags := kvcache.DefaultConfig(), flag.NewFlagSet("", flag.ContinueOnError)
	config.RegisterFlags(flags)
	require.NoError(t, flags.Parse(strings.Fields(args)))
	return config
}

func TestFaultsFollowTheirFlags(t *testing.T) {
	for args, want := range map[string]string{
		"":                            "",
		"-fault hung":                 "0s hung, ",
		"-fault Slow -fault-for 3s":   "0s slow, 3s none, ",
		"-fault full -fault-after 1s": "1s full, ",
		"-fault hung,full -fault-after 1s -fault-for 2s -fault-every 10s": "1s hung, 3s none, 11s full, 13s none, 21s hung, ",
	} {
		synctest.Test(t, func(t *testing.T) {
			start, steps := time.Now(), ""
			cache := open(t, 1, 1, func(c *kvcache.Config) {
				c.Faults = configFromFlags(t, args).Faults
				c.Faults.Notify = func(fault kvcache.Fault) { steps += fmt.Sprintf("%v %s, ", time.Since(start), fault) }
			})
			time.Sleep(22 * time.Second)
			require.NoError(t, cache.Close())
			assert.Equal(t, want, steps, args)
		})
	}
}

func TestABadSettingIsRefusedByItsFlag(t *testing.T) {
	for args, want := range map[string]string{
		"-primary-chunks 0":                         "-primary-chunks must be at least 1",
		"-disk-chunks -1":                           "-disk-chunks must not be negative",
		"-chunk-bytes 0":                            "-chunk-bytes must be from 1",
		"-chunk-bytes 2000000000":                   "-chunk-bytes must be from 1",
		"-time-one-in -1":                           "-time-one-in",
		"-patience 0":                               "-patience",
		"-job-timeout 0":                            "-job-timeout",
		"-fault broken":                             `slow, hung, full or none, got "broken"`,
		"-fault hung -disk-chunks 0":                "needs a disk tier",
		"-fault hung -fault-after -1s":              "must not be negative",
		"-fault-for 1s":                             "need -fault",
		"-fault hung -fault-every 1s":               "needs a -fault-for",
		"-fault hung -fault-every 1s -fault-for 2s": "needs a -fault-for",
		"-fault hung,slow":                          "need -fault-every",
		"-dir no-such-folder":                       "no-such-folder",
	} {
		_, err := kvcache.Open(configFromFlags(t, args))
		assert.ErrorContains(t, err, want, args)
	}
}
