package reuse_test

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/reuse"
)

// simulate runs one cache of one size, as the manual describes it.
func simulate(requests [][]uint64, size int) (hits int64) {
	var cache []uint64 // from most to least recent
	for _, keys := range requests {
		for _, key := range keys {
			if !slices.Contains(cache, key) {
				break
			}
			hits++
		}
		cache = slices.DeleteFunc(cache, func(key uint64) bool { return slices.Contains(keys, key) })
		cache = slices.Insert(cache, 0, keys...)
		cache = cache[:min(len(cache), size)]
	}
	return hits
}

// conversations returns requests that each continue some part of a recent one.
func conversations(random *rand.Rand, count int) (requests [][]uint64, distinct int) {
	reach, growth := 1+random.IntN(60), 2+random.IntN(5)
	for range count {
		var keys []uint64
		if len(requests) > 0 {
			earlier := requests[max(len(requests)-1-random.IntN(reach), 0)]
			keys = slices.Clone(earlier[:min(random.IntN(2*len(earlier)+1), len(earlier))])
		}
		for range random.IntN(growth) {
			distinct++
			keys = append(keys, uint64(distinct))
		}
		requests = append(requests, keys)
	}
	return requests, distinct
}

func TestEverySizeHitsAsASimulatedCacheOfThatSizeDoes(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		count := random.IntN(100)
		if seed%10 == 0 {
			count = 9000 // enough for several compactions
		}
		requests, distinct := conversations(random, count)
		var stack reuse.Stack
		var tally reuse.Tally
		lastUse := map[uint64]uint32{}
		for n, keys := range requests {
			held, matched := stack.Holds(keys), 0
			for _, m := range stack.Add(keys, uint32(n)) {
				tally.Add(m.Depth, m.Blocks, 1)
				matched += m.Blocks
				require.Equal(t, lastUse[keys[matched-1]], m.Tag, "seed %d", seed)
			}
			require.Equal(t, matched, held, "seed %d", seed)
			for _, key := range keys {
				lastUse[key] = uint32(n)
			}
		}
		require.Equal(t, distinct, stack.Blocks(), "seed %d", seed)
		curve := tally.Curve()
		for _, size := range []int{0, 1, 2, 3 + random.IntN(10), 13 + random.IntN(50), 63 + random.IntN(100)} {
			hits := simulate(requests, size)
			require.Equal(t, hits, curve.Hits(int64(size)), "seed %d, size %d", seed, size)
			if smallest := int(curve.Smallest(hits)); smallest > 0 {
				require.Equal(t, hits, simulate(requests, smallest))
				require.Less(t, simulate(requests, smallest-1), hits)
			}
		}
		require.EqualValues(t, len(slices.Concat(requests...))-distinct, curve.Hits(math.MaxInt64), "seed %d", seed)
	}
}

func liveHeap() int {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return int(memory.HeapAlloc)
}

func TestMemoryStaysUnder64BytesForEachDistinctBlock(t *testing.T) {
	for _, length := range []int{1, 20, 5000} {
		for _, distinct := range []int{100_000, 135_000, 180_000} {
			keys, before := make([]uint64, length), liveHeap()
			var stack reuse.Stack
			var tally reuse.Tally
			for first := 0; first < 4*distinct; first += length {
				for i := range keys {
					keys[i] = uint64(first%distinct + i)
				}
				for _, m := range stack.Add(keys, 0) {
					tally.Add(m.Depth, m.Blocks, 1)
				}
			}
			assert.Less(t, (liveHeap()-before)/distinct, 64, "%d blocks in requests of %d", distinct, length)
			assert.Equal(t, distinct, stack.Blocks())
			assert.EqualValues(t, 3*distinct, tally.Curve().Hits(math.MaxInt64))
		}
	}
}
