package tiering_test

import (
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/backpressure"
	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/metrics/prom"
	"github.com/tierstat/tierstat/tiering"
)

func TestWritersTakersAndScrapersLoseAndDoubleNothing(t *testing.T) {
	const writers, requests, keys = 8, 300, 30
	tracker := newTracker(t, withDetector(backpressure.Local()))
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(prom.NewCollector(tracker, prom.Options{}))

	// Every lookup below is a hit of 1 µs after a retry, so any half of one shows.
	checkWhole := func(s metrics.Snapshot) {
		assert.Equal(t, s.Reuse().PromptTokens, 2*s.Reuse().CachedTokens)
		for _, tier := range s.Tiers() {
			assert.Equal(t, slices.Repeat([]uint64{tier.Queries}, 3), []uint64{tier.Hits, tier.SyncDelay.Count(), tier.AsyncDelay.Count()})
			assert.InDelta(t, float64(tier.Queries)/1e6, tier.SyncDelay.Sum(), 1e-12)
			assert.Equal(t, 200*tier.PromotionLatency.Count(), tier.Promotions.Bytes)
		}
	}
	var takes metrics.Accumulator
	take := func() {
		s := tracker.TakeStats()
		checkWhole(s)
		takes.Add(s)
	}
	var done atomic.Bool
	var readers, writing sync.WaitGroup
	for _, read := range []func(){take, take, func() { checkWhole(tracker.Stats()) }, func() {
		_, err := registry.Gather()
		assert.NoError(t, err)
		_ = tracker.CheckIdle()
	}} {
		readers.Go(func() {
			for !done.Load() {
				read()
			}
		})
	}
	for range writers {
		writing.Go(func() {
			for i := range requests {
				request, tier := tracker.NewRequest(t.Context()), i%3
				job := request.StartPromotion(1, 2)
				var helper sync.WaitGroup // shares the request and the job
				work := func() {
					request.Touch(keyRange(0, keys))
					for _, key := range keyRange(0, keys) {
						request.Lookup(tier, key, lookup.Retry, 0)
						request.Lookup(tier, key, lookup.Hit, time.Microsecond)
					}
					request.Served(tiering.Reuse{Tokens: 2, Device: 1, Computed: keyRange(i, 2), Class: strconv.Itoa(i % 70)})
					request.Clone().Finish()
					job.Finish(jobs.Result{})
					request.Finish()
				}
				helper.Go(work)
				work()
				helper.Wait()
				tracker.ChunksStored(1, keyRange(i, 2))
				tracker.ChunksLost(1, keyRange(i, 1), tiering.Evicted)
				tracker.AdmitStore(1, 1)
				tracker.StartCascade(1, 1).Finish(jobs.Result{})
				tracker.ChunksPromoted(1, []lookup.Key{lookup.Key(i)})
				tracker.ChunksUsed([]lookup.Key{lookup.Key(i)})
			}
		})
	}
	writing.Wait()
	done.Store(true)
	readers.Wait()
	take()

	for _, total := range []metrics.Snapshot{takes.Stats(), tracker.Stats()} {
		require.EqualValues(t, writers*requests*keys, total.Hits())
		require.EqualValues(t, writers*requests*keys, total.Requested())
		require.EqualValues(t, writers*requests, total.Tier(1).PromotionLatency.Count())
		require.EqualValues(t, writers*requests*100, total.Tier(1).Cascades.Bytes)
		require.InDelta(t, writers*requests, total.Value(metrics.PromotedChunks), 0)
		require.InDelta(t, writers*requests, total.Value(metrics.Misuse, "double_finish"), 0)
		for _, m := range []metrics.Metric{metrics.PromptTokens, metrics.ComputedChunks, metrics.StoredChunks} {
			require.InDelta(t, 2*writers*requests, total.Value(m), 0, m.String())
		}
		require.Zero(t, total.Value(metrics.ActivePromotions))
	}
}

func TestAHungScrapeDelaysNoRecordingCallAndNoOtherReader(t *testing.T) {
	tracker := newTracker(t, withDetector(backpressure.Local()))
	// The scrape has read the tracker by the time that it sends a series, and nobody takes the second.
	series := make(chan prometheus.Metric)
	go func() {
		defer close(series)
		prom.NewCollector(tracker, prom.Options{}).Collect(series)
	}()
	<-series
	recordEverything(t, tracker)
	require.EqualValues(t, 1, tracker.TakeStats().Hits())
	rest := 0
	for range series {
		rest++
	}
	require.Positive(t, rest)
}

func TestAReaderThatHangsWithItsLockDelaysNoRecordingCall(t *testing.T) {
	tracker := newTracker(t, withDetector(backpressure.Local()))
	release := tracker.HoldReader()
	scraped := make(chan metrics.Snapshot)
	go func() { scraped <- tracker.Stats() }()
	recordEverything(t, tracker)
	release()
	require.EqualValues(t, 1, (<-scraped).Hits())
}

func recordEverything(t *testing.T, tracker *tiering.MetricsTracker) {
	request, keys := tracker.NewRequest(t.Context()), keyRange(0, 1)
	request.Touch(keys)
	request.Lookup(tiering.Primary, 1, lookup.Hit, 0)
	request.Served(tiering.Reuse{Tokens: 1, Computed: keys, Class: "new"})
	request.StartPromotion(1, 1).Finish(jobs.Result{})
	tracker.ChunksPromoted(1, keys)
	tracker.ChunksStored(tiering.Primary, keys)
	tracker.ChunksEvicted(keys)
	tracker.TierCleared(tiering.Primary)
	tracker.SetUsage(1, tiering.Usage{})
	tracker.DeviceLoaded(1, 1)
	tracker.AdmitStore(1, 1)
	request.StartCascade(1, 1).Finish(jobs.Result{})
	request.Finish()
}
