package capacity

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/sample"
)

// plainStack is every key so far, the most recent first.
type plainStack []uint64

// use returns the misses of a cache of each size.
func (s *plainStack) use(keys []uint64, sizes []int64) []uint64 {
	misses, deepest := make([]uint64, len(sizes)), 0
	for _, key := range keys {
		depth := slices.Index(*s, key)
		if depth < 0 {
			depth = math.MaxInt
		}
		deepest = max(deepest, depth)
		for i, size := range sizes {
			if int64(deepest) >= size {
				misses[i]++
			}
		}
	}
	*s = slices.Concat(keys, slices.DeleteFunc(*s, func(key uint64) bool { return slices.Contains(keys, key) }))
	return misses
}

func text(number, length int) []uint64 {
	keys := make([]uint64, length)
	for i := range keys {
		keys[i] = uint64(number)<<20 + uint64(i)
	}
	return keys
}

// feed returns the keys that the curve was not given.
func feed(c *Curve, keys []uint64, call func(*sample.Picks)) (skipped uint64) {
	picks := sample.Pick(keys, c.Shift(), nil, sample.Room(len(keys)))
	if !picks.Any() {
		return uint64(len(keys))
	}
	call(&picks)
	return 0
}

func TestAnUnsampledCurveAgreesWithAPlainStackAtEveryDepth(t *testing.T) {
	const today = 150
	for seed := range uint64(8) {
		random, c := rand.New(rand.NewPCG(seed, 1)), NewCurve([]int64{20, today, 5000})
		var plain, neverCleared plainStack
		var cost float64
		want, points := make([]uint64, len(c.Depths())), make([]Point, len(c.Depths()))
		for range 600 {
			keys := text(random.IntN(40), 1+random.IntN(20))
			switch luck := random.IntN(100); {
			case luck == 0:
				c.Clear(today)
				plain = nil
			case luck < 10:
				keys = text(100+random.IntN(1<<30), len(keys))
				feed(c, keys, c.Add)
				plain, neverCleared = slices.Concat(keys, plain), slices.Concat(keys, neverCleared)
			default:
				feed(c, keys, c.Use)
				misses := plain.use(keys, c.Depths())
				for i := range want {
					want[i] += misses[i]
				}
				cost += float64(misses[slices.Index(c.Depths(), today)] - neverCleared.use(keys, []int64{today})[0])
			}
			if random.IntN(30) == 0 {
				_, cleared := c.Read(0, points)
				require.InDelta(t, cost, cleared, 0)
				for i, point := range points {
					require.Equal(t, Point{Misses: want[i], Filled: int64(len(plain)) >= c.Depths()[i], Keys: int64(len(plain))}, point)
				}
			}
		}
	}
}

func TestASampledWindowIsWithinItsNoise(t *testing.T) {
	const texts, length = 20_000, 25
	random, c := rand.New(rand.NewPCG(1, 2)), NewCurve([]int64{20_000, 400_000})
	points := make([]Point, len(c.Depths()))
	var skipped, before uint64
	for window := range 40 {
		earlier := slices.Clone(points)
		requests := 100 << (window % 6)
		if window == 0 {
			requests = 5 * texts
		}
		for range requests {
			skipped += feed(c, text(random.IntN(texts), length), c.Use)
		}
		requested, _ := c.Read(skipped, points)
		var noise Noise
		for i, depth := range c.Depths() {
			// With texts chosen evenly, a full cache hits by the share of them that it holds.
			chunks, misses := float64(requested-before), float64(points[i].Misses-earlier[i].Misses)
			chance := 2 / math.Sqrt(float64(requests))
			if bound := noise.Next(chunks, misses, points[i].Gap); window > 0 {
				require.InDelta(t, float64(depth)/texts/length, 1-misses/chunks, math.Hypot(bound, chance), "window %d, depth %d", window, depth)
			}
		}
		before = requested
	}
	require.NotZero(t, c.Shift())
}

func TestWeightsAddUpAnyRange(t *testing.T) {
	const rows = 5000
	random, plain := rand.New(rand.NewPCG(1, 3)), make([]int64, rows)
	var w weights
	w.rebuild(0, rows)
	for i := range 3000 {
		row, weight := random.IntN(rows), random.Uint32()
		require.Equal(t, plain[row], w.take(row))
		w.put(row, weight)
		if plain[row] = int64(weight); i%1000 == 999 {
			w.rebuild(row, rows)
			clear(plain[row:])
		}
		from := random.IntN(rows)
		to := min(rows, from+random.IntN(1<<random.IntN(14)))
		require.Equal(t, total(plain[from:to]), w.between(from, to))
	}
}
