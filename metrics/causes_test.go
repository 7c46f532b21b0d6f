package metrics_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/tiering"
)

// computeText serves a request for 200 chunks that all miss.
func computeText(tracker *tiering.MetricsTracker, text int, class string) []lookup.Key {
	keys := make([]lookup.Key, 200)
	for i := range keys {
		keys[i] = lookup.Key(text*len(keys) + i)
	}
	request := tracker.NewRequest(context.Background())
	request.Touch(keys)
	request.Served(tiering.Reuse{Tokens: 200, Computed: keys, Class: class})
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
		require.Equal(t, `tier                    0:primary
served                  0.0%
holds                   150 MiB, 75.0% full
chunks stored           1,600
chunks evicted          1,600
eviction age p50, p99   2 h, 2 h
hit rate                0.0% of 1,600 prompt tokens
  chat                  0.0% of 800 prompt tokens
  default               0.0% of 800 prompt tokens
chunks computed         1,600: about 75.0% evicted, 25.0% new

             today
LRU chunks   200       400       800
size         200 MiB   400 MiB   800 MiB
would hit    0.0%      75.0%     ≥75.0%

1. space, +75.0 points: About 75% of the computed chunks had been evicted for lack of space, so growing the cache to 400 chunks (400 MiB) would add about 75.0 points to the hit rate.
`, tracker.Stats().String())
	})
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
