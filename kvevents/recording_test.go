package kvevents_test

import (
	"fmt"
	"maps"
	"slices"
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

func TestWholeRecordingsAgreeWithVLLM(t *testing.T) {
	for name, want := range eventtest.Recordings(t) {
		t.Run(name, func(t *testing.T) {
			sizes := slices.Collect(maps.Keys(want.LoadedTokensWith))
			o := observer(t, kvevents.Config{CurveBlocks: sizes}, eventtest.Read(t, want.Path)...)
			got := o.Stats()
			t.Logf("loaded %v tokens; vLLM counted %v\n%s", got.Value(metrics.CachedTokens), want.CPULoadedTokens, o)
			assert.Equal(t, want.GPUStoredBlocks, got.Value(metrics.RequestedChunks))
			assert.Equal(t, want.GPUStoredBlocks, got.Value(metrics.StoredChunks, device))
			assert.Equal(t, want.GPUStoredBlocks, got.Value(metrics.CachedTokens)/16+got.Value(metrics.ComputedChunks))
			assert.InDelta(t, want.CPULoadedTokens, got.Value(metrics.CachedTokens, primary), 0.02*want.CPULoadedTokens)
			assert.Zero(t, got.Value(metrics.Incomplete))
			if want.GPUBlocksAtEnd != nil {
				assert.Equal(t, *want.GPUBlocksAtEnd, got.Value(metrics.TierChunks, device))
				assert.Equal(t, *want.CPUBlocksAtEnd, got.Value(metrics.TierChunks, primary))
			}
			if len(sizes) == 0 {
				return
			}
			require.Len(t, got.CapacityCurve(), len(sizes))
			for _, point := range got.CapacityCurve() {
				rate := want.LoadedTokensWith[int(point.Chunks)] / 16 / want.GPUStoredBlocks
				t.Logf("%d blocks: %.4f; vLLM had %.4f", point.Chunks, point.HitRate, rate)
				assert.InDelta(t, rate, point.HitRate, 0.015, "at %d blocks", point.Chunks)
			}
		})
	}
}

// cut returns the first batches of a recording.
func cut(tb testing.TB, name string) [][]byte {
	tb.Helper()
	return eventtest.Read(tb, "testdata/"+name+".msgpack.gz")
}

func TestALateJoinOrAGapInventsNoHitAndHeals(t *testing.T) {
	for name, recording := range eventtest.Recordings(t) {
		batches := eventtest.Read(t, recording.Path)
		for _, lost := range [][2]int{{0, len(batches) / 5}, {len(batches) / 4, len(batches)/4 + 1}, {len(batches) / 4, len(batches) * 2 / 5}} {
			t.Run(fmt.Sprint(name, lost), func(t *testing.T) {
				whole, partial := observer(t, kvevents.Config{}, batches[:lost[1]]...), observer(t, kvevents.Config{}, batches[:lost[0]]...)
				partial.Missed()
				wholeBefore, partialBefore := whole.Stats(), partial.Stats()
				for some := range slices.Chunk(batches[lost[1]:], 10) {
					feed(t, whole, some...)
					feed(t, partial, some...)
					want, got := whole.Stats(), partial.Stats()
					wantLoaded, gotLoaded := want.Minus(wholeBefore).Value(metrics.CachedTokens), got.Minus(partialBefore).Value(metrics.CachedTokens)
					require.LessOrEqual(t, gotLoaded, wantLoaded)
					for _, tier := range []string{device, primary} {
						wantHeld, gotHeld := want.Value(metrics.TierChunks, tier), got.Value(metrics.TierChunks, tier)
						require.LessOrEqual(t, gotHeld, wantHeld, tier)
						if gotHeld > 0 && got.Value(metrics.Incomplete, tier) == 0 {
							require.InEpsilon(t, wantHeld, gotHeld, 0.02, "%s is said to be complete", tier)
						}
					}
				}
				got := partial.Stats()
				assert.Zero(t, got.Value(metrics.Incomplete, device))
				if after := got.Minus(partialBefore).Tier(0); after.Stored > 4*uint64(after.Usage.Chunks) {
					assert.Zero(t, got.Value(metrics.Incomplete, primary))
				}
			})
		}
	}
}

// The figures come from counting each cut's events with a few lines of Python.
func TestCutsOfRecordings(t *testing.T) {
	for name, want := range map[string]struct{ stored, loaded, onGPU, inCPU float64 }{
		"offload":     {6822, 157, 1196, 5000},
		"described":   {4160, 0, 2996, 4160},
		"chunks-of-4": {4160, 0, 2996, 4160}, // the same run as described
		"hybrid":      {2028, 0, 1236, 2028},
		"digests":     {1200, 0, 1196, 1200},
		"arrays":      {2579, 0, 1196, 2579},
	} {
		got := observer(t, kvevents.Config{}, cut(t, name)...).Stats()
		assert.Equal(t, want.stored, got.Value(metrics.RequestedChunks), name)
		assert.Equal(t, want.loaded*eventtest.BlockTokens, got.Value(metrics.CachedTokens), name)
		assert.Equal(t, want.onGPU, got.Value(metrics.TierChunks, device), name)
		assert.Equal(t, want.inCPU, got.Value(metrics.TierChunks, primary), name)
	}
}
