package kvevents_test

import (
	"bytes"
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tinylib/msgp/msgp"

	"github.com/tierstat/tierstat/internal/testkit/eventtest"
	"github.com/tierstat/tierstat/kvevents"
	"github.com/tierstat/tierstat/metrics"
)

// healing follows a stream from a late join at a batch, or with that batch cut short, beside an
// observer that sees all. It returns the tokens that were loaded while no events were said to be
// missing, and by how many it was wrong then.
func healing(t *testing.T, batches [][]byte, at int, join bool) (loaded, wrong float64) {
	t.Helper()
	config := kvevents.Config{CurveBlocks: []int{100}}
	whole, partial := observer(t, config, batches[:at+1]...), observer(t, config)
	if join {
		partial.Missed()
	} else {
		feed(t, partial, batches[:at]...)
		require.Error(t, partial.Feed(batches[at][:len(batches[at])/2]))
	}
	wholeStart, partialStart := whole.Stats(), partial.Stats()
	wholeBefore, partialBefore, markedBefore := wholeStart, partialStart, true
	for some := range slices.Chunk(batches[at+1:], 10) {
		feed(t, whole, some...)
		feed(t, partial, some...)
		want, got := whole.Stats(), partial.Stats()
		require.LessOrEqual(t, got.Value(metrics.CachedTokens)-partialStart.Value(metrics.CachedTokens),
			want.Value(metrics.CachedTokens)-wholeStart.Value(metrics.CachedTokens), "it invented a load")
		marked := slices.Contains(doubts(got), "missed_events")
		require.Equal(t, marked, got.Value(metrics.Incomplete, device)+got.Value(metrics.Incomplete, primary) > 0)
		if !marked && !markedBefore {
			want, got := want.Minus(wholeBefore), got.Minus(partialBefore)
			loaded += want.Value(metrics.CachedTokens)
			wrong += max(math.Abs(want.Value(metrics.CachedTokens)-got.Value(metrics.CachedTokens)), math.Abs(fromStorage(want)-fromStorage(got)))
		}
		wholeBefore, partialBefore, markedBefore = want, got, marked
	}
	return loaded, wrong
}

func TestALateJoinOrABrokenBatchIsMarkedUntilItHeals(t *testing.T) {
	batches := cut(t, "vllm-fs-silent")
	for _, join := range []bool{true, false} {
		loaded, wrong := healing(t, batches, 20, join)
		assert.Positive(t, loaded)
		assert.Zero(t, wrong)
	}
}

func TestWholeRecordingsHeal(t *testing.T) {
	all := wholeStreams(t)
	for _, name := range []string{
		"offload", "chunks-of-4", "hybrid", "vllm-lru", "vllm-agents", "vllm-fs", "shared-fs-0",
		"sglang-p1-write-through", "sglang-p64-selective", "sglang-p64-agents-write-back", "sglang-p64-flush", "sglang-paged",
	} {
		batches := eventtest.Read(t, all[name].Path)
		for at, join := range map[int]bool{len(batches) / 10: true, len(batches) / 5: false} {
			t.Run(fmt.Sprint(name, " ", at), func(t *testing.T) {
				t.Parallel()
				loaded, wrong := healing(t, batches, at, join)
				assert.Positive(t, loaded, "it never healed")
				assert.LessOrEqual(t, wrong, loaded/100)
			})
		}
	}
}

func TestALostResetInventsNoLoadAndNoCapacity(t *testing.T) {
	want := eventtest.Recordings(t)["reset-all"]
	o := observer(t, kvevents.Config{})
	for _, payload := range eventtest.Read(t, want.Path) {
		if bytes.Contains(payload, []byte("AllBlocksCleared")) {
			require.Error(t, o.Feed(payload[:len(payload)-1]))
			require.Equal(t, []string{"missed_events"}, doubts(o.Stats()))
		} else {
			feed(t, o, payload)
		}
	}
	assert.LessOrEqual(t, o.Stats().Value(metrics.CachedTokens), want.CPULoadedTokens)
	assert.Contains(t, []float64{0, *want.CPUBlocksAtEnd}, o.Stats().Value(metrics.TierCapacityChunks, primary))
}

// pass is a prompt that enters the GPU and leaves it again.
func pass(blocks []uint64, between ...event) []byte {
	computed := stored("GPU").With("block_hashes", blocks).With("token_ids", []int{1})
	return batch(slices.Concat([]event{computed}, between, []event{removed("GPU", blocks...)})...)
}

func TestAHotSetThatNeverLeavesRAMKeepsALateJoinInDoubt(t *testing.T) {
	const prompt, hot, cold = 8, 30, 20 // RAM holds hot+cold prompts.
	blocks := func(i uint64) []uint64 { return span(i*prompt, (i+1)*prompt-1) }
	for _, withHotSet := range []bool{true, false} {
		o := observer(t, kvevents.Config{})
		o.Missed()
		for i := uint64(hot + cold); i < hot+12*cold; i++ {
			feed(t, o, pass(blocks(i), removed("CPU", blocks(i-cold)...), offloaded("CPU", blocks(i)...)))
			for n := uint64(0); withHotSet && n < 3; n++ {
				feed(t, o, pass(blocks((3*i+n)%hot)))
			}
		}
		assert.Equal(t, withHotSet, slices.Contains(doubts(o.Stats()), "missed_events"))
		assert.Empty(t, o.Stats().Findings())
	}
}

func TestRAMThatRemovesWhatItNeverStoredIsInDoubt(t *testing.T) {
	o := observer(t, kvevents.Config{})
	for i := range uint64(20) {
		prompt := span(100*i, 100*i+9)
		feed(t, o, pass(prompt, offloaded("CPU", prompt...), removed("CPU", prompt...), removed("CPU", span(100*i+10, 100*i+14)...)))
	}
	assert.Equal(t, []string{"missed_events"}, doubts(o.Stats()))
}

func TestAPrefixThatWasInRAMAllAlongRaisesTheDoubtAgain(t *testing.T) {
	o := play(t, kvevents.Config{}, missed)
	feed(t, o, pass(span(1, 4), offloaded("CPU", span(1, 4)...)), batch(removed("CPU", span(1, 4)...)))
	require.Empty(t, doubts(o.Stats()))
	feed(t, o, batch(stored("GPU", span(11, 20)...), offloaded("CPU", 20)))
	assert.Equal(t, []string{"missed_events"}, doubts(o.Stats()))
}

func TestALateStoreOfADeducedPrefixIsNoSecondCopy(t *testing.T) {
	got := play(t, kvevents.Config{}, missed, stored("GPU", 1, 2, 3, 4), offloaded("CPU", 3, 4), offloaded("CPU", 1), removed("CPU", 1)).Stats()
	assert.Equal(t, 3.0, got.Value(metrics.TierChunks, primary))
	assert.Equal(t, []string{"missed_events"}, doubts(got))
}

func TestRAMThatIsFullOfKnownBlocksIsComplete(t *testing.T) {
	o := play(t, kvevents.Config{}, missed)
	o.SetCounters(kvevents.Counters{BlockTokens: eventtest.BlockTokens, HostBlocks: 4})
	feed(t, o, pass(span(1, 3), offloaded("CPU", 1, 2, 3)))
	require.Equal(t, 1.0, o.Stats().Value(metrics.Incomplete, primary))
	feed(t, o, pass(span(4, 4), offloaded("CPU", 4)))
	assert.Zero(t, o.Stats().Value(metrics.Incomplete, primary))
}

func TestSGLangsAdaptersAreNoticedOnTheGPUAlone(t *testing.T) {
	prompt := eventtest.Encode(1.75e9, list{list{"BlockStored", list{int64(math.MinInt64)}, nil, list{1}, 1, nil, "GPU"}})
	assert.Equal(t, []string{"repeated_stores"}, doubts(observer(t, kvevents.Config{}, prompt, prompt).Stats()))
}

// without returns a stream that lacks some of its events.
func without(tb testing.TB, batches [][]byte, unwanted func(e event) bool) (rest [][]byte) {
	tb.Helper()
	for _, payload := range batches {
		decoded, _, err := msgp.ReadIntfBytes(payload)
		require.NoError(tb, err)
		parts := decoded.(list)
		parts[1] = slices.DeleteFunc(parts[1].(list), func(e any) bool { return unwanted(e.(map[string]any)) })
		rest = append(rest, eventtest.Encode(parts...))
	}
	return rest
}

func TestATierThatAnnouncesNoRemovalIsInDoubt(t *testing.T) {
	batches := without(t, cut(t, "vllm-fs-silent"), func(e event) bool { return e["type"] == "BlockRemoved" && e["medium"] == "CPU" })
	got := observer(t, kvevents.Config{}, batches...).Stats()
	assert.Equal(t, []string{"no_removals"}, doubts(got))
	assert.Empty(t, got.Findings())
	assert.LessOrEqual(t, got.Value(metrics.CachedTokens), (570.0-376)*eventtest.BlockTokens, "RAM supplied no more")
}

func TestMemoryStaysWithinASidecars(t *testing.T) {
	eventtest.Recordings(t) // It takes seconds, so it runs with the other long tests.
	const prompt = 1000
	for medium, c := range map[string]struct {
		blocks uint64
		doubts []string
	}{"CPU": {4_000_000, []string{"no_removals"}}, "CPU_PINNED": {1_500_000, []string{"missed_events"}}} {
		before := liveBytes()
		o := observer(t, kvevents.Config{})
		if medium == "CPU_PINNED" {
			o.Missed() // A late join needs the most memory.
		}
		for first := uint64(0); first < c.blocks; first += prompt {
			blocks := span(first, first+prompt-1)
			feed(t, o, pass(blocks, stored(medium).With("block_hashes", blocks).With("token_ids", []int{1})))
		}
		assert.Less(t, liveBytes()-before, 50e6, medium)
		assert.Equal(t, c.doubts, doubts(o.Stats()), medium)
		feed(t, o, batch(removed(medium, c.blocks-1)))
		assert.Equal(t, []string{"missed_events"}, doubts(o.Stats()), "a tier that does remove was only large")
	}
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func TestSGLangsStorageThatAnnouncesNoRemovalIsNotBlamedOnAdapters(t *testing.T) {
	page := func(medium string) []byte {
		return eventtest.Encode(1.75e9, list{list{"BlockStored", list{int64(math.MinInt64)}, nil, list{1}, 1, nil, medium}})
	}
	for medium, want := range map[string]string{"DISK": "no_removals", "CPU_PINNED": "repeated_stores"} {
		assert.Equal(t, []string{want}, doubts(observer(t, kvevents.Config{}, page("GPU"), page(medium), page(medium)).Stats()), medium)
	}
}

func TestTotalsStillNameUnknownBlocksOnceTheDoubtHasCleared(t *testing.T) {
	const note = "whether 25.0% of those blocks were loaded or computed"
	o := observer(t, kvevents.Config{}, pass(span(1, 4), offloaded("CPU", span(1, 4)...)))
	assert.NotContains(t, o.String(), "loaded or computed")
	o.Missed()
	feed(t, o, pass(span(1, 4)), batch(removed("CPU", span(1, 4)...)))
	for _, prompt := range [][]uint64{span(11, 14), span(21, 24)} {
		feed(t, o, pass(prompt, offloaded("CPU", prompt...)), batch(removed("CPU", prompt...)))
	}
	require.Empty(t, doubts(o.Stats()))
	assert.Contains(t, o.String(), note)
}

func TestEvictionsAfterALateJoinGiveNoCapacityOnceTheTierIsCleared(t *testing.T) {
	got := play(t, kvevents.Config{}, missed, stored("GPU", 1, 2), removed("GPU", 2), eventtest.Cleared, stored("GPU", 3)).Stats()
	assert.Zero(t, got.Value(metrics.TierCapacityChunks, device))
}
