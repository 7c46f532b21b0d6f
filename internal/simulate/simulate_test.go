package simulate_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/simulate"
)

// conversations returns requests that each continue some part of a recent one.
func conversations(random *rand.Rand, count int, blockTokens int64) (requests []simulate.Request, distinct int64) {
	reach, pause := 1+random.IntN(30), 1+random.IntN(30)
	var now time.Duration
	for range count {
		var keys []uint64
		if len(requests) > 0 {
			earlier := requests[max(len(requests)-1-random.IntN(reach), 0)].Keys
			keys = slices.Clone(earlier[:min(random.IntN(3*len(earlier)+1), len(earlier))])
		}
		for range random.IntN(4) {
			distinct++
			keys = append(keys, uint64(distinct))
		}
		requests = append(requests, simulate.Request{
			At: now, Keys: keys, Tokens: len(keys)*int(blockTokens) + random.IntN(int(blockTokens)), OutputTokens: random.IntN(3 * int(blockTokens)),
		})
		now += time.Duration(random.IntN(pause)) * 15 * time.Second
	}
	return requests, distinct
}

func randomConfig(random *rand.Rand) simulate.Config {
	c := simulate.Config{
		BlockTokens: 1 + random.Int64N(8), StateEvery: random.Int64N(2) * random.Int64N(20), Engines: random.IntN(5),
		Exclusive: random.IntN(2) == 0, CacheOutput: random.IntN(2) == 0, StoreAfter: random.IntN(4),
	}
	for tier := range random.IntN(4) {
		c.Tiers = append(c.Tiers, 1+random.Int64N(8<<tier))
	}
	return c
}

func run(t *testing.T, c simulate.Config, requests []simulate.Request) simulate.Result {
	s := simulate.New(c)
	for _, r := range requests {
		require.NoError(t, s.Add(r))
	}
	return s.Result()
}

func TestEveryArrangementHitsAndMovesWhatPlainCachesDo(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := randomConfig(random)
		requests, _ := conversations(random, 80, c.BlockTokens)
		result := run(t, c, requests)

		check := func(name string, got simulate.Outcome, route []int, scale int64) {
			plain := c
			plain.Tiers = nil
			for _, size := range c.Tiers {
				plain.Tiers = append(plain.Tiers, size*scale)
			}
			if len(c.Tiers) > 0 {
				require.Equal(t, play(plain, requests, route), plainOutcome{got.Tiers, got.Minutes}, "%s, seed %d: %+v", name, seed, c)
				plain.StoreAfter = 0
			}
			for _, size := range []int64{1 + random.Int64N(5), 6 + random.Int64N(40)} {
				plain.Tiers = []int64{size * scale}
				require.Equal(t, play(plain, requests, route).tiers[0], got.Hits(size), "%s of %d blocks, seed %d: %+v", name, size, seed, c)
			}
		}
		one := make([]int, len(requests))
		check("one engine", result.Single, one, 1)
		if c.Engines == 0 {
			require.Nil(t, result.Fleet)
			continue
		}
		inTurn := make([]int, len(requests))
		for n := range inTurn {
			inTurn[n] = n % c.Engines
		}
		byPrefix, loads := routeByPrefix(requests, c.Engines)
		check("round-robin", result.Fleet.RoundRobin, inTurn, 1)
		check("prefix", result.Fleet.Prefix, byPrefix, 1)
		check("pool", result.Fleet.Pool, one, int64(c.Engines))
		total := 0
		for _, load := range loads {
			total += load
		}
		require.InDelta(t, float64(slices.Max(loads)*c.Engines)/float64(total), result.Fleet.Busiest, 1e-9)
	}
}

func TestReuseByAgeIsWhatACacheWithATimeToLiveHits(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		c := randomConfig(random)
		requests, distinct := conversations(random, 300, c.BlockTokens)
		result := run(t, c, requests)
		for i, lifetime := range simulate.Lifetimes {
			require.Equal(t, expiring(c, requests, lifetime), result.Within[i], "%v, seed %d", lifetime, seed)
		}
		require.Equal(t, expiring(c, requests, math.MaxInt64), result.Reused, "seed %d", seed)
		require.Equal(t, expiring(simulate.Config{BlockTokens: c.BlockTokens}, requests, math.MaxInt64), result.Repeated, "seed %d", seed)
		require.Equal(t, distinct, result.PromptBlocks, "seed %d", seed)
	}
}

func TestAPrefixThatEveryPromptSharesOverloadsNoEngine(t *testing.T) {
	// Half of all requests are one long conversation, which one engine alone could serve best.
	var requests []simulate.Request
	for n := range uint64(4000) {
		keys := []uint64{1, 2, 3, 10 + n}
		if n%2 == 0 {
			keys = []uint64{1, 2, 3, 4, 5, 10 + n}
		}
		requests = append(requests, simulate.Request{Keys: keys, Tokens: len(keys)})
	}
	fleet := run(t, simulate.Config{BlockTokens: 1, Engines: 8}, requests).Fleet
	assert.LessOrEqual(t, fleet.Busiest, 1.25)
	assert.Greater(t, fleet.Prefix.Hits(100), fleet.Pool.Hits(100)*99/100)
}

func TestRequestsFarOutOfOrderAreCounted(t *testing.T) {
	requests := []simulate.Request{{At: time.Hour}, {At: time.Hour - time.Second}, {At: time.Second}, {At: 2 * time.Hour}}
	assert.EqualValues(t, 1, run(t, simulate.Config{BlockTokens: 1}, requests).Late)
}

func TestGeneratedTextPastTheLimitIsRefusedAtOnce(t *testing.T) {
	s := simulate.New(simulate.Config{BlockTokens: 1, CacheOutput: true})
	assert.ErrorIs(t, s.Add(simulate.Request{OutputTokens: math.MaxInt32}), simulate.ErrTooManyBlocks)
}
