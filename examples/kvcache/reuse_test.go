package kvcache_test

import (
	"context"
	"math"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/examples/kvcache"
	"github.com/tierstat/tierstat/metrics"
)

// during returns what the tracker records while do runs.
func during(cache *kvcache.Cache, do func()) metrics.Snapshot {
	cache.Tracker().TakeStats()
	do()
	return cache.Tracker().TakeStats()
}

func assertHitRate(t *testing.T, want float64, of interface{ HitRate() (float64, bool) }) {
	t.Helper()
	rate, known := of.HitRate()
	assert.True(t, known)
	assert.InDelta(t, want, rate, 0.0005)
}

func causes(stats metrics.Snapshot) map[string]int {
	chunks := map[string]int{}
	for _, cause := range stats.Causes() {
		chunks[cause.Cause] = int(cause.Chunks)
	}
	return chunks
}

// tenOnDisk returns a cache that has the keys 0 to 9 on disk alone, and the file
// that starts with them.
func tenOnDisk(t *testing.T) (cache *kvcache.Cache, file string) {
	dir := t.TempDir()
	cache = open(t, 10, 100, admitAll, func(c *kvcache.Config) { c.Dir = dir })
	for _, first := range []uint64{0, 100} {
		serve(t, cache, span(first, 10)...)
		require.NoError(t, cache.Drain(t.Context()))
	}
	return cache, chunkFiles(t, dir)[0]
}

func TestChunksThatAreFoundOnDiskCountOnlyIfTheyArrive(t *testing.T) {
	for name, c := range map[string]struct {
		fault     kvcache.Fault
		keepBytes int64
		hitRate   float64
		causes    map[string]int
	}{
		"healthy":            {kvcache.Healthy, 10 * chunkBytes, 1, map[string]int{}},
		"hung":               {kvcache.Hung, 10 * chunkBytes, 0, map[string]int{"unused": 10}},
		"wiped":              {kvcache.Healthy, 0, 0, map[string]int{"failed": 1, "unused": 9}},
		"cut after 4 chunks": {kvcache.Healthy, 4 * chunkBytes, 0.4, map[string]int{"failed": 1, "unused": 5}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cache, file := tenOnDisk(t)
				cache.SetFault(c.fault)
				require.NoError(t, os.Truncate(file, c.keepBytes))
				stats := during(cache, func() { assert.Equal(t, 10, serve(t, cache, span(0, 10)...).DiskHits) })
				assertHitRate(t, c.hitRate, stats)
				assert.Equal(t, c.causes, causes(stats))
			})
		})
	}
}

func TestChunksBehindAFailedLoadAreNotDelivered(t *testing.T) {
	cache, file := tenOnDisk(t)
	serve(t, cache, span(1, 9)...) // all but the first are in RAM now
	require.NoError(t, os.Truncate(file, 0))
	assertHitRate(t, 0, during(cache, func() {
		assert.Equal(t, kvcache.Outcome{Chunks: 10, PrimaryHits: 9, DiskHits: 1, Computed: 10}, serve(t, cache, span(0, 10)...))
	}))
}

func TestRequestsThatShareAHungPromotionGetNothing(t *testing.T) {
	for range 50 { // the requests race to be the one that promotes
		synctest.Test(t, func(t *testing.T) {
			cache, _ := tenOnDisk(t)
			cache.SetFault(kvcache.Hung)
			assertHitRate(t, 0, during(cache, func() {
				var users sync.WaitGroup
				for range 8 {
					users.Go(func() { _, _ = cache.Serve(t.Context(), span(0, 10)) })
				}
				users.Wait()
			}))
		})
	}
}

func TestAbortedRequestsStayOutOfTheHitRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, _ := tenOnDisk(t)
		cache.SetFault(kvcache.Hung)
		assertHitRate(t, 1, during(cache, func() {
			serve(t, cache, span(100, 10)...)
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			_, err := cache.Serve(ctx, span(0, 10))
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		}))
	})
}

func TestTokensFollowThePromptsOwnLength(t *testing.T) {
	for name, c := range map[string]struct {
		prompt         kvcache.Prompt
		tokens, cached int
	}{
		"whole chunks by default":      {kvcache.Prompt{Keys: []uint64{1, 2}}, 1024, 512},
		"a partial chunk that misses":  {kvcache.Prompt{Keys: []uint64{1, 2}, Tokens: 300, ChunkTokens: 256}, 300, 256},
		"a partial chunk that hits":    {kvcache.Prompt{Keys: []uint64{1}, Tokens: 300}, 300, 300},
		"tokens beyond the last chunk": {kvcache.Prompt{Keys: []uint64{1}, Tokens: 300, ChunkTokens: 256}, 300, 256},
		"no chunks":                    {kvcache.Prompt{Tokens: 7}, 7, 0},
		"negative counts":              {kvcache.Prompt{Keys: []uint64{1}, Tokens: -1, ChunkTokens: -1}, 512, 512},
		"a huge chunk":                 {kvcache.Prompt{Keys: []uint64{1, 2, 3}, Tokens: 9, ChunkTokens: math.MaxInt}, 9, 9},
	} {
		t.Run(name, func(t *testing.T) {
			cache := open(t, 10, 0)
			serve(t, cache, 1)
			reuse := during(cache, func() {
				outcome, err := cache.ServePrompt(t.Context(), c.prompt)
				require.NoError(t, err)
				assert.Equal(t, [2]int{c.tokens, c.cached}, [2]int{outcome.Tokens, outcome.PrimaryTokens})
			}).Reuse()
			assert.Equal(t, [2]int{c.tokens, c.cached}, [2]int{int(reuse.PromptTokens), int(reuse.CachedTokens)})
		})
	}
}

func TestEachClassHasItsOwnHitRate(t *testing.T) {
	cache := open(t, 100, 0)
	serve(t, cache, 0)
	stats := during(cache, func() {
		for key := range uint64(10) {
			for class, keys := range map[string][]uint64{"always": {0}, "never": {key + 1}} {
				_, err := cache.ServePrompt(t.Context(), kvcache.Prompt{Keys: keys, Class: class})
				require.NoError(t, err)
			}
		}
	})
	rates := map[string]float64{}
	for _, class := range stats.Classes() {
		if rate, known := class.HitRate(); known {
			rates[class.Class] = rate
		}
	}
	assert.Equal(t, map[string]float64{"always": 1, "never": 0}, rates)
}

func TestAStoreCountsOnlyTheBytesThatItWrites(t *testing.T) {
	cache := open(t, 10, 100, synchronous)
	serve(t, cache, span(4, 6)...)
	serve(t, cache, span(100, 10)...)
	stats := during(cache, func() { assert.Equal(t, 10, serve(t, cache, span(0, 10)...).Computed) })
	assert.EqualValues(t, 4*chunkBytes, stats.Tier(kvcache.DiskTier).Cascades.Bytes)
}
