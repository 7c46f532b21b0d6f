package tiering_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/testenv"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

func TestLossesAreCountedExactly(t *testing.T) {
	tracker := newTracker(t)
	tracker.ChunksStored(tiering.Primary, keyRange(0, 8))
	tracker.ChunksEvicted(keyRange(0, 3))
	tracker.ChunksLost(tiering.Primary, keyRange(8, 5), tiering.Refused)
	tracker.ChunksLost(tiering.Device, keyRange(0, 2), tiering.Expired)
	tracker.ChunksLost(tiering.Device, keyRange(0, 1), tiering.Failed)
	tracker.TierCleared(tiering.Device)
	stats := tracker.Stats()
	counts := func(s metrics.TierStats) []uint64 {
		return []uint64{s.Stored, s.Evicted, s.Expired, s.Refused, s.Failed, s.Clears}
	}
	require.Equal(t, []uint64{8, 3, 0, 5, 0, 0}, counts(stats.Tier(tiering.Primary)))
	require.Equal(t, []uint64{0, 0, 2, 0, 1, 1}, counts(stats.Tier(tiering.Device)))
}

func TestWrongContentsCallsAreMisuse(t *testing.T) {
	tracker := newTracker(t)
	for _, tier := range []int{-2, 3} {
		tracker.ChunksStored(tier, keyRange(0, 1))
		tracker.ChunksLost(tier, keyRange(0, 1), tiering.Evicted)
		tracker.TierCleared(tier)
		tracker.SetUsage(tier, tiering.Usage{})
	}
	tracker.ChunksLost(1, keyRange(0, 1), 0)
	tracker.ChunksLost(1, keyRange(0, 1), tiering.Failed+1)
	tracker.SetUsage(1, tiering.Usage{Bytes: -1})
	stats := tracker.Stats()
	require.Equal(t, []float64{8, 2, 1, 0}, []float64{stats.Value(metrics.Misuse, "tier"), stats.Value(metrics.Misuse, "result"), stats.Value(metrics.Misuse, "size"), stats.Value(metrics.LostChunks)})
	require.Zero(t, stats.Tier(1).Usage)
}

func TestUsageFollowsFromItsTwinAndIsAbsentWhileUnknown(t *testing.T) {
	type known = metrics.TierUsage
	for _, c := range []struct {
		chunkBytes int64
		tier       int
		usage      tiering.Usage
		want       known
	}{
		{100, tiering.Primary, tiering.Usage{Chunks: 8}, known{Chunks: 8, CapacityChunks: 8, Bytes: 800, CapacityBytes: 800, ChunksKnown: true, BytesKnown: true}},
		{100, tiering.Device, tiering.Usage{Bytes: 300}, known{Chunks: 3, Bytes: 300, ChunksKnown: true, BytesKnown: true}},
		{100, tiering.Device, tiering.Usage{Chunks: 3, Bytes: 120, CapacityBytes: 1000}, known{Chunks: 3, CapacityChunks: 10, Bytes: 120, CapacityBytes: 1000, ChunksKnown: true, BytesKnown: true}},
		{0, tiering.Primary, tiering.Usage{Bytes: 7, CapacityBytes: 9}, known{Bytes: 7, CapacityBytes: 9, BytesKnown: true}},
		{0, tiering.Primary, tiering.Usage{CapacityBytes: 9}, known{CapacityBytes: 9, BytesKnown: true}},
		{0, tiering.Primary, tiering.Usage{}, known{CapacityChunks: 8, ChunksKnown: true}},
	} {
		tracker := newTracker(t, func(config *tiering.Config) { config.Tiers, config.ChunkBytes = nil, c.chunkBytes })
		require.Zero(t, tracker.Stats().Tier(c.tier).Usage)
		tracker.SetUsage(c.tier, tiering.Usage{Chunks: 1, CapacityChunks: 2, Bytes: 3, CapacityBytes: 4})
		tracker.TakeStats()
		tracker.SetUsage(c.tier, c.usage)
		require.Equal(t, c.want, tracker.TakeStats().Tier(c.tier).Usage, "%+v", c)
	}
}

func TestFullRAMWithNoJobInFlightReadsFull(t *testing.T) {
	tracker := newTracker(t)
	tracker.SetUsage(tiering.Primary, tiering.Usage{Chunks: 8})
	fullness, known := tracker.Stats().Tier(tiering.Primary).Fullness()
	require.True(t, known)
	require.InDelta(t, 1, fullness, 0)
	_, known = tracker.Stats().Tier(1).Fullness()
	require.False(t, known)
}

func TestAnEvictionsAgeRunsFromTheLastStoreOrTouch(t *testing.T) {
	var clock simulatedClock
	tracker, key := newTracker(t, clock.set), keyRange(0, 1)
	tracker.ChunksStored(tiering.Primary, key)
	clock.pass(time.Minute)
	touch(tracker, key)
	clock.pass(10 * time.Second)
	tracker.ChunksStored(1, key)
	tracker.ChunksStored(2, key)
	clock.pass(20 * time.Second)
	tracker.ChunksEvicted(keyRange(0, 2)) // The age of a chunk that was never stored is unknown.
	tracker.ChunksLost(1, key, tiering.Evicted)
	tracker.ChunksLost(2, key, tiering.Expired)
	stats := tracker.Stats()
	require.Equal(t, []float64{30, 20}, []float64{stats.Tier(0).EvictionAge.Sum(), stats.Tier(1).EvictionAge.Sum()})
	require.EqualValues(t, 2, stats.Histogram(metrics.EvictionAge).Count())
}

func TestSampledEvictionAgesStandForAllEvictions(t *testing.T) {
	var clock simulatedClock
	tracker := newTracker(t, clock.set, withPrimary(50_000))
	for second := range 600 {
		tracker.ChunksStored(tiering.Primary, prompt(second, 1000))
		if second >= 50 {
			tracker.ChunksEvicted(prompt(second-50, 1000))
		}
		clock.pass(time.Second)
	}
	primary := tracker.Stats().Tier(tiering.Primary)
	require.Equal(t, 50*time.Second, primary.EvictionAge.Mean())
	require.InEpsilon(t, primary.Evicted, primary.EvictionAge.Count(), 0.03)
}

// modelCache is a cache of whole texts over the device and three tiers. It tells
// the tracker all that it does, and knows the true cause of each computed chunk.
type modelCache struct {
	*tiering.MetricsTracker
	length int
	fates  map[int]*[4]string // of each text, by place; "" if that tier never knew it
	queues [4][]int
	causes map[string]float64
}

func (m *modelCache) store(place, text, capacity int, random *rand.Rand) {
	lose := func(text int, why tiering.Loss, cause string) {
		m.ChunksLost(place-1, prompt(text, m.length), why)
		m.fates[text][place] = cause
	}
	switch luck := random.IntN(100); {
	case m.fates[text][place] == "unused":
	case place > 1 && luck < 12:
		lose(text, tiering.Refused, "refused")
	case place > 1 && luck < 20:
		lose(text, tiering.Failed, "failed")
	default:
		m.ChunksStored(place-1, prompt(text, m.length))
		m.fates[text][place], m.queues[place] = "unused", append(m.queues[place], text)
	}
	for ; len(m.queues[place]) > capacity; m.queues[place] = m.queues[place][1:] {
		if random.IntN(4) == 0 {
			lose(m.queues[place][0], tiering.Expired, "expired")
		} else {
			lose(m.queues[place][0], tiering.Evicted, "evicted")
		}
	}
}

func (m *modelCache) clear(place int) {
	m.TierCleared(place - 1)
	for _, text := range m.queues[place] {
		m.fates[text][place] = "cleared"
	}
	m.queues[place] = nil
}

func (m *modelCache) request(text int, loadFails bool) {
	if m.fates[text] == nil {
		m.fates[text] = new([4]string)
	}
	cause := "new"
	for _, fate := range m.fates[text] {
		if fate != "" && cause != "unused" {
			cause = fate
		}
	}
	if cause != "unused" || loadFails {
		serve(m.MetricsTracker, tiering.Reuse{Computed: prompt(text, m.length)})
		m.causes[cause] += float64(m.length)
	}
}

func TestCausesAreCloseToAnExactModel(t *testing.T) {
	testenv.WithoutRace(t)
	// Each run moves about a million keys, so the largest tiers fill only in part.
	for seed, primary := range []int{100, 3000, 40_000, 1_000_000, 10_000_000} {
		t.Run(fmt.Sprint(primary), func(t *testing.T) {
			t.Parallel()
			const requests = 6000
			random, texts := rand.New(rand.NewPCG(uint64(seed), 1)), min(primary/2, 100)
			m := modelCache{MetricsTracker: newTracker(t, withPrimary(primary)), length: min(primary/texts, 100), fates: map[int]*[4]string{}, causes: map[string]float64{}}
			before := m.Stats()
			for i := range requests {
				text := i/4 + random.IntN(12*texts)
				m.request(text, random.IntN(3) == 0)
				for place, capacity := range []int{texts / 4, texts, 2 * texts, 4 * texts} {
					m.store(place, text, capacity, random)
				}
				if i%1500 == 1000 {
					m.clear(3 - i/1500)
				}
				if i%101 == 0 {
					now := m.Stats()
					for cause := range m.causes {
						require.GreaterOrEqual(t, now.Value(metrics.ComputedChunks, cause), before.Value(metrics.ComputedChunks, cause))
					}
					before = now
				}
			}
			stats, computed := m.Stats(), 0.0
			for _, chunks := range m.causes {
				computed += chunks
			}
			require.Len(t, m.causes, 7)
			require.InDelta(t, computed, stats.Value(metrics.ComputedChunks), 0)
			for cause, chunks := range m.causes {
				require.InDelta(t, chunks/computed, stats.Value(metrics.ComputedChunks, cause)/computed, 0.02, cause)
			}
		})
	}
}

func TestAChunkThatWasStoredAfterTheRequestLookedIsNotUnused(t *testing.T) {
	tracker, keys := newTracker(t), keyRange(0, 6)
	tracker.ChunksStored(1, keys[:3])
	tracker.ChunksLost(1, keys[1:3], tiering.Expired)
	first, second := tracker.NewRequest(t.Context()), tracker.NewRequest(t.Context())
	first.Touch(keys)
	tracker.ChunksStored(tiering.Device, keys)
	second.Touch(keys)
	tracker.ChunksStored(tiering.Primary, keys)
	tracker.ChunksStored(1, keys)

	first.Served(tiering.Reuse{Computed: keys})
	stats := tracker.TakeStats()
	require.Equal(t, []float64{1, 2, 3}, []float64{
		stats.Value(metrics.ComputedChunks, "unused"), stats.Value(metrics.ComputedChunks, "expired"), stats.Value(metrics.ComputedChunks, "new"),
	})
	second.Served(tiering.Reuse{Computed: keys})
	require.InDelta(t, 6, tracker.TakeStats().Value(metrics.ComputedChunks, "unused"), 0)
}

func TestTheSampleReachesBackOverSixtyFourPrimaryTiers(t *testing.T) {
	const primary = 20_000
	tracker := newTracker(t, withPrimary(primary), withCurve([]int{}...))
	for text := range 200 {
		tracker.ChunksLost(1, prompt(text, primary), tiering.Evicted)
	}
	serve(tracker, tiering.Reuse{Computed: prompt(200-64, primary)})
	require.Equal(t, []metrics.CauseShare{{Cause: "evicted", Chunks: primary, Share: 1}}, tracker.Stats().Causes())
}

func TestWhatAVeryLargeTierHoldsIsNotForgotten(t *testing.T) {
	tracker := newTracker(t, withPrimary(1000))
	for text := range 100 {
		tracker.ChunksStored(2, prompt(text, 10_000))
	}
	serve(tracker, tiering.Reuse{Computed: prompt(0, 10_000)})
	require.Equal(t, "unused", tracker.Stats().Causes()[0].Cause)
	require.Len(t, tracker.Stats().Causes(), 1)
}

func TestTheCurveAndTheCausesStayUnderEightMiB(t *testing.T) {
	testenv.WithoutRace(t)
	for _, change := range []func(*tiering.Config){withPrimary(100), withPrimary(8000), withPrimary(16_000_000), withCurve(1, 1<<30)} {
		tracker, keys := newTracker(t, change), make([]lookup.Key, 5000)
		require.Less(t, heapGrowth(tracker, func() {
			for text := range 500 {
				for i := range keys {
					keys[i] = lookup.Key(text*len(keys) + i)
				}
				touch(tracker, keys)
				tracker.ChunksStored(text%4-1, keys) // The host forgets to report any loss.
				serve(tracker, tiering.Reuse{Computed: keys})
				if text == 20 {
					tracker.TierCleared(2)
				}
			}
		}), int64(8<<20))
	}
}

func TestClearingThePrimaryTierWastesWhatWasPromoted(t *testing.T) {
	tracker := newTracker(t)
	tracker.ChunksPromoted(1, keyRange(0, 3))
	tracker.TierCleared(tiering.Primary)
	tracker.ChunksUsed(keyRange(0, 3))
	require.Equal(t, []uint64{0, 3}, []uint64{tracker.Stats().Tier(1).ChunksUsed, tracker.Stats().Tier(1).ChunksWasted})
}

func TestAHotPrefixThatFailsToLoadIsSeenInOrOutOfTheSample(t *testing.T) {
	tracker := newTracker(t, withPrimary(20_000))
	tracker.ChunksLost(1, prompt(0, 2_000_000), tiering.Evicted)
	for hot := 1; hot <= 6; hot++ {
		tracker.ChunksStored(1, prompt(hot, 16))
		for i := range 20_000 {
			serve(tracker, tiering.Reuse{Computed: append(prompt(hot, 16), prompt(hot*100_000+i, 16)...)})
		}
		take := tracker.TakeStats()
		require.InDelta(t, 0.5, take.Value(metrics.ComputedChunks, "unused")/take.Value(metrics.ComputedChunks), 0.02)
	}
}
