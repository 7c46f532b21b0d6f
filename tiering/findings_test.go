package tiering_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/testenv"
	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

func finding(t *testing.T, s metrics.Snapshot, remedy string) metrics.Finding {
	t.Helper()
	require.Empty(t, s.Doubts())
	for _, f := range s.Findings() {
		if f.Remedy == remedy {
			return f
		}
	}
	require.Failf(t, "no such finding", "%s in\n%s", remedy, s)
	return metrics.Finding{}
}

func TestEachGainIsWhatItsRemedyBuys(t *testing.T) {
	const requests = 1500
	for remedy, harm := range map[string]func(h *host, i int, recent [][]lookup.Key){
		"resets": func(h *host, i int, _ [][]lookup.Key) {
			if i%125 == 0 {
				h.clear()
			}
		},
		"ttl": func(h *host, i int, recent [][]lookup.Key) {
			const age = 40
			for _, later := range recent[max(0, i-age+1):] {
				if i < age || later[0] == recent[i-age][0] {
					return
				}
			}
			if i >= age {
				h.lose(recent[i-age], tiering.Expired)
			}
		},
		"failing-tier": func(h *host, i int, recent [][]lookup.Key) {
			if i%3 == 1 {
				h.lose(recent[i-1], tiering.Failed)
			}
		},
		"admission": func(h *host, _ int, _ [][]lookup.Key) { h.admit = func(key lookup.Key) bool { return key>>24%4 == 0 } },
	} {
		// In the smaller cache, much of what is lost would have been evicted anyway.
		for _, size := range []int{1500, 50_000} {
			t.Run(fmt.Sprint(remedy, size), func(t *testing.T) {
				t.Parallel()
				h, next := newHost(t, 100, size, 0), chats(3, 100)
				var recent [][]lookup.Key
				for i := range requests {
					harm(h, i, recent)
					recent = append(recent, next())
					h.serve(recent[i])
				}
				stats, mended := h.Stats(), newHost(t, 100, size, 0).run(requests, chats(3, 100))
				require.Greater(t, hitRate(mended)-hitRate(stats), 0.04)
				require.InDelta(t, hitRate(mended)-hitRate(stats), finding(t, stats, remedy).Gain, 0.02, "%s\n%s", stats, mended)
			})
		}
	}
}

func TestTheSizeThatSpaceNamesBuysItsGain(t *testing.T) {
	for _, sizes := range [][3]int{{0, 1000, 0}, {1000, 0, 0}, {0, 500, 2700}} {
		stats := newHost(t, sizes[0], sizes[1], sizes[2]).run(1500, chats(4, 200))
		space := finding(t, stats, "space")
		require.Equal(t, []metrics.Finding{space}, stats.Findings())
		require.Equal(t, space.Text, stats.Advice())
		named, err := strconv.Atoi(strings.ReplaceAll(regexp.MustCompile(`([\d,]+) chunks \(`).FindStringSubmatch(space.Text)[1], ",", ""))
		require.NoError(t, err)
		require.InDelta(t, hitRate(newHost(t, 0, named, 0).run(1500, chats(4, 200)))-hitRate(stats), space.Gain, 0.01)
		today, known := stats.CacheChunks()
		require.True(t, known)
		require.EqualValues(t, max(sizes[0], sizes[1], sizes[2]), today)
	}
}

func TestCascadesThatPinRAMAreASlowTierAndNotALackOfSpace(t *testing.T) {
	tracker := newTracker(t, withPrimary(1000))
	tracker.StartCascade(2, 990)
	for i := range 400 {
		keys := prompt(i%50, 10)
		serve(tracker, tiering.Reuse{Tokens: 160, Computed: keys})
		if i < 50 {
			tracker.ChunksStored(2, keys)
		} else {
			tracker.PromotionAllocationFailed()
		}
	}
	stats := tracker.Stats()
	require.Len(t, stats.Findings(), 1)
	require.Contains(t, finding(t, stats, "slow-tier").Text, stats.Tier(2).Label+" pin 99.0%")
	require.InDelta(t, 0.875, stats.Findings()[0].Gain, 1e-9)

	for range 400 {
		tracker.StartPromotion(1, 1).Finish(jobs.Result{Err: errDisk})
	}
	require.Contains(t, finding(t, tracker.Stats(), "failing-tier").Text, stats.Tier(1).Label)
}

func TestTheGaugeOfAGainFollowsRecentTraffic(t *testing.T) {
	var clock simulatedClock
	h := newHost(t, 0, 1000, 0, clock.set)
	stats := h.run(2000, chats(4, 300))
	require.InDelta(t, finding(t, stats, "space").Gain, stats.Value(metrics.FindingGain, "space"), 0)
	for range 2 {
		clock.pass(5 * time.Minute)
		stats = h.run(500, func() []lookup.Key { return prompt(0, 5) })
	}
	require.Zero(t, stats.Value(metrics.FindingGain))
	require.NotEmpty(t, h.Stats().Findings())
}

func TestWithNoFindingTheAdviceSaysWhatNewCanHide(t *testing.T) {
	stats := newHost(t, 0, 100_000, 0).run(500, chats(5, 50))
	require.Empty(t, stats.Findings())
	require.Regexp(t, "^Nearly all .* early in the prompt, .* other engines", stats.Advice())
}

func TestOneFailedLoadDoesNotClaimEveryUnusedChunk(t *testing.T) {
	tracker := newTracker(t, withPrimary(1000))
	tracker.ChunksStored(1, prompt(0, 10))
	for range 2000 {
		serve(tracker, tiering.Reuse{Tokens: 160, Computed: prompt(0, 10)})
	}
	tracker.StartPromotion(1, 1).Finish(jobs.Result{Err: errDisk})
	require.Empty(t, tracker.Stats().Findings())
	require.Contains(t, tracker.Stats().Advice(), "sat unused")
}

func TestOneFailedStoreDoesNotMakeASheddingTierAFailingOne(t *testing.T) {
	tracker := newTracker(t, withPrimary(1000), withDetector(&fakeDetector{}))
	tracker.ChunksStored(1, prompt(1, 10))
	tracker.StartCascade(1, 1).Finish(jobs.Result{Err: errDisk})
	for range 50 {
		serve(tracker, tiering.Reuse{Tokens: 160, Computed: prompt(0, 10)})
		require.False(t, tracker.AdmitStore(1, 10))
		tracker.ChunksLost(1, prompt(0, 10), tiering.Refused)
	}
	require.Equal(t, "slow-tier", tracker.Stats().Findings()[0].Remedy)
	for range 2 {
		tracker.StartCascade(1, 1).Finish(jobs.Result{Err: errDisk})
	}
	require.Equal(t, "failing-tier", tracker.Stats().Findings()[0].Remedy)
}

func TestACacheThatIsALittleSmallerThanItsCapacityStillLacksSpace(t *testing.T) {
	h := newHost(t, 2000, 0, 0)
	h.tiers[0].size, h.mistakes = 1700, []mistake{"no usage"} // Running requests take the rest.
	stats := h.run(1500, chats(1, 150))
	require.InDelta(t, hitRate(newHost(t, 16_000, 0, 0).run(1500, chats(1, 150)))-hitRate(stats), finding(t, stats, "space").Gain, 0.015)
}

func TestTiersThatShareNoChunkAddUp(t *testing.T) {
	tracker := newTracker(t, withPrimary(1000), func(c *tiering.Config) { c.Tiers = c.Tiers[:1] })
	tracker.SetUsage(1, tiering.Usage{CapacityChunks: 3000})
	tracker.ChunksStored(tiering.Primary, prompt(0, 1000))
	tracker.ChunksStored(1, prompt(1, 2000))
	require.InDelta(t, 4000, tracker.Stats().Value(metrics.CacheSize), 0)
	tracker.ChunksStored(1, prompt(0, 1000))
	require.InDelta(t, 3000, tracker.Stats().Value(metrics.CacheSize), 0)
}

func TestClearingATierAboveOneThatKeepsItsChunksLeavesTheCurve(t *testing.T) {
	h := newHost(t, 0, 100, 1000)
	h.serve(prompt(0, 10))
	h.TierCleared(tiering.Primary)
	h.serve(prompt(0, 10))
	require.InDelta(t, 0.5, hitRates(h.Stats())[2], 0)
}

func TestAGPUOnlyEngineHasACurveThatItsClearsEmpty(t *testing.T) {
	h, next := newHost(t, 4000, 0, 0), chats(6, 50)
	for range 20 {
		h.run(60, next)
		h.clear()
	}
	stats := h.Stats()
	for _, point := range stats.CapacityCurve()[2:] {
		require.InDelta(t, 1-stats.Value(metrics.ComputedChunks)/float64(stats.Requested()), point.HitRate, 1e-9)
	}
	fullness, known := stats.Tier(tiering.Device).Fullness()
	require.True(t, known)
	require.Zero(t, fullness)
	require.NotContains(t, stats.String(), "primary")
}

// warm gives a tracker enough new keys to thin out its samples.
func warm(tracker *tiering.MetricsTracker, keys int) {
	for text := range keys / 10_000 {
		text := prompt(1<<30+text, 10_000)
		request := tracker.NewRequest(nil) //nolint:staticcheck // A nil context is an untraced one.
		request.Touch(text)
		request.Served(tiering.Reuse{Tokens: len(text) * chunkTokens, Computed: text})
		request.Finish()
		tracker.ChunksStored(tiering.Primary, text)
		tracker.ChunksEvicted(text)
	}
	tracker.TakeStats()
}

func TestAFewHotPromptsGetTheirCauseOnAWarmTracker(t *testing.T) {
	testenv.WithoutRace(t)
	for _, primary := range []int{5000, 10_000_000} {
		t.Run(fmt.Sprint(primary), func(t *testing.T) {
			t.Parallel()
			h, texts, worst := newHost(t, 0, primary, 0, withCurve(1<<30)), 0, 0.0
			warm(h.MetricsTracker, min(primary*20, 2_000_000))
			for seed := range 20 {
				for _, c := range []struct{ rounds, own int }{{5, 0}, {5, 8}, {20, 8}, {4, 100}} {
					if h.mistakes = nil; seed%2 == 1 {
						h.mistakes = []mistake{"stores before Served"}
					}
					first := texts
					texts += 16
					for range c.rounds {
						for hot := range 16 {
							texts++
							keys := append(prompt(first+hot, 32), prompt(texts, c.own)...)
							h.serve(keys)
							h.lose(keys, tiering.Expired)
						}
					}
					texts++
					want := float64(32*(c.rounds-1)) / float64((32+c.own)*c.rounds)
					got := shareOf(h.TakeStats(), "expired")
					require.InDelta(t, want, got, 0.05, "seed %d, %+v", seed, c)
					worst = max(worst, math.Abs(got-want))
				}
			}
			t.Logf("the worst error is %.1f points", 100*worst)
		})
	}
}

func TestAWindowsCurveIsCloseOrLeftOut(t *testing.T) {
	testenv.WithoutRace(t)
	tracker, random, shown := newTracker(t, withPrimary(65_536)), rand.New(rand.NewPCG(1, 1)), 0
	for seed := range 20 {
		warm(tracker, 100_000)
		requests, seen := 200<<(seed%7), map[int]bool{}
		for i := range requests {
			hot := random.IntN(64)
			seen[hot] = true
			touch(tracker, append(prompt(seed<<20+hot, 8), prompt(seed<<20+64+i, 2)...))
		}
		for _, point := range tracker.TakeStats().CapacityCurve() {
			require.InDelta(t, 0.8*(1-float64(len(seen))/float64(requests)), point.HitRate, 0.05, "%d requests", requests)
			shown++
		}
	}
	require.NotZero(t, shown)
	require.Len(t, tracker.Stats().CapacityCurve(), 9)
}

func TestAPrefillAddsUpItsSteps(t *testing.T) {
	prefill := tiering.Prefill{Keys: keyRange(0, 7), Tokens: 100, ChunkTokens: 16, Class: "chat"}
	prefill.Found(tiering.Device, 0, 1)
	prefill.Found(2, 2, 1)
	prefill.Found(tiering.Primary, 0, 3) // A later step finds again what the first ones did.
	prefill.Found(1, 6, 1<<30)
	prefill.Found(-2, 3, 1)
	prefill.Found(1, -1, 5)
	require.Equal(t, tiering.Reuse{Tokens: 100, Device: 16, Tiers: []int{16, 4, 16}, Computed: keyRange(3, 3), Class: "chat"}, prefill.Reuse())
	require.Zero(t, new(tiering.Prefill).Reuse())
}
