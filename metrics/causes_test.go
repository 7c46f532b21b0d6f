package metrics_test

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/tiering"
)

// computeText serves a request for 200 chunks of which the device had the first 50.
func computeText(tracker *tiering.MetricsTracker, text int, class string) []lookup.Key {
	keys := make([]lookup.Key, 200)
	for i := range keys {
		keys[i] = lookup.Key(text*len(keys) + i)
	}
	request := tracker.NewRequest(context.Background())
	request.Touch(keys)
	request.Served(tiering.Reuse{Tokens: 200, Device: 50, Computed: keys[50:], Class: class})
	request.Finish()
	tracker.ChunksStored(tiering.Primary, keys)
	return keys
}

func TestTheTableShowsContentsCausesAndWhatSpaceWouldBuy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker, err := tiering.NewMetricsTracker(tiering.Config{PrimaryChunks: 200, ChunkBytes: 1 << 20, CurveChunks: []int{200, 400, 800}})
		require.NoError(t, err)
		for turn := range 8 {
			keys := computeText(tracker, turn%2, []string{"chat", ""}[turn%2])
			time.Sleep(2 * time.Hour)
			tracker.ChunksEvicted(keys)
		}
		tracker.SetUsage(tiering.Primary, tiering.Usage{Chunks: 150})
		require.Equal(t, `tier                    device   0:primary
served                  25.0%    0.0%
holds                   -        150 MiB, 75.0% full
chunks stored           -        1,600
chunks evicted          -        1,600
eviction age p50, p99   -        2 h, 2 h
hit rate                25.0% of 1,600 prompt tokens
  chat                  25.0% of 800 prompt tokens
  default               25.0% of 800 prompt tokens
chunks computed         1,200: about 75.0% evicted, 25.0% new

LRU chunks   200       400       800
size         200 MiB   400 MiB   800 MiB
would hit    0.0%      75.0%     ≥75.0%

About 75% of the computed chunks had been evicted, so more space would help: a cache of 400 chunks (400 MiB) would hit about 75.0% of the requested chunks.
`, tracker.Stats().String())
	})
}

func TestTheAdviceNamesTheLargestAvoidableCause(t *testing.T) {
	type tracker = *tiering.MetricsTracker
	lose := func(why tiering.Loss) func(tracker, []lookup.Key) {
		return func(t tracker, keys []lookup.Key) { t.ChunksLost(tiering.Primary, keys, why) }
	}
	for want, fault := range map[string]func(tracker, []lookup.Key){
		"more space":           lose(tiering.Evicted),
		"longer time to live":  lose(tiering.Expired),
		"more write bandwidth": lose(tiering.Refused),
		"mending that tier":    lose(tiering.Failed),
		"fewer resets":         func(t tracker, _ []lookup.Key) { t.TierCleared(tiering.Primary) },
		"larger primary tier":  func(t tracker, _ []lookup.Key) { t.PromotionAllocationFailed() },
		"while loads failed":   func(t tracker, _ []lookup.Key) { t.StartPromotion(1, 1).Finish(jobs.Result{Err: io.ErrUnexpectedEOF}) },
		"failed or slow loads": func(tracker, []lookup.Key) {},
	} {
		tracker := trackerWith(t, "fs")
		require.Empty(t, tracker.Stats().Advice())
		computeText(tracker, 1, "")
		keys := computeText(tracker, 2, "")
		require.Contains(t, tracker.Stats().Advice(), "Nothing would help")
		fault(tracker, keys)
		computeText(tracker, 2, "")
		require.Regexp(t, "^About 33% .*"+want, tracker.TakeStats().Advice())
		require.Contains(t, tracker.TakeStats().Advice(), "too early")
	}
}

func TestTheAdviceSaysWhatItCannotKnow(t *testing.T) {
	for want, reuse := range map[string]tiering.Reuse{
		"every token came from cache": {Tokens: 5, Device: 5},
		"needs the keys":              {Tokens: 5},
		"too early":                   {Tokens: 5, Computed: make([]lookup.Key, 5)},
		"no tier has reported":        {Tokens: 500, Computed: make([]lookup.Key, 500)},
	} {
		tracker := trackerWith(t)
		tracker.NewRequest(t.Context()).Served(reuse)
		require.Contains(t, tracker.Stats().Advice(), want)
	}
}

func TestTheAdviceNeverNamesASizeThatWouldDoWorse(t *testing.T) {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{CurveChunks: []int{200, 400}})
	require.NoError(t, err)
	keys := computeText(tracker, 0, "")
	for range 100 {
		tracker.NewRequest(t.Context()).Touch(keys)
	}
	tracker.ChunksEvicted(keys)
	computeText(tracker, 1, "")
	computeText(tracker, 0, "")
	require.Contains(t, tracker.Stats().Advice(), "a cache of 400 chunks")
}
