package capacity

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/stretchr/testify/require"
)

// exactMisses is the reference: a real LRU cache.
func exactMisses(size int64, keys []uint64) (misses uint64) {
	cache, err := simplelru.NewLRU[uint64, struct{}](int(size), nil)
	if err != nil {
		panic(err)
	}
	for _, key := range keys {
		if !cache.Contains(key) {
			misses++
		}
		cache.Add(key, struct{}{})
	}
	return misses
}

func TestNestedCachesMissExactlyAsRealOnes(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		sizes := []uint32{1 + random.Uint32N(3), 4 + random.Uint32N(60), 64 + random.Uint32N(200)}
		nested, keys, got := newNestedLRU(sizes), []uint64(nil), make([]uint64, len(sizes))
		for len(keys) < 50_000 { // enough to renumber three times
			batch, spread := make([]uint64, 1+random.IntN(batchSize)), uint64(1)<<random.IntN(11)
			for i := range batch {
				batch[i] = mix(random.Uint64N(spread))
			}
			misses := make([]uint64, len(sizes))
			nested.use(batch, misses, 0)
			for i := range got {
				got[i] += misses[i]
			}
			keys = append(keys, batch...)
		}
		for i, size := range sizes {
			require.Equal(t, exactMisses(int64(size), keys), got[i], "seed %d, size %d", seed, size)
		}
	}
}

func TestAColdKeyOutlivesAnyNumberOfHotUses(t *testing.T) {
	nested, misses := newNestedLRU([]uint32{1, 2}), make([]uint64, 2)
	nested.use([]uint64{mix(1)}, misses, 0)
	for range 1000 {
		nested.use(slices.Repeat([]uint64{mix(2)}, batchSize), misses, 0)
	}
	nested.use([]uint64{mix(1)}, misses, 0)
	require.Equal(t, []uint64{1, 0}, misses)
}
