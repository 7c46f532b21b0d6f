package kvevents_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/eventtest"
	"github.com/tierstat/tierstat/kvevents"
	"github.com/tierstat/tierstat/metrics"
)

const (
	device  = "device"
	primary = "0:primary"
)

func observer(tb testing.TB, config kvevents.Config, batches ...[]byte) *kvevents.Observer {
	tb.Helper()
	o, err := kvevents.NewObserver(config)
	require.NoError(tb, err)
	feed(tb, o, batches...)
	return o
}

func feed(tb testing.TB, o *kvevents.Observer, batches ...[]byte) {
	tb.Helper()
	for _, batch := range batches {
		require.NoError(tb, o.Feed(batch))
	}
}

// cut returns the first batches of a recording.
func cut(tb testing.TB, name string) [][]byte {
	tb.Helper()
	return eventtest.Read(tb, "testdata/"+name+".msgpack.gz")
}

func doubts(s metrics.Snapshot) (checks []string) {
	for _, doubt := range s.Doubts() {
		checks = append(checks, doubt.Check)
	}
	return checks
}

func finding(s metrics.Snapshot, remedy string) metrics.Finding {
	for _, f := range s.Findings() {
		if f.Remedy == remedy {
			return f
		}
	}
	return metrics.Finding{}
}

func fromStorage(s metrics.Snapshot) float64 {
	return s.Value(metrics.CachedTokens) - s.Value(metrics.CachedTokens, device) - s.Value(metrics.CachedTokens, primary)
}

// wholeStreams returns every recorded engine that announces its blocks.
func wholeStreams(tb testing.TB) map[string]eventtest.Recording {
	tb.Helper()
	all := eventtest.Recordings(tb)
	maps.Copy(all, eventtest.RecordingsIn(tb, "engines"))
	delete(all, "sglang-feb-p64-write-through")
	for name, fleet := range eventtest.RecordingsIn(tb, "fleets") {
		for i, engine := range fleet.Engines {
			if name != "round-robin-unseeded" {
				all[fmt.Sprint(name, "-", i)] = engine
			}
		}
	}
	return all
}

// setUpDoubts are the streams whose set-up raises a doubt. No other may ever raise one.
var setUpDoubts = map[string]string{
	"sglang-lora-minimal": "repeated_stores", "sglang-p64-agents-write-back": "write_back", "vllm-threshold": "few_stores",
}

func TestWholeRecordingsAgreeWithTheirEngines(t *testing.T) {
	// This engine loaded two blocks that its GPU held already.
	unseenTokens := map[string]float64{"affine-0": 32}
	// SGLang announces nothing when it computes a block that RAM holds, and its adapters share hashes.
	unseenOnGPU := map[string]float64{"sglang-p1-write-through": 9, "sglang-p64-agents-write-back": 6, "sglang-lora-minimal": 4}
	// These are not LRU. In vllm-agents, requests wait for room, and refresh their blocks in RAM unseen meanwhile.
	curveError := map[string]float64{"vllm-arc": 0.03, "sglang-p64-selective": 0.032, "vllm-agents": 0.07}
	for name, want := range wholeStreams(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			again := want.LoadedTokensWith
			if again == nil {
				again = want.LoadedTokensWithRAMAlone
			}
			o := observer(t, kvevents.Config{CurveBlocks: slices.Collect(maps.Keys(again))})
			raised := map[string]bool{}
			for some := range slices.Chunk(eventtest.Read(t, want.Path), 50) {
				feed(t, o, some...)
				for _, check := range doubts(o.Stats()) {
					raised[check] = true
				}
			}
			got := o.Stats()
			assert.Equal(t, setUpDoubts[name], strings.Join(slices.Sorted(maps.Keys(raised)), " "))
			assert.Equal(t, setUpDoubts[name], strings.Join(doubts(got), " "))
			assert.Equal(t, want.GPUStoredBlocks, got.Value(metrics.RequestedChunks))
			assert.Equal(t, want.GPUStoredBlocks, got.Value(metrics.StoredChunks, device))
			assert.Equal(t, want.GPUStoredBlocks, got.Value(metrics.CachedTokens)/want.BlockTokens+got.Value(metrics.ComputedChunks))
			assert.Equal(t, want.CPULoadedTokens-unseenTokens[name], got.Value(metrics.CachedTokens))
			assert.Equal(t, want.StorageLoadedTokens, fromStorage(got))
			if want.GPUBlocksAtEnd != nil {
				assert.Equal(t, *want.GPUBlocksAtEnd-unseenOnGPU[name], got.Value(metrics.TierChunks, device))
			}
			if want.CPUBlocksAtEnd != nil && name != "sglang-lora-minimal" {
				assert.Equal(t, *want.CPUBlocksAtEnd, got.Value(metrics.TierChunks, primary))
			}
			if len(again) == 0 || !got.CurveFits() {
				return
			}
			share := func(tokens float64) float64 { return tokens / want.BlockTokens / want.GPUStoredBlocks }
			require.Len(t, got.CapacityCurve(), len(again))
			space, kept := finding(got, "space"), false
			for _, point := range got.CapacityCurve() {
				rate := share(again[int(point.Chunks)])
				assert.InDelta(t, rate, point.HitRate, max(0.015, curveError[name]), "at %d blocks", point.Chunks)
				if strings.Contains(strings.ReplaceAll(space.Text, ",", ""), fmt.Sprintf(" %d chunks", point.Chunks)) {
					kept = assert.InDelta(t, rate-share(want.CPULoadedTokens), space.Gain, 0.03, space.Text)
				}
			}
			assert.Equal(t, want.StorageLoadedTokens == 0, kept, "more RAM helps unless storage has it all")
		})
	}
}

func TestAThresholdIsFoundAndSpoilsTheCurve(t *testing.T) {
	got := observer(t, kvevents.Config{}, cut(t, "vllm-threshold")...).Stats()
	require.NotEmpty(t, got.Findings())
	assert.Equal(t, "admission", got.Findings()[0].Remedy)
	assert.Contains(t, got.Findings()[0].Text, "store_threshold")
	assert.Zero(t, finding(got, "space"))
	assert.False(t, got.CurveFits())
}

// The figures come from counting each cut's events with a few lines of Python.
func TestCutsOfRecordings(t *testing.T) {
	for name, want := range map[string]struct{ blockTokens, stored, loaded, fromStorage, onGPU, inCPU float64 }{
		"offload":                      {16, 6822, 157, 0, 1196, 5000},
		"described":                    {16, 4160, 0, 0, 2996, 4160},
		"chunks-of-4":                  {16, 4160, 0, 0, 2996, 4160}, // the same run as described
		"hybrid":                       {16, 2028, 0, 0, 1236, 2028},
		"digests":                      {16, 1200, 0, 0, 1196, 1200},
		"arrays":                       {16, 2579, 0, 0, 1196, 2579},
		"vllm-fs-silent":               {16, 4172, 570, 376, 495, 750},
		"vllm-threshold":               {16, 3224, 0, 0, 495, 7 + 2}, // so far only third blocks, which look like chunks of 3
		"sglang-p1-write-through":      {1, 7673, 624, 0, 3906, 6734},
		"sglang-p64-agents-write-back": {64, 1968, 840, 0, 410, 724},
		"sglang-paged":                 {64, 4889, 799, 581, 450, 725},
		"sglang-lora-minimal":          {64, 8, 0, 0, 4, 4}, // the engine loaded nothing
	} {
		got := observer(t, kvevents.Config{}, cut(t, name)...).Stats()
		assert.Equal(t, want.stored, got.Value(metrics.RequestedChunks), name)
		assert.Equal(t, want.loaded*want.blockTokens, got.Value(metrics.CachedTokens), name)
		assert.Equal(t, want.fromStorage*want.blockTokens, fromStorage(got), name)
		assert.Equal(t, want.onGPU, got.Value(metrics.TierChunks, device), name)
		assert.Equal(t, want.inCPU, got.Value(metrics.TierChunks, primary), name)
		assert.Equal(t, setUpDoubts[name], strings.Join(doubts(got), " "), name)
		assert.Zero(t, got.Value(metrics.Clears), name)
		assert.Equal(t, strings.HasPrefix(name, "sglang"), got.Value(metrics.EngineKind, "sglang") == 1, name)
	}
}

func TestPagesOfOneTokenGetUsefulSizesAndWords(t *testing.T) {
	o := observer(t, kvevents.Config{}, cut(t, "sglang-p1-write-through")...)
	assert.Contains(t, o.String(), "7,673 blocks of 1 token,")
	assert.Equal(t, 7673.0, o.Stats().Value(metrics.CapacityRequests, "32768"))
	assert.Equal(t, 7673.0, o.Stats().Value(metrics.CapacityRequests, "33554432"))
}

func TestAnOldHiCacheIsToldWhichVersionItNeeds(t *testing.T) {
	o := observer(t, kvevents.Config{}, cut(t, "sglang-feb-p64-write-through")...)
	assert.Contains(t, o.String(), "0.5.11")
	assert.Empty(t, doubts(o.Stats()), "an idle engine sends no more")
	o.SetCounters(kvevents.Counters{Engine: kvevents.SGLang, PromptTokens: 1279403, DeviceTokens: 229760, HostTokens: 93952, BlockTokens: 64})
	assert.Equal(t, []string{"no_events"}, doubts(o.Stats()))
	assert.Contains(t, o.Stats().Advice(), "0.5.11")
}

func TestTheCurveSaysWhereItMayBeLow(t *testing.T) {
	batches := cut(t, "vllm-fs-silent") // Its GPU holds up to 498 blocks.
	assert.Contains(t, observer(t, kvevents.Config{CurveBlocks: []int{1000, 8000}}, batches...).Stats().String(), "Under 1,494 chunks")
	assert.NotContains(t, observer(t, kvevents.Config{CurveBlocks: []int{4000, 8000}}, cut(t, "offload")...).Stats().String(), "points low")
}
