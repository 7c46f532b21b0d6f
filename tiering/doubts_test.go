package tiering_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

func failedChecks(s metrics.Snapshot) (checks []string) {
	for _, doubt := range s.Doubts() {
		checks = append(checks, doubt.Check)
	}
	return checks
}

func TestEachWiringMistakeRaisesADoubtThatNamesTheCall(t *testing.T) {
	for _, c := range []struct {
		mistakes    []mistake
		check, call string
		disk        int
	}{
		{[]mistake{"slots as keys"}, "curve", "hashes", 0},
		{[]mistake{"Touch after the stores"}, "order", "call Touch", 0},
		{[]mistake{"Touch with each step's chunks"}, "tokens", "Touch the whole prompt", 0},
		{[]mistake{"a request for each step"}, "curve", "call Touch once", 0},
		{[]mistake{"Touch with the misses"}, "tokens", "Touch the whole prompt", 0},
		{[]mistake{"Touch with the misses", "no Computed"}, "tokens", "Touch the whole prompt", 0},
		{[]mistake{"no Touch", "stores before Served"}, "order", "before ChunksStored", 0},
		{[]mistake{"other keys as Computed"}, "keys", "the same key", 0},
		{[]mistake{"other keys as contents"}, "keys", "the same key", 0},
		{[]mistake{"Touch with other keys"}, "keys", "the same key", 0},
		{[]mistake{"evictions twice"}, "contents", "ChunksLost once", 0},
		{[]mistake{"evictions never"}, "contents", "ChunksLost once", 0},
		{[]mistake{"evictions never", "no usage"}, "contents", "ChunksLost once", 800},
		{[]mistake{"evictions for the wrong tier"}, "contents", "its own tier", 800},
		{[]mistake{"Finish before Served"}, "late", "Served before Finish", 0},
		{[]mistake{"Reuse in chunks"}, "tokens", "in tokens", 0},
		{[]mistake{"Reuse in chunks", "no Computed"}, "curve", "does not fit", 0},
		{[]mistake{"Tiers like Config.Tiers"}, "tokens", "Tiers[0]", 800},
		{[]mistake{"the whole prompt as Computed"}, "tokens", "only the chunks that missed", 0},
		{[]mistake{"the whole prompt as Computed", "no Touch"}, "tokens", "only the chunks that missed", 0},
		{[]mistake{"usage in tokens"}, "usage", "1600.0%", 0},
		{[]mistake{"usage and capacity in tokens"}, "usage", "SetUsage", 0},
	} {
		t.Run(fmt.Sprint(c.mistakes), func(t *testing.T) {
			t.Parallel()
			h, next := newHost(t, 0, 400, c.disk), chats(1, 50)
			h.mistakes = c.mistakes
			stats := h.run(500, next)
			require.Contains(t, failedChecks(stats), c.check)
			require.Contains(t, fmt.Sprint(stats.Doubts()), c.call)
			require.Equal(t, stats.Doubts()[0].Text, stats.Advice())
			require.Empty(t, stats.Findings())

			var decoded metrics.Snapshot
			text, err := json.Marshal(stats)
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(text, &decoded))
			require.Equal(t, stats.Doubts(), decoded.Doubts())

			h.mistakes = nil
			h.clear()
			h.run(250, next)
			require.Empty(t, failedChecks(h.run(250, next)), "the doubt clears once the host is mended")
		})
	}
}

func TestAHitOfOneChunkIsEnoughToShowAMistake(t *testing.T) {
	for _, m := range []mistake{"", "Reuse in chunks", "the whole prompt as Computed", "Touch with the misses"} {
		h, text := newHost(t, 0, 2000, 0), 0
		h.mistakes = []mistake{m}
		stats := h.run(300, func() []lookup.Key { text++; return append(prompt(0, 1), prompt(text, 2+text%80)...) })
		require.Equal(t, m != "", stats.Value(metrics.FailedChecks, "tokens") > 0, m)
	}
}

func TestHitsThatEndInsideAChunkRaiseNoDoubt(t *testing.T) {
	tracker, random := newTracker(t, withPrimary(0)), rand.New(rand.NewPCG(1, 1))
	for text := range 2000 {
		tokens := 1 + random.IntN(1<<random.IntN(12))
		keys, cached := prompt(text, (tokens+text/1000*(chunkTokens-1))/chunkTokens), random.IntN(min(tokens, 40))
		request := tracker.NewRequest(t.Context())
		request.Touch(keys)
		request.Served(tiering.Reuse{Tokens: tokens, Device: cached, Computed: keys[cached/chunkTokens:]})
		request.Finish()
		if text%100 == 99 {
			require.Empty(t, tracker.Stats().Doubts())
		}
	}
}

func TestATouchOnArrivalBeforeALongQueueRaisesADoubt(t *testing.T) {
	h, turn := newHost(t, 0, 1500, 0), 0
	h.mistakes = []mistake{"Touch on arrival"}
	stats := h.run(2000, func() []lookup.Key { turn++; return prompt(turn/4, 20+turn%4) })
	require.Equal(t, []string{"curve"}, failedChecks(stats))
	require.False(t, stats.CurveFits())
	require.Contains(t, stats.Advice(), "leaves the queue")
}

func TestAHostThatIsWiredRightlyRaisesNoDoubt(t *testing.T) {
	optional := []mistake{"no Touch", "no Served", "no Computed", "no contents", "only evictions", "no usage"}
	for seed := range uint64(21) {
		random := rand.New(rand.NewPCG(seed, 2))
		sizes := [][3]int{{0, 1500, 0}, {0, 300, 4000}, {800, 0, 0}, {500, 2000, 0}, {200, 600, 100_000}, {0, 9000, 0}, {3000, 1000, 0}}[seed%7]
		h, next := newHost(t, sizes[0], sizes[1], sizes[2]), chats(seed, 20+random.IntN(400))
		for _, m := range optional {
			if random.IntN(4) == 0 {
				h.mistakes = append(h.mistakes, m)
			}
		}
		if !h.makes("no Touch") && random.IntN(2) == 0 {
			h.mistakes = append(h.mistakes, "stores before Served")
		}
		aborted, short, every := random.IntN(20), random.IntN(50), 1<<random.IntN(11)
		t.Run(fmt.Sprint(seed, sizes, h.mistakes), func(t *testing.T) {
			t.Parallel()
			for i := range 2048 {
				switch luck := random.IntN(100); {
				case luck < aborted && !h.makes("no Touch"):
					touch(h.MetricsTracker, next())
				case luck >= 100-short:
					serve(h.MetricsTracker, tiering.Reuse{Tokens: 1 + random.IntN(chunkTokens-1)})
				case random.IntN(1000) == 0:
					h.clear()
				default:
					h.serve(next())
				}
				if (i+1)%max(every, 16) == 0 {
					require.Empty(t, h.Stats().Doubts(), "after %d requests", i)
				}
			}
		})
	}
}

func TestACheckThatThisReleaseDoesNotKnowIsStillADoubt(t *testing.T) {
	var stats metrics.Snapshot
	require.NoError(t, json.Unmarshal([]byte(`{"version":1,"series":[{"name":"tierstat_doubt","labels":{"check":"future"},"gauge":1}]}`), &stats))
	require.Equal(t, []string{"future"}, failedChecks(stats))
}
