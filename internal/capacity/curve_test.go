package capacity

import (
	"encoding/json"
	"math"
	"math/bits"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/cespare/xxhash/v2"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/testenv"
)

// reuseDistances returns, in ascending order, how many distinct keys were used
// between each use of a key and its use before. A cache hits where that is
// below its size, so one pass gives the exact LRU for every size.
func reuseDistances(keys []uint64) (distances []int64) {
	latest, marks := map[uint64]int{}, make([]int32, len(keys)+1) // a Fenwick tree of latest uses
	mark := func(at int, delta int32) {
		for ; at < len(marks); at += at & -at {
			marks[at] += delta
		}
	}
	for i, key := range keys {
		if before, seen := latest[key]; seen {
			distance := int64(len(latest))
			for at := before; at > 0; at -= at & -at {
				distance -= int64(marks[at])
			}
			distances = append(distances, distance)
			mark(before, -1)
		}
		latest[key] = i + 1
		mark(i+1, 1)
	}
	slices.Sort(distances)
	return distances
}

func exactHits(distances []int64, size int64) int {
	hits, _ := slices.BinarySearch(distances, size)
	return hits
}

// errorsInPoints feeds keys to a curve in requests of 24, and returns each size's error.
func errorsInPoints(primaryChunks int, keys []uint64, distances []int64) (points []float64) {
	sizes := Sizes(primaryChunks)
	curve := NewCurve(sizes)
	for request := range slices.Chunk(keys, 24) {
		curve.Use(request)
	}
	totals := curve.Totals()
	for i, size := range sizes {
		points = append(points, 100*math.Abs(float64(totals.Requested-totals.Misses[i])-float64(exactHits(distances, size)))/float64(len(keys)))
	}
	return points
}

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

func TestReuseDistancesAgreeWithARealLRU(t *testing.T) {
	random, keys := rand.New(rand.NewPCG(1, 1)), make([]uint64, 5000)
	for i := range keys {
		keys[i] = random.Uint64N(300)
	}
	for _, size := range []int64{1, 50, 299, 300} {
		require.EqualValues(t, exactMisses(size, keys), len(keys)-exactHits(reuseDistances(keys), size))
	}
}

func TestTheCurveIsCloseToAnExactLRUOnThePublicTraces(t *testing.T) {
	hashings := []func(uint64) uint64{
		func(id uint64) uint64 { return id },
		func(id uint64) uint64 { return id << 44 },
		bits.Reverse64,
		func(id uint64) uint64 { return id*0x9e3779b97f4a7c15 + 1 },
		func(id uint64) uint64 { return xxhash.Sum64([]byte{byte(id), byte(id >> 8), byte(id >> 16)}) },
	}
	for name, hitsAt10000 := range map[string]int{"conversation": 60_921, "synthetic": 51_614} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file, err := os.Open(testenv.Trace(t, name))
			require.NoError(t, err)
			defer file.Close()
			ids := keysOf(t, json.NewDecoder(file))
			distances := reuseDistances(ids)
			require.Equal(t, hitsAt10000, exactHits(distances, 10_000))
			var points []float64
			for _, hashing := range hashings {
				keys := make([]uint64, len(ids))
				for i, id := range ids {
					keys[i] = hashing(id)
				}
				for _, primaryChunks := range []int{100, 700, 2500, 6000, 17_000, 33_000, 50_000} {
					points = append(points, errorsInPoints(primaryChunks, keys, distances)...)
				}
			}
			t.Logf("%d estimates: worst %.2f points, mean %.3f", len(points), slices.Max(points), mean(points))
			require.Less(t, slices.Max(points), 1.5)
			require.Less(t, mean(points), 0.3)
		})
	}
}

func keysOf(t *testing.T, lines *json.Decoder) (keys []uint64) {
	for lines.More() {
		var request struct {
			Keys []uint64 `json:"hash_ids"`
		}
		require.NoError(t, lines.Decode(&request))
		keys = append(keys, request.Keys...)
	}
	return keys
}

func TestTheCurveIsCloseToAnExactLRUOnGeneratedWorkloads(t *testing.T) {
	const primaryChunks, uses = 20_000, 400_000
	generate := func(key func(i uint64, random *rand.Rand) uint64) func(*testing.T) []uint64 {
		return func(*testing.T) []uint64 {
			keys, random := make([]uint64, uses), rand.New(rand.NewPCG(7, 7))
			for i := range keys {
				keys[i] = key(uint64(i), random)
			}
			return keys
		}
	}
	for name, keys := range map[string]func(*testing.T) []uint64{
		"a few very hot prefixes": generate(func(i uint64, random *rand.Rand) uint64 {
			if i%24 < 16 {
				return i/24%3*16 + i%24
			}
			return 100 + random.Uint64N(200_000)
		}),
		"a loop just larger than the cache":     generate(func(i uint64, _ *rand.Rand) uint64 { return i % (primaryChunks + 1) }),
		"a loop 5% larger than a sampled cache": generate(func(i uint64, _ *rand.Rand) uint64 { return i % 42_000 }),
		"a working set that shifts":             generate(func(i uint64, random *rand.Rand) uint64 { return i/100_000*25_000 + random.Uint64N(50_000) }),
		"sequential ids":                        generate(func(i uint64, _ *rand.Rand) uint64 { return i }),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			keys := keys(t)
			points := errorsInPoints(primaryChunks, keys, reuseDistances(keys))
			t.Logf("worst %.2f points, mean %.3f", slices.Max(points), mean(points))
			require.Less(t, slices.Max(points), 1.5)
			require.Less(t, mean(points), 0.3)
		})
	}
}

func TestNoWindowHasMoreMissesThanKeys(t *testing.T) {
	curve, before := NewCurve(Sizes(1_000_000)), Totals{}
	for key := range uint64(50_000) {
		curve.Use([]uint64{key})
		after := curve.Totals()
		for i := range after.Misses {
			if after.Misses[i]-before.Misses[i] > 1 {
				t.Fatalf("key %d: misses went from %v to %v", key, before.Misses, after.Misses)
			}
		}
		before = after
	}
	require.InEpsilon(t, 50_000, before.Misses[8], 0.1)
}

func TestALongSpellOfMissesLeavesLaterWindowsAlone(t *testing.T) {
	for first := range uint64(4) { // the sample is too large for some sets of keys, and too small for others
		curve, keys := NewCurve(Sizes(50_000)), make([]uint64, 20_000)
		for i := range keys {
			keys[i] = first<<32 + uint64(i)
		}
		for range 25 {
			curve.Use(keys)
		}
		before := curve.Totals()
		for range 50 {
			curve.Use(keys[19_000:])
		}
		require.Less(t, curve.Totals().Misses[0]-before.Misses[0], uint64(500), "of 50,000 hits")
	}
}

func TestACurveAllocatesAtMost4MiBEver(t *testing.T) {
	keys := make([]uint64, 1000)
	for _, primaryChunks := range []int{1, 3, 513, 4096, 32_771, 100_001, math.MaxInt32, math.MaxInt} {
		curve := NewCurve(Sizes(primaryChunks))
		curve.Use(nil)
		require.Nil(t, curve.simulations, "nothing until the first key")
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for request := range 100 {
			for i := range keys {
				keys[i] = uint64(request*700 + i)
			}
			curve.Use(keys)
		}
		runtime.ReadMemStats(&after)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4<<20), "%d chunks", primaryChunks)
	}
}

func TestSizesLeaveOutWhatIsZero(t *testing.T) {
	require.Empty(t, Sizes(0))
	require.Equal(t, []int64{1, 2, 4, 8, 16, 32, 64, 128}, Sizes(2))
	require.Equal(t, []int64{25, 50, 100, 200, 400, 800, 1600, 3200, 6400}, Sizes(100))
}
