package tiering_test

import (
	"context"
	"errors"
	"io"
	"math"
	"math/bits"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/testenv"
	"github.com/tierstat/tierstat/internal/trace"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

func touch(tracker *tiering.MetricsTracker, keys []lookup.Key) {
	request := tracker.NewRequest(context.Background())
	request.Touch(keys)
	request.Finish()
}

func withPrimary(chunks int) func(*tiering.Config) {
	return func(c *tiering.Config) { c.PrimaryChunks = chunks }
}

func withCurve(sizes ...int) func(*tiering.Config) {
	return func(c *tiering.Config) { c.CurveChunks = sizes }
}

// smallestCaches returns, for each key of the requests that any cache would hit,
// the smallest that would. It counts the distinct keys since each use in a Fenwick tree.
func smallestCaches(requests [][]lookup.Key) (sizes []int, keys int) {
	for _, request := range requests {
		keys += len(request)
	}
	tree, lastUse, now := make([]int32, keys+1), map[lookup.Key]int{}, 0
	mark := func(use int, change int32) {
		for ; use < len(tree); use += use & -use {
			tree[use] += change
		}
	}
	for _, request := range requests {
		size := 0
		for _, key := range request {
			use, known := lastUse[key]
			if !known {
				break
			}
			older := 0
			for use--; use > 0; use &= use - 1 {
				older += int(tree[use])
			}
			size = max(size, len(lastUse)-older)
			sizes = append(sizes, size)
		}
		for _, key := range slices.Backward(request) {
			if use, known := lastUse[key]; known {
				mark(use, -1)
			}
			now++
			lastUse[key] = now
			mark(now, 1)
		}
	}
	slices.Sort(sizes)
	return sizes, keys
}

// curveErrors returns each size's error in points, for each primary tier and each way of naming keys.
func curveErrors(t *testing.T, requests [][]lookup.Key, primaries ...int) (points []float64) {
	exact, keys := smallestCaches(requests)
	for i, primary := range primaries {
		for _, rename := range []func(uint64) uint64{
			func(key uint64) uint64 { return key + uint64(i)<<32 },
			func(key uint64) uint64 { return bits.Reverse64(key) + uint64(i) },
		} {
			tracker := newTracker(t, withPrimary(primary))
			var renamed []lookup.Key
			for _, request := range requests {
				renamed = renamed[:0]
				for _, key := range request {
					renamed = append(renamed, rename(key))
				}
				touch(tracker, renamed)
			}
			for _, point := range tracker.Stats().CapacityCurve() {
				hits, _ := slices.BinarySearch(exact, int(point.Chunks)+1)
				points = append(points, 100*math.Abs(point.HitRate-float64(hits)/float64(keys)))
				require.Less(t, points[len(points)-1], 1.5, "%d chunks, with a primary tier of %d", point.Chunks, primary)
			}
		}
	}
	sum := 0.0
	for _, p := range points {
		sum += p
	}
	t.Logf("%d estimates: worst %.2f points, mean %.3f", len(points), slices.Max(points), sum/float64(len(points)))
	return points
}

// generate calls next until the requests hold so many keys.
func generate(keys int, next func(i int, random *rand.Rand) []lookup.Key) (requests [][]lookup.Key) {
	random := rand.New(rand.NewPCG(7, 7))
	for i := 0; keys > 0; i++ {
		requests = append(requests, next(i, random))
		keys -= len(requests[i])
	}
	return requests
}

// prompt returns the first keys of a numbered text.
func prompt(text, length int) []lookup.Key {
	keys := make([]lookup.Key, length)
	for i := range keys {
		keys[i] = lookup.Key(text)<<24 + lookup.Key(i)
	}
	return keys
}

func TestTheCurveIsCloseToAnExactSimulation(t *testing.T) {
	testenv.WithoutRace(t)
	for name, next := range map[string]func(int, *rand.Rand) []lookup.Key{
		"a few hot prefixes": func(i int, r *rand.Rand) []lookup.Key {
			return append(prompt(i%3, 16), prompt(3+3*r.IntN(8000)+i%3, 8)...)
		},
		"agents that take turns":         func(i int, _ *rand.Rand) []lookup.Key { return prompt(i%8, 4500+i/8*90) },
		"agents that just overflow":      func(i int, _ *rand.Rand) []lookup.Key { return prompt(i%6, 7000) },
		"a loop as deep as a sample":     func(i int, _ *rand.Rand) []lookup.Key { return prompt(i%1024, 30) },
		"a loop as deep as the next one": func(i int, _ *rand.Rand) []lookup.Key { return prompt(i%2048, 60) },
		"a working set that shifts":      func(i int, r *rand.Rand) []lookup.Key { return prompt(i/8000*2000+r.IntN(4000), 1+r.IntN(30)) },
		"single keys":                    func(_ int, r *rand.Rand) []lookup.Key { return prompt(r.IntN(100_000), 1) },
		"no repeats":                     func(i int, _ *rand.Rand) []lookup.Key { return prompt(i, 25) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			curveErrors(t, generate(600_000, next), 1100, 20_000, 16_000_000)
		})
	}
}

func TestTheCurveIsCloseToAnExactSimulationOnPublicTraces(t *testing.T) {
	for _, name := range []string{"conversation_trace.jsonl", "synthetic_trace.jsonl", "sessions"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			reader, err := trace.Options{}.Open(filepath.Join(filepath.Dir(testenv.Trace(t, "conversation")), name))
			require.NoError(t, err)
			defer reader.Close()
			var requests [][]lookup.Key
			for request, err := reader.Next(); !errors.Is(err, io.EOF); request, err = reader.Next() {
				require.NoError(t, err)
				requests = append(requests, request.Keys)
			}
			curveErrors(t, requests, 100, 700, 2500, 6000, 9000, 17_000, 33_000, 50_000, 200_000, 1_000_000, 16_000_000)
		})
	}
}

func TestAShortRunIsExact(t *testing.T) {
	requests := generate(100_000, func(_ int, r *rand.Rand) []lookup.Key {
		// Keys that are not chained test the rule that only leading keys hit.
		keys := append(prompt(r.IntN(20), 1+r.IntN(9)), prompt(20+r.IntN(500), r.IntN(40))...)
		return keys[r.IntN(2):]
	})
	require.Less(t, slices.Max(curveErrors(t, requests, 7, 300, 16_000_000)), 1e-9)
}

func hitRates(s metrics.Snapshot) (rates []float64) {
	for _, point := range s.CapacityCurve() {
		rates = append(rates, point.HitRate)
	}
	return rates
}

func TestTheCurveEvictsAPromptFromItsEnd(t *testing.T) {
	tracker := newTracker(t, withCurve(16, 12, 12, 20))
	touch(tracker, prompt(1, 10))
	touch(tracker, prompt(2, 10))
	tracker.TakeStats()
	touch(tracker, prompt(1, 10))
	require.Equal(t, []float64{0.2, 0.6, 1}, hitRates(tracker.TakeStats()))
}

func TestStoredTextRaisesTheCurveOnTheNextTurn(t *testing.T) {
	for tier, want := range map[int]float64{tiering.Device: 0.8, tiering.Primary: 0.8, 1: 0.4} {
		tracker := newTracker(t, withCurve(100))
		touch(tracker, prompt(1, 4))
		tracker.ChunksStored(tier, prompt(1, 8))
		require.EqualValues(t, 4, tracker.TakeStats().Requested())
		touch(tracker, prompt(1, 10))
		require.Equal(t, []float64{want}, hitRates(tracker.TakeStats()))
	}
}

func TestStoredTextCountsInASampledCurveToo(t *testing.T) {
	tracker := newTracker(t, withPrimary(200_000))
	for text := range 5000 {
		touch(tracker, prompt(text, 40))
		tracker.ChunksStored(tiering.Primary, prompt(text, 100))
		touch(tracker, prompt(text, 160))
	}
	require.InDeltaSlice(t, slices.Repeat([]float64{0.5}, 9), hitRates(tracker.Stats()), 0.015)
}

func TestASizeIsALowerBoundUntilItFillsAndAfterAClear(t *testing.T) {
	tracker := newTracker(t, withCurve(10, 11))
	touch(tracker, prompt(1, 10))
	require.Equal(t, []metrics.CapacityPoint{{Chunks: 10}, {Chunks: 11, LowerBound: true}}, tracker.TakeStats().CapacityCurve())
	tracker.TierCleared(1)
	touch(tracker, prompt(1, 10))
	require.Equal(t, []float64{1, 1}, hitRates(tracker.TakeStats()))
	tracker.TierCleared(tiering.Primary)
	touch(tracker, prompt(1, 5))
	require.Equal(t, []metrics.CapacityPoint{{Chunks: 10, LowerBound: true}, {Chunks: 11, LowerBound: true}}, tracker.TakeStats().CapacityCurve())
}

func TestInEveryWindowTheCurveRisesWithSizeAndStaysWithinBounds(t *testing.T) {
	tracker := newTracker(t, withPrimary(30_000))
	for i, keys := range generate(1_000_000, func(_ int, r *rand.Rand) []lookup.Key { return prompt(r.IntN(1+r.IntN(20_000)), 1+r.IntN(60)) }) {
		if touch(tracker, keys); i%37 == 0 {
			take, possible := tracker.TakeStats(), math.Inf(1)
			for series := range take.All() {
				if series.Metric == metrics.CapacityMisses {
					require.LessOrEqual(t, series.Value, min(possible, float64(take.Requested())))
					possible = series.Value
				}
			}
		}
	}
}

func TestAnyRequestsAndSizesLeaveTheCurveSound(t *testing.T) {
	testenv.WithoutRace(t)
	for _, sizes := range [][]int{{1}, {1, math.MaxInt}, {math.MaxInt}, {3000, 1 << 20, 1 << 30}, {}} {
		tracker := newTracker(t, withCurve(sizes...))
		for _, keys := range [][]lookup.Key{nil, make([]lookup.Key, 70_000), prompt(1, 300_000), prompt(1, 300_000), {5, 5, 6, 5}} {
			touch(tracker, keys)
			tracker.ChunksStored(tiering.Primary, keys)
		}
		stats := tracker.Stats()
		require.EqualValues(t, 670_004, stats.Requested())
		require.Len(t, stats.CapacityCurve(), len(sizes))
		require.True(t, slices.IsSorted(hitRates(stats)))
	}
}
