package kvevents_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/eventtest"
	"github.com/tierstat/tierstat/kvevents"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

func newFleet(tb testing.TB, sizes ...int) *tiering.Fleet {
	tb.Helper()
	fleet, err := tiering.NewFleet(tiering.FleetConfig{CurveChunks: sizes})
	require.NoError(tb, err)
	return fleet
}

func members(tb testing.TB, fleet *tiering.Fleet, n int) (observers []*kvevents.Observer) {
	tb.Helper()
	for range n {
		observers = append(observers, observer(tb, kvevents.Config{Fleet: fleet}))
	}
	return observers
}

// merge gives each observer its stream, in the order of the batches' times.
func merge(tb testing.TB, observers []*kvevents.Observer, streams ...[][]byte) {
	tb.Helper()
	type turn struct {
		engine int
		batch  *kvevents.Batch
	}
	var turns []turn
	for engine, stream := range streams {
		for _, payload := range stream {
			turns = append(turns, turn{engine, new(kvevents.Batch)})
			require.NoError(tb, turns[len(turns)-1].batch.Decode(payload))
		}
	}
	slices.SortStableFunc(turns, func(a, b turn) int { return a.batch.Time().Compare(b.batch.Time()) })
	for _, turn := range turns {
		require.NoError(tb, observers[turn.engine].Observe(turn.batch))
	}
}

func cuts(tb testing.TB, name string, engines int) (streams [][][]byte) {
	tb.Helper()
	for i := range engines {
		streams = append(streams, cut(tb, fmt.Sprint(name, "-", i)))
	}
	return streams
}

func TestWholeFleetsAgreeWithTheirEngines(t *testing.T) {
	fleets := eventtest.RecordingsIn(t, "fleets")
	// One engine with 16,000 blocks and round-robin's traffic computed so many.
	const computedWithOneCache = 50_538
	for name, want := range fleets {
		for _, withCounters := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", withCounters), func(t *testing.T) {
				t.Parallel()
				fleet := newFleet(t, 4000, 16_000, 64_000)
				observers := members(t, fleet, len(want.Engines))
				var streams [][][]byte
				for _, engine := range want.Engines {
					streams = append(streams, eventtest.Read(t, engine.Path))
				}
				merge(t, observers, streams...)
				pooled := 1 - computedWithOneCache/want.GPUStoredBlocks
				for i := 0; withCounters && i < len(observers); i++ {
					observers[i].SetCounters(countersOf(want.Engines[i]))
					pooled = (want.GPUHitTokens + 16*(want.GPUStoredBlocks-computedWithOneCache)) / want.PromptTokens
				}
				got := fleet.Stats()
				if name == "round-robin-unseeded" {
					assert.Equal(t, []string{"hash_seed"}, doubts(got))
				} else {
					assert.Empty(t, doubts(got))
				}
				if name != "round-robin" {
					assert.Zero(t, finding(got, "routing"))
					return
				}
				hitRate := func(r eventtest.Recording) float64 { return (r.GPUHitTokens + r.CPULoadedTokens) / r.PromptTokens }
				share := func(cause string) float64 {
					return got.Value(metrics.ComputedChunks, cause) / got.Value(metrics.ComputedChunks)
				}
				t.Logf("elsewhere %.4f, new %.4f, curve %.4f for %.4f: %v", share("elsewhere"), share("new"), got.CapacityCurve()[1].HitRate, pooled, got.Findings())
				assert.InDelta(t, want.HeldElsewhere/want.ComputedBlocks, share("elsewhere"), 0.01)
				assert.InDelta(t, want.NewToTheFleet/want.ComputedBlocks, share("new"), 0.01)
				assert.Equal(t, "routing", got.Findings()[0].Remedy)
				assert.InDelta(t, hitRate(fleets["affine"])-hitRate(want), got.Findings()[0].Gain, 0.03)
				assert.InDelta(t, pooled, got.CapacityCurve()[1].HitRate, 0.015)
			})
		}
	}
}

// The figures come from counting the cuts' events with a few lines of Python.
func TestCutsOfARoundRobinFleetShowRouting(t *testing.T) {
	fleet := newFleet(t)
	merge(t, members(t, fleet, 4), cuts(t, "round-robin", 4)...)
	got := fleet.Stats()
	assert.Equal(t, 18122.0-1448, got.Value(metrics.ComputedChunks))
	assert.InDelta(t, 3064, got.Value(metrics.ComputedChunks, "elsewhere"), 100)
	assert.Empty(t, doubts(got))
	require.NotEmpty(t, got.Findings())
	assert.Equal(t, "routing", got.Findings()[0].Remedy)
}

func TestEnginesWithSeedsOfTheirOwnAreNoticed(t *testing.T) {
	for _, rewrite := range []func(testing.TB, [][]byte) [][]byte{func(_ testing.TB, s [][]byte) [][]byte { return s }, redacted} {
		fleet, streams := newFleet(t), cuts(t, "round-robin-unseeded", 2)
		observers := members(t, fleet, 2)
		merge(t, observers, rewrite(t, streams[0]), rewrite(t, streams[1]))
		assert.Equal(t, []string{"hash_seed"}, doubts(fleet.Stats()))
		assert.Contains(t, fleet.Stats().Advice(), "PYTHONHASHSEED")
		observers[1].LeaveFleet()
		assert.Empty(t, doubts(fleet.Stats()))
	}
}

func TestAfterALateJoinOnlyACommonHashShowsACommonSeed(t *testing.T) {
	for _, seeded := range []bool{true, false} {
		fleet := newFleet(t)
		observers, random := members(t, fleet, 2), rand.New(rand.NewPCG(1, 2))
		for i := range uint64(6000) {
			if i < 2 {
				observers[i].Missed()
			}
			parent := random.Uint64()
			if seeded && i%100 < 2 {
				parent = 1 // the end of a system prompt
			}
			feed(t, observers[i%2], batch(stored("GPU").With("block_hashes", []uint64{2 * i, 2*i + 1}).After(parent)))
		}
		assert.Equal(t, !seeded, slices.Contains(doubts(fleet.Stats()), "hash_seed"))
	}
}

func TestOnlyWhatAMemberIsKnownToHoldIsElsewhere(t *testing.T) {
	for name, c := range map[string]struct {
		then func(o *kvevents.Observer)
		want float64
	}{
		"held":      {func(*kvevents.Observer) {}, 2},
		"left":      {(*kvevents.Observer).LeaveFleet, 0},
		"missed":    {(*kvevents.Observer).Missed, 0},
		"restarted": {(*kvevents.Observer).Restarted, 0},
	} {
		fleet := newFleet(t)
		observers := members(t, fleet, 2)
		feed(t, observers[0], batch(stored("GPU", 1, 2), offloaded("CPU", 1, 2)))
		c.then(observers[0])
		feed(t, observers[1], batch(stored("GPU", 1, 2, 3)))
		assert.Equal(t, c.want, fleet.Stats().Value(metrics.ComputedChunks, "elsewhere"), name)
		assert.Equal(t, 5.0, fleet.Stats().Value(metrics.ComputedChunks), name)
	}
}

func TestADecodeNodesBlocksAreNotLostToRouting(t *testing.T) {
	fleet := newFleet(t)
	observers := members(t, fleet, 2)
	for i := range uint64(100) {
		prompt := pass(span(100*i, 100*i+99))
		feed(t, observers[0], batch(stored("GPU", span(100*i, 100*i+99)...).With("token_ids", []int{1})))
		feed(t, observers[1], prompt)
		tokens := (i + 1) * 100 * eventtest.BlockTokens
		observers[0].SetCounters(kvevents.Counters{Engine: kvevents.VLLM, PromptTokens: tokens})
		observers[1].SetCounters(kvevents.Counters{Engine: kvevents.VLLM, PromptTokens: tokens, ExternalTokens: tokens})
	}
	got := fleet.Stats()
	assert.Contains(t, got.Advice(), "decode node")
	assert.Empty(t, got.Findings())
	assert.LessOrEqual(t, got.Value(metrics.ComputedChunks, "elsewhere"), 300.0, "only those before the first verdict")
}

func TestAMemberWithCountsButNoEventsPutsItsFleetInDoubt(t *testing.T) {
	fleet := newFleet(t)
	observers := members(t, fleet, 2)
	for _, o := range observers {
		o.SetCounters(kvevents.Counters{PromptTokens: 10_000})
	}
	assert.Empty(t, doubts(fleet.Stats()), "with no events at all, no figure is partial")
	feed(t, observers[0], batch(stored("GPU", 1, 2)))
	assert.Equal(t, []string{"silent_engine"}, doubts(fleet.Stats()))
	feed(t, observers[1], batch(stored("GPU", 1, 2)))
	assert.Empty(t, doubts(fleet.Stats()))
}

func TestAMemberCountsOnceAsItMovesAndReturns(t *testing.T) {
	first, second := newFleet(t), newFleet(t)
	o := observer(t, kvevents.Config{Fleet: first})
	o.SetCounters(kvevents.Counters{PromptTokens: 100})
	feed(t, o, batch(stored("GPU", 1, 2).With("block_size", 64))) // The size is new, so counting begins again.
	assert.Equal(t, 100.0, first.Stats().Value(metrics.PromptTokens))
	o.JoinFleet(second)
	o.LeaveFleet()
	o.JoinFleet(second)
	o.JoinFleet(new(tiering.Fleet))
	o.SetCounters(kvevents.Counters{PromptTokens: 150})
	assert.Zero(t, first.Stats().Value(metrics.PromptTokens))
	assert.Equal(t, 150.0, second.Stats().Value(metrics.PromptTokens))
}

func TestMembersMayComeAndGoWhileTheFleetIsRead(t *testing.T) {
	fleet := newFleet(t)
	var all sync.WaitGroup
	for _, o := range members(t, fleet, 2) {
		all.Go(func() {
			for i := range 40 {
				o.Restarted()
				assert.NoError(t, o.Feed(batch(stored("GPU", 1, 2).With("block_size", 16<<(i%2)))))
			}
		})
		all.Go(func() {
			for range 40 {
				o.LeaveFleet()
				fleet.Stats()
				o.JoinFleet(fleet)
			}
		})
	}
	all.Wait()
	assert.Equal(t, 4.0, fleet.Stats().Value(metrics.TierChunks))
}

func TestARestartMayBringANewSeed(t *testing.T) {
	fleet := newFleet(t)
	observers := members(t, fleet, 2)
	feed(t, observers[0], batch(stored("GPU", 1, 2), removed("GPU", 1, 2)))
	feed(t, observers[1], batch(stored("GPU", 1, 2)))
	require.Empty(t, doubts(fleet.Stats()))
	observers[1].Restarted()
	feed(t, observers[1], batch(stored("GPU", 7, 8)))
	feed(t, observers[0], batch(stored("GPU", 1, 2)))
	assert.Equal(t, []string{"hash_seed"}, doubts(fleet.Stats()))
	assert.Contains(t, fleet.Stats().Advice(), "shared cache")
}
