package tiering_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/testenv"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

func newFleet(t *testing.T) (*tiering.Fleet, func(*tiering.Config)) {
	fleet, err := tiering.NewFleet(tiering.FleetConfig{})
	require.NoError(t, err)
	return fleet, func(c *tiering.Config) { c.Fleet = fleet }
}

func TestACauseInAFleetIsTheFirstThatApplies(t *testing.T) {
	fleet, join := newFleet(t)
	a, b := newTracker(t, join), newTracker(t, join)
	a.ChunksStored(1, keyRange(0, 3))
	b.ChunksStored(1, keyRange(0, 10))
	a.ChunksLost(1, keyRange(1, 2), tiering.Evicted)
	b.ChunksLost(1, keyRange(2, 4), tiering.Expired)
	causes := func() map[string]uint64 {
		serve(a, tiering.Reuse{Computed: keyRange(0, 16)})
		all := map[string]uint64{}
		for _, cause := range a.TakeStats().Causes() {
			all[cause.Cause] = cause.Chunks
		}
		return all
	}
	require.Equal(t, map[string]uint64{"unused": 1, "elsewhere": 5, "evicted": 1, "expired": 3, "new": 6}, causes())
	require.InDelta(t, 2, fleet.Stats().Value(metrics.FleetEngines), 0)

	b.LeaveFleet()
	b.LeaveFleet()
	b.ChunksStored(1, keyRange(10, 6))
	require.Equal(t, map[string]uint64{"unused": 1, "evicted": 2, "expired": 3, "cleared": 4, "new": 6}, causes())
	require.EqualValues(t, 13, fleet.Stats().Tier(1).Stored, "the fleet keeps what b counted as a member")
}

func TestTheRoutingGainIsWhatRoutingByPrefixBuys(t *testing.T) {
	for _, c := range []struct{ engines, size int }{{4, 20_000}, {3, 1500}} {
		run := func(route func(i int, keys []lookup.Key) int) metrics.Snapshot {
			fleet, join := newFleet(t)
			hosts, next := make([]*host, c.engines), chats(7, 100)
			for i := range hosts {
				hosts[i] = newHost(t, 0, c.size, 0, join)
			}
			for i := range 2000 {
				keys := next()
				hosts[route(i, keys)%c.engines].serve(keys)
			}
			return fleet.Stats()
		}
		spread, affine := run(func(i int, _ []lookup.Key) int { return i }), run(func(_ int, keys []lookup.Key) int { return int(keys[0] >> 24) })
		require.Equal(t, finding(t, spread, "routing"), spread.Findings()[0])
		require.InDelta(t, hitRate(affine)-hitRate(spread), spread.Findings()[0].Gain, 0.03, "%+v", c)
		require.False(t, slices.ContainsFunc(affine.Findings(), func(f metrics.Finding) bool { return f.Remedy == "routing" }))
		pool, _ := spread.CacheChunks()
		require.EqualValues(t, c.engines*c.size, pool)
	}
}

// exactFleet follows whole texts, and knows the true cause of each computed chunk.
type exactFleet struct {
	members  []*exactMember
	holders  map[int]int
	lastLoss map[int]string
	causes   map[string]float64
}

type exactMember struct {
	*tiering.MetricsTracker
	fates map[int]string // "unused" while it is held
	queue []int
}

func (f *exactFleet) lose(m *exactMember, texts []int, cause string) {
	for _, text := range texts {
		m.fates[text], f.lastLoss[text] = cause, cause
		f.holders[text]--
	}
	m.queue = m.queue[len(texts):]
}

func TestAFleetsCausesAndCurveAreCloseToAnExactModel(t *testing.T) {
	testenv.WithoutRace(t)
	for _, c := range []struct{ members, size, length, requests int }{{2, 1000, 20, 8000}, {16, 5000, 50, 6000}, {256, 1000, 40, 6000}, {2, 1_000_000, 1000, 3000}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			t.Parallel()
			fleet, join := newFleet(t)
			member := func() *exactMember {
				return &exactMember{MetricsTracker: newTracker(t, withPrimary(c.size), join), fates: map[int]string{}}
			}
			f, random := exactFleet{holders: map[int]int{}, lastLoss: map[int]string{}, causes: map[string]float64{}}, rand.New(rand.NewPCG(3, 3))
			for range c.members {
				f.members = append(f.members, member())
			}
			var texts []int
			for i := range c.requests {
				at, text := random.IntN(c.members), i/5+random.IntN(min(2*c.members*c.size/c.length, 2000))
				m, keys := f.members[at], prompt(text, c.length)
				texts = append(texts, text)
				request := m.NewRequest(t.Context())
				request.Touch(keys)
				if own := m.fates[text]; own != "unused" {
					f.causes[causeInFleet(own, f.holders[text], f.lastLoss[text])] += float64(c.length)
					request.Served(tiering.Reuse{Computed: keys})
					m.ChunksStored(tiering.Primary, keys)
					m.fates[text], m.queue = "unused", append(m.queue, text)
					f.holders[text]++
				}
				request.Finish()
				switch luck := random.IntN(1000); {
				case luck == 0:
					m.TierCleared(tiering.Primary)
					f.lose(m, m.queue, "cleared")
				case luck == 1:
					m.LeaveFleet()
					f.lose(m, m.queue, "cleared")
					f.members[at] = member()
				case len(m.queue)*c.length > c.size:
					m.ChunksEvicted(prompt(m.queue[0], c.length))
					f.lose(m, m.queue[:1], "evicted")
				}
				if i%(c.requests/7) == 0 {
					fleet.Stats()
				}
			}
			stats := fleet.Stats()
			var computed, worstCause, worstPoint float64
			for _, chunks := range f.causes {
				computed += chunks
			}
			require.InDelta(t, computed, stats.Value(metrics.ComputedChunks), 0)
			for cause, chunks := range f.causes {
				require.InDelta(t, chunks/computed, shareOf(stats, cause), 0.02, cause)
				worstCause = max(worstCause, math.Abs(chunks/computed-shareOf(stats, cause)))
			}
			requests := make([][]lookup.Key, len(texts))
			for i, text := range texts {
				requests[i] = []lookup.Key{lookup.Key(text)}
			}
			depths, _ := smallestCaches(requests)
			require.Len(t, stats.CapacityCurve(), 10)
			for _, point := range stats.CapacityCurve() {
				hits, _ := slices.BinarySearch(depths, int(point.Chunks)/c.length+1)
				require.InDelta(t, float64(hits)/float64(len(texts)), point.HitRate, 0.015, "%d chunks", point.Chunks)
				worstPoint = max(worstPoint, math.Abs(float64(hits)/float64(len(texts))-point.HitRate))
			}
			t.Logf("the worst cause is %.2f points off, and the worst size %.2f", 100*worstCause, 100*worstPoint)
		})
	}
}

func causeInFleet(own string, holders int, lastLoss string) string {
	switch {
	case holders > 0:
		return "elsewhere"
	case own != "":
		return own
	case lastLoss != "":
		return lastLoss
	}
	return "new"
}

func TestAFleetStaysUnderSixteenMiBAsMembersComeAndGo(t *testing.T) {
	testenv.WithoutRace(t)
	fleet, join := newFleet(t)
	require.Less(t, heapGrowth(newTracker(t), func() {
		for i := range 70 {
			member := newTracker(t, withPrimary(1000), join)
			for class := range 64 {
				keys := prompt(i*64+class, 100)
				touch(member, keys)
				serve(member, tiering.Reuse{Tokens: 1, Class: fmt.Sprint(i, class)})
				member.ChunksStored(tiering.Primary, keys)
			}
			member.LeaveFleet()
		}
	}), int64(16<<20))
	require.EqualValues(t, 70*64, fleet.Stats().Reuse().PromptTokens)
}

func TestAFleetsCountsNeverFallWhileMembersRecordAndLeave(t *testing.T) {
	fleet, join := newFleet(t)
	var members sync.WaitGroup
	for seed := range uint64(4) {
		members.Go(func() {
			for range 5 {
				h := newHost(t, 0, 500, 0, join)
				h.run(40, chats(seed%2, 10))
				h.LeaveFleet()
			}
		})
	}
	var before uint64
	for range 50 {
		now := fleet.Stats().Requested()
		require.GreaterOrEqual(t, now, before)
		before = now
	}
	members.Wait()
	stats := fleet.Stats()
	require.InDelta(t, float64(stats.Requested()), stats.Value(metrics.SharedRequests, "1000"), 0)
}

func TestABadFleetIsRefusedAndAZeroOneDoesNothing(t *testing.T) {
	_, err := tiering.NewFleet(tiering.FleetConfig{CurveChunks: []int{0}})
	require.ErrorContains(t, err, "FleetConfig.CurveChunks")
	_, err = tiering.NewMetricsTracker(tiering.Config{Fleet: new(tiering.Fleet)})
	require.ErrorContains(t, err, "Config.Fleet")
	require.Zero(t, (*tiering.Fleet)(nil).Stats())
	require.Zero(t, new(tiering.Fleet).Stats())
	(*tiering.MetricsTracker)(nil).LeaveFleet()
}

func TestSumAddsSizesAndTakesTheWorstAge(t *testing.T) {
	var clock simulatedClock
	a, b := newTracker(t, clock.set, withCurve(4)), newTracker(t, clock.set, withCurve(4))
	a.StartCascade(1, 2)
	clock.pass(3e9)
	b.StartCascade(1, 4)
	clock.pass(1e9)
	a.SetUsage(1, tiering.Usage{Chunks: 1, CapacityChunks: 10})
	b.SetUsage(1, tiering.Usage{Chunks: 4, CapacityChunks: 10})
	touch(a, keyRange(0, 4))
	touch(b, keyRange(0, 2))
	sum := metrics.Sum(a.Stats(), metrics.Snapshot{}, b.Stats())
	fullness, _ := sum.Tier(1).Fullness()
	require.InDelta(t, 0.25, fullness, 0)
	require.Equal(t, metrics.JobStats{Active: 2, OldestSeconds: 4, PrimaryUsage: 0.5}, sum.Tier(1).Cascades)
	require.Equal(t, []metrics.CapacityPoint{{Chunks: 4, LowerBound: true}}, sum.CapacityCurve())
	require.EqualValues(t, 4, a.Stats().Requested())
	require.Zero(t, metrics.Sum())

	b.SetUsage(1, tiering.Usage{Chunks: 40})
	_, known := metrics.Sum(metrics.Sum(a.Stats(), b.Stats()), a.Stats()).Tier(1).Fullness()
	require.False(t, known, "one engine's capacity is unknown")
}
