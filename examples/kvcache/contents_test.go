package kvcache_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/examples/kvcache"
	"github.com/tierstat/tierstat/tiering"
)

func fullness(t *testing.T, cache *kvcache.Cache) (shares []float64) {
	for _, tier := range []int{tiering.Primary, kvcache.DiskTier} {
		share, known := cache.Tracker().Stats().Tier(tier).Fullness()
		require.True(t, known)
		shares = append(shares, share)
	}
	return shares
}

func TestAFullRAMReadsFullWithNoJobInFlight(t *testing.T) {
	cache := open(t, 4, 100, synchronous)
	assert.Equal(t, []float64{0, 0}, fullness(t, cache))
	serve(t, cache, span(0, 25)...)
	require.NoError(t, cache.Tracker().CheckIdle())
	assert.Equal(t, []float64{1, 0.25}, fullness(t, cache))
}

func TestEvictedChunksAndThoseThatFindNoRoomAreCountedApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := open(t, 3, 100, admitAll)
		serve(t, cache, 1, 2, 3)
		require.NoError(t, cache.Drain(t.Context()))
		cache.SetFault(kvcache.Hung)
		serve(t, cache, span(100, 8)...) // the first three pin all of RAM
		ram := cache.Tracker().Stats().Tier(tiering.Primary)
		assert.Equal(t, [3]uint64{6, 3, 5}, [3]uint64{ram.Stored, ram.Evicted, ram.Refused})
	})
}

func TestAChunkThatIsComputedAgainHasTheCauseOfItsLoss(t *testing.T) {
	for cause, lose := range map[string]func(*testing.T, *kvcache.Cache){
		"new": func(*testing.T, *kvcache.Cache) {},
		"evicted": func(t *testing.T, cache *kvcache.Cache) {
			serve(t, cache, 1, 2)
			serve(t, cache, span(100, 10)...)
		},
		"failed": func(t *testing.T, cache *kvcache.Cache) {
			cache.SetFault(kvcache.Full)
			serve(t, cache, 1, 2)
			serve(t, cache, 3, 4)
		},
		"refused": func(t *testing.T, cache *kvcache.Cache) {
			cache.SetFault(kvcache.Full)
			for key := uint64(100); cache.Tally().DroppedStores == 0; key++ {
				serve(t, cache, key)
			}
			serve(t, cache, 1, 2)
			serve(t, cache, 3, 4)
		},
		"cleared": func(t *testing.T, cache *kvcache.Cache) {
			serve(t, cache, 1, 2)
			cache.Clear()
			assert.Equal(t, []float64{0, 0}, fullness(t, cache))
		},
	} {
		t.Run(cause, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cache := open(t, 2, 10, synchronous)
				lose(t, cache)
				assert.Equal(t, map[string]int{cause: 2}, causes(during(cache, func() { serve(t, cache, 1, 2) })))
			})
		})
	}
}

func TestAPromptIsEvictedFromItsEndEvenIfItsCascadeEndsLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := open(t, 6, 100, admitAll)
		cache.SetFault(kvcache.Slow)
		serve(t, cache, 1, 2)
		serve(t, cache, 1, 2, 3, 4)
		require.NoError(t, cache.Drain(t.Context()))
		serve(t, cache, span(100, 5)...)
		assert.Equal(t, 1, serve(t, cache, 1).PrimaryHits)
	})
}
