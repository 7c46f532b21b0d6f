package kvevents_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/eventtest"
	"github.com/tierstat/tierstat/kvevents"
	"github.com/tierstat/tierstat/metrics"
)

type event = eventtest.Event

var (
	batch     = eventtest.Batch
	stored    = eventtest.Stored
	offloaded = eventtest.Offloaded
	removed   = eventtest.Removed
	span      = eventtest.Span

	// These stand for calls, in a list of events.
	missed    = event{"call": "Missed"}
	restarted = event{"call": "Restarted"}
)

// play feeds each event as a batch of its own.
func play(tb testing.TB, config kvevents.Config, events ...event) *kvevents.Observer {
	tb.Helper()
	o := observer(tb, config)
	for _, e := range events {
		switch e["call"] {
		case "Missed":
			o.Missed()
		case "Restarted":
			o.Restarted()
		default:
			feed(tb, o, batch(e))
		}
	}
	return o
}

// figures lists what is not zero, in blocks, such as "loaded 0:primary" and "computed new".
type figures map[string]float64

func figuresOf(s metrics.Snapshot) figures {
	names := map[metrics.Metric]string{
		metrics.CachedTokens: "loaded", metrics.ComputedChunks: "computed", metrics.TierChunks: "holds",
		metrics.Clears: "clears", metrics.Incomplete: "incomplete",
	}
	all := figures{}
	for series := range s.All() {
		if series.Metric == metrics.CachedTokens {
			series.Value, series.Variant = series.Value/eventtest.BlockTokens, ""
		}
		if name := names[series.Metric]; name != "" && series.Value != 0 {
			all[name+" "+series.Tier+series.Variant] = series.Value
		}
	}
	return all
}

func inGroup(e event, group int, kind string) event {
	return e.With("group_idx", group).With("kv_cache_spec_kind", kind)
}

func TestRules(t *testing.T) {
	// Blocks 1 to 4 were computed and offloaded, and have left the GPU.
	inCPU := func(events ...event) []event {
		return append([]event{stored("GPU", 1, 2, 3, 4), offloaded("CPU", 3, 1, 4, 2), removed("GPU", 4, 3, 2, 1)}, events...)
	}
	// Blocks 1 to 8 are in two chunks, whose events name only blocks 4 and 8.
	inChunks := func(events ...event) []event {
		return append([]event{stored("GPU", span(1, 8)...), offloaded("CPU", 8, 4), removed("GPU", span(1, 8)...)}, events...)
	}
	described := []event{inGroup(stored("GPU", span(1, 40)...), 0, "full_attention"), removed("GPU", span(1, 40)...)}
	for first := uint64(1); first < 40; first += 4 {
		described = append(described, inGroup(stored("CPU", span(first, first+3)...), 0, "full_attention"))
	}
	for name, c := range map[string]struct {
		events []event
		want   figures
	}{
		"leading blocks that a lower tier holds are loaded": {
			inCPU(stored("GPU", 1, 2, 9)),
			figures{"computed new": 5, "loaded 0:primary": 2, "holds device": 3, "holds 0:primary": 4},
		},
		"blocks after a hole are unused": {
			inCPU(removed("CPU", 2), stored("GPU", 1, 2, 3, 4)),
			figures{"computed new": 4, "computed evicted": 1, "computed unused": 2, "loaded 0:primary": 1, "holds device": 4, "holds 0:primary": 3},
		},
		"so are those in the next step of the same prompt": {
			inCPU(removed("CPU", 1), stored("GPU", 1, 2), stored("GPU", 3).After(2), stored("GPU", 4).After(3)),
			figures{"computed new": 4, "computed evicted": 1, "computed unused": 3, "holds device": 4, "holds 0:primary": 3},
		},
		"but a later prompt that hits the GPU loads them": {
			inCPU(removed("CPU", 1), stored("GPU", 1, 2), stored("GPU", 3).After(2), removed("GPU", 3), stored("GPU", 3).After(2)),
			figures{"computed new": 4, "computed evicted": 1, "computed unused": 2, "loaded 0:primary": 1, "holds device": 3, "holds 0:primary": 3},
		},
		"a load may follow a block that no lower tier held": {
			inCPU(removed("CPU", 1), stored("GPU", 1), stored("GPU", 2, 3).After(1)),
			figures{"computed new": 4, "computed evicted": 1, "loaded 0:primary": 2, "holds device": 3, "holds 0:primary": 3},
		},
		"without offloading, what the GPU evicted is computed again": {
			[]event{stored("GPU", 1, 2), removed("GPU", 2), stored("GPU", 2).After(1)},
			figures{"computed new": 2, "computed evicted": 1, "holds device": 2},
		},
		"a block that is stored twice is removed twice, and puts its tier in doubt": {
			inCPU(offloaded("CPU", 1, 2), removed("CPU", 1, 2, 2)),
			figures{"computed new": 4, "holds 0:primary": 3, "incomplete 0:primary": 1},
		},
		"a load is credited to the first tier that holds it": {
			inCPU(offloaded("STORAGE", 1, 2, 3, 4), removed("CPU", 3, 4), stored("GPU", 1, 2, 3)),
			figures{"computed new": 4, "loaded 0:primary": 2, "loaded 1:storage": 1, "holds device": 3, "holds 0:primary": 2, "holds 1:storage": 4},
		},
		"a promoted block is credited to where it was found, once": {
			inCPU(offloaded("STORAGE", 1), removed("CPU", 1), offloaded("CPU", 1), stored("GPU", 1), removed("GPU", 1), stored("GPU", 1)),
			figures{"computed new": 4, "loaded 0:primary": 1, "loaded 1:storage": 1, "holds device": 1, "holds 0:primary": 4, "holds 1:storage": 1},
		},
		"media are known in any case, and none is the GPU": {
			[]event{
				stored("", 1).With("medium", nil), stored("cpu_pinned", 1), removed("gpu", 1), stored("Disk", 2), stored("DISK", 3), stored("gpu", 1, 2),
			},
			figures{"computed new": 1, "loaded 0:primary": 1, "loaded 1:disk": 1, "holds device": 2, "holds 0:primary": 1, "holds 1:disk": 2},
		},
		"a block that enters RAM from nowhere came from storage": {
			inCPU(offloaded("CPU", 5, 6), stored("GPU", 1, 2, 3, 4, 5, 6), removed("GPU", 6), stored("GPU", 6).After(5)),
			figures{"computed new": 4, "loaded 0:primary": 5, "loaded 1:storage": 2, "holds device": 6, "holds 0:primary": 6},
		},
		"a block that the GPU holds was not loaded": {
			inCPU(stored("GPU", 1, 2), stored("GPU", 2).After(1), removed("GPU", 2)),
			figures{"computed new": 4, "computed unused": 1, "loaded 0:primary": 2, "holds device": 2, "holds 0:primary": 4},
		},
		"a report of a prompt's hits changes nothing": {
			[]event{stored("GPU", 1, 2), offloaded("CPU", 1, 2), stored("GPU", 1, 2), stored("GPU", 1), removed("GPU", 2, 1)},
			figures{"computed new": 2, "holds 0:primary": 2},
		},
		"parts of a block are not counted": {
			[]event{
				stored("GPU", 1), stored("GPU", 77).After(1).With("block_size", 4), removed("GPU", 77), stored("GPU", 2).After(1),
			},
			figures{"computed new": 2, "holds device": 2},
		},
		"not even before the first whole one": {
			[]event{stored("GPU", 77).With("block_size", 4), stored("GPU", 1), removed("GPU", 77)},
			figures{"computed new": 1, "holds device": 1},
		},
		"SGLang's reset empties RAM too, and its first is none": {
			[]event{eventtest.Cleared, stored("GPU", 1), stored("CPU_PINNED", 1), eventtest.Cleared, stored("GPU", 1)},
			figures{"computed new": 1, "computed cleared": 1, "holds device": 1, "clears device": 1, "clears 0:primary": 1},
		},

		"a chunk's blocks come and go with its last": {
			inChunks(removed("CPU", 8), stored("GPU", span(1, 8)...)),
			figures{"computed new": 8, "computed evicted": 4, "loaded 0:primary": 4, "holds device": 8, "holds 0:primary": 4},
		},
		"part of a chunk is not loaded": {
			inChunks(stored("GPU", 1, 2, 3, 4, 5, 6, 99)),
			figures{"computed new": 9, "computed unused": 2, "loaded 0:primary": 4, "holds device": 7, "holds 0:primary": 8},
		},
		"nor is part of a chunk whose blocks are listed": {
			append(described, inGroup(stored("GPU", 1, 2, 3, 4, 5, 6, 99), 0, "full_attention")),
			figures{"computed new": 41, "computed unused": 2, "loaded 0:primary": 4, "holds device": 7, "holds 0:primary": 40},
		},
		"listed blocks are no chunks if their number varies": {
			slices.Concat([]event{stored("CPU", 77, 78, 79).With("group_idx", 0)}, described, []event{stored("GPU", 1, 2)}),
			figures{"computed new": 40, "loaded 0:primary": 2, "holds device": 2, "holds 0:primary": 43},
		},
		"blocks that two chunks share stay until both have gone": {
			inChunks(stored("GPU", 1, 2, 3, 4, 5, 6, 17, 18), offloaded("CPU", 18), removed("CPU", 8)),
			figures{"computed new": 10, "computed unused": 2, "loaded 0:primary": 4, "holds device": 8, "holds 0:primary": 8},
		},
		"a chunk from storage is known by its last block until it is loaded": {
			inChunks(offloaded("CPU", 14), stored("GPU", 11, 12, 13, 14, 15)),
			figures{"computed new": 9, "loaded 1:storage": 4, "holds device": 5, "holds 0:primary": 12},
		},
		"a chunk that turns out smaller loses the blocks before it": {
			[]event{stored("GPU", span(1, 5)...), offloaded("CPU", 4), offloaded("CPU", 5)},
			figures{"computed new": 5, "holds device": 5, "holds 0:primary": 2},
		},
		"a chunk may be announced after its blocks have left the GPU": {
			inChunks(stored("GPU", 11, 12, 13, 14), removed("GPU", 14, 13, 12, 11), offloaded("CPU", 14)),
			figures{"computed new": 12, "holds 0:primary": 12},
		},
		"even the first chunk": {
			[]event{stored("GPU", 1, 2, 3, 4), removed("GPU", 4, 3, 2, 1), offloaded("CPU", 4)},
			figures{"computed new": 4, "holds 0:primary": 4},
		},
		"or after a reset": {
			inChunks(stored("GPU", 11, 12, 13, 14), eventtest.Cleared, offloaded("CPU", 14), removed("CPU", 8)),
			figures{"computed new": 12, "holds 0:primary": 8, "clears device": 1},
		},
		"older vLLM gives a chunk's size in tokens": {
			[]event{stored("GPU", span(1, 8)...), offloaded("CPU", 8).With("block_size", 32)},
			figures{"computed new": 8, "holds device": 8, "holds 0:primary": 2},
		},
		"a tier with hashes of its own is incomplete": {
			[]event{stored("GPU", 1), stored("CPU", 77).With("block_size", 256)},
			figures{"computed new": 1, "holds device": 1, "holds 0:primary": 1, "incomplete 0:primary": 1},
		},

		"a removal shows that a tier survived a reset": {
			inCPU(eventtest.Cleared, stored("GPU", 1, 2), removed("CPU", 4)),
			figures{"computed new": 4, "loaded 0:primary": 2, "holds device": 2, "holds 0:primary": 3, "clears device": 1},
		},
		"so does an older prefix that it passes over": {
			inCPU(eventtest.Cleared, stored("GPU", 1, 2, 9), offloaded("CPU", 9)),
			figures{"computed new": 5, "loaded 0:primary": 2, "holds device": 3, "holds 0:primary": 5, "clears device": 1},
		},
		"a store may be announced after its block has left the GPU": {
			inCPU(eventtest.Cleared, stored("GPU", 1, 2), removed("GPU", 2, 1), offloaded("CPU", 1, 2)),
			figures{"computed new": 4, "computed cleared": 2, "holds 0:primary": 2, "clears device": 1, "clears 0:primary": 1},
		},
		"a second store shows that it was wiped": {
			inCPU(eventtest.Cleared, stored("GPU", 1, 2), offloaded("CPU", 1, 2), stored("GPU", 3).After(2)),
			figures{"computed new": 4, "computed cleared": 3, "holds device": 3, "holds 0:primary": 2, "clears device": 1, "clears 0:primary": 1},
		},
		"so does turning over without the removal of an older block": {
			inCPU(eventtest.Cleared, offloaded("CPU", span(101, 200)...), removed("CPU", span(101, 200)...)),
			figures{"computed new": 4, "clears device": 1, "clears 0:primary": 1},
		},
		"until then no load is counted": {
			inCPU(eventtest.Cleared, stored("GPU", 1, 2)),
			figures{"computed new": 4, "holds device": 2, "holds 0:primary": 4, "clears device": 1, "incomplete 0:primary": 1},
		},
		"a restart empties memory, and may leave storage": {
			inCPU(offloaded("STORAGE", 1, 2), restarted, stored("GPU", 1, 2, 3), removed("STORAGE", 2)),
			figures{
				"computed new": 4, "computed cleared": 1, "loaded 1:storage": 2, "holds device": 3, "holds 1:storage": 1,
				"clears device": 1, "clears 0:primary": 1,
			},
		},
		"a promotion shows that it did": {
			inCPU(offloaded("STORAGE", 1, 2), restarted, offloaded("CPU", 1), stored("GPU", 1)),
			figures{
				"computed new": 4, "loaded 1:storage": 1, "holds device": 1, "holds 0:primary": 1, "holds 1:storage": 2,
				"clears device": 1, "clears 0:primary": 1,
			},
		},

		"after a gap, an older block is neither loaded nor computed": {
			inCPU(missed, stored("GPU", 1, 2)),
			figures{"computed new": 4, "holds device": 2, "incomplete device": 1, "incomplete 0:primary": 1},
		},
		"nor is one before it, which may have arrived in the gap": {
			inCPU(removed("CPU", 1), missed, stored("GPU", 1, 2, 3)),
			figures{"computed new": 4, "holds device": 3, "incomplete device": 1, "incomplete 0:primary": 1},
		},
		"a prefix that the tier passes over is in it": {
			[]event{
				missed, stored("GPU", 1, 2, 3, 4), offloaded("CPU", 3, 4), removed("GPU", 4, 3, 2, 1), stored("GPU", 1, 2, 3, 4),
			},
			figures{"computed new": 4, "loaded 0:primary": 4, "holds device": 4, "holds 0:primary": 4, "incomplete 0:primary": 1},
		},
		"what RAM takes from an incomplete GPU did not come from storage": {
			[]event{missed, offloaded("CPU", 1), stored("GPU", 1)},
			figures{"loaded 0:primary": 1, "holds device": 1, "holds 0:primary": 1, "incomplete 0:primary": 1, "incomplete device": 1},
		},
		"nor did a block that the GPU turns out to have held": {
			[]event{stored("GPU", 9), removed("GPU", 9), offloaded("CPU", 1), removed("GPU", 1), stored("GPU", 1)},
			figures{"computed new": 1, "loaded 0:primary": 1, "holds device": 1, "holds 0:primary": 1},
		},
		"a prefix that the tier has just removed is not in it": {
			[]event{missed, stored("GPU", 1, 2, 3, 4), removed("CPU", 2), offloaded("CPU", 3, 4)},
			figures{"computed new": 4, "holds device": 4, "holds 0:primary": 2, "incomplete 0:primary": 1, "incomplete device": 1},
		},
		"a tier that has turned over is complete again": {
			[]event{stored("GPU", 1, 2), missed, stored("GPU", 3, 4), removed("GPU", 3, 4), stored("GPU", 1)},
			figures{"computed new": 4, "computed evicted": 1, "holds device": 1},
		},
		"storage that never removes keeps its blocks over a gap": {
			inCPU(offloaded("STORAGE", 1), missed, stored("GPU", 1)),
			figures{
				"computed new": 4, "loaded 1:storage": 1, "holds device": 1, "holds 1:storage": 1,
				"incomplete device": 1, "incomplete 0:primary": 1, "incomplete 1:storage": 1,
			},
		},
		"a first removal of an unknown block shows a late join": {
			[]event{removed("GPU", 7), stored("GPU", 1), offloaded("CPU", 1)},
			figures{"computed new": 1, "holds device": 1, "holds 0:primary": 1, "incomplete device": 1, "incomplete 0:primary": 1},
		},
		"more of them do not hold back a tier that has turned over": {
			[]event{missed, stored("GPU", 1, 2), removed("GPU", 1, 2), removed("CPU", 7)},
			figures{"computed new": 2, "incomplete 0:primary": 1},
		},
		"one after a known block changes nothing": {
			inCPU(removed("GPU", 7)),
			figures{"computed new": 4, "holds 0:primary": 4},
		},
		"storage may have blocks from before the engine started": {
			inCPU(removed("STORAGE", 7)),
			figures{"computed new": 4, "holds 0:primary": 4, "incomplete 1:storage": 1},
		},

		"an event that names no group is of group 0": {
			[]event{stored("GPU", 1, 2), inGroup(stored("GPU", 3), 0, "full_attention"), removed("GPU", 1).With("group_idx", 0)},
			figures{"computed new": 3, "holds device": 2},
		},
		"a full-attention group that comes late replaces the first": {
			[]event{inGroup(stored("GPU", 2, 3), 0, "sliding_window"), inGroup(stored("GPU", 1, 2, 3), 1, "full_attention")},
			figures{"computed new": 3, "holds device": 3},
		},
		"a hybrid model loads what the GPU holds, as another group may lack it": {
			[]event{
				inGroup(stored("GPU", 1, 2, 3), 0, "full_attention"), inGroup(stored("GPU", 3), 1, "sliding_window"),
				offloaded("CPU", 1, 2, 3), removed("GPU", 3), stored("GPU", 1, 2, 3),
			},
			figures{"computed new": 3, "loaded 0:primary": 3, "holds device": 3, "holds 0:primary": 3},
		},
		"after a gap, a block that returns may be in a chunk that was never seen": {
			inChunks(missed, stored("GPU", 11, 12), removed("GPU", 12, 11), stored("GPU", 11, 12)),
			figures{"computed new": 10, "holds device": 2, "incomplete 0:primary": 1, "incomplete device": 1},
		},
		"a model with only a sliding window is followed": {
			[]event{inGroup(stored("GPU", 1, 2), 0, "sliding_window")},
			figures{"computed new": 2, "holds device": 2},
		},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, figuresOf(play(t, kvevents.Config{}, c.events...).Stats()))
		})
	}
}

func TestAStoreOfSeveralBlocksStandsAloneInItsBatch(t *testing.T) {
	o := observer(t, kvevents.Config{}, batch(stored("CPU", 3, 4), stored("GPU", 1, 2), stored("GPU", 3, 4).After(2)))
	assert.Equal(t, figures{"computed new": 2, "loaded 1:storage": 2, "holds device": 4, "holds 0:primary": 2}, figuresOf(o.Stats()))
}

func TestOnlyAFullAttentionGroupIsFollowed(t *testing.T) {
	o := observer(t, kvevents.Config{}, batch(
		inGroup(stored("GPU", 2, 3), 0, "sliding_window"),
		inGroup(stored("GPU", 1, 2, 3), 1, "mla_attention"),
		inGroup(stored("GPU", 1, 2, 3), 2, "full_attention"),
		removed("GPU", 2).With("group_idx", 0),
	))
	assert.Equal(t, figures{"computed new": 3, "holds device": 3}, figuresOf(o.Stats()))
	assert.Contains(t, o.String(), "Only KV cache group 1, a full-attention group, is counted")
}

func TestSnapshotHasOnlyWhatEventsTell(t *testing.T) {
	o := play(t, kvevents.Config{}, stored("GPU", 1, 2), offloaded("CPU", 1, 2), removed("GPU", 2))
	for series := range o.Stats().All() {
		assert.NotRegexp(t, "vllm:|prompt_tokens|bytes", series.Metric.String())
		assert.NotContains(t, series.Tier, "spare")
	}
	_, known := o.Stats().HitRate()
	assert.False(t, known)

	fullness, known := o.Stats().Tier(-1).Fullness()
	assert.True(t, known, "a tier that evicts has been full")
	assert.Equal(t, 0.5, fullness)
	_, known = o.Stats().Tier(0).Fullness()
	assert.False(t, known, "a tier that has not evicted may have any size")
	o.Missed()
	_, known = o.Stats().Tier(-1).Fullness()
	assert.False(t, known)
	assert.Contains(t, o.String(), `incomplete until "0:primary" has turned over`)
	feed(t, o, batch(stored("GPU", span(100, 400)...)))
	assert.Regexp(t, `(?s)incomplete +incomplete.*too early`, o.Stats().String())
}

func TestSizesInBytesWaitForTheBlockSize(t *testing.T) {
	config := kvevents.Config{CurveBlocks: []int{3000}, CurveBytes: []int64{1 << 30}, TokenBytes: 1 << 10}
	o := play(t, config, offloaded("CPU", 9), stored("GPU", 1, 2))
	assert.Equal(t, []metrics.CapacityPoint{{Chunks: 3000, LowerBound: true}, {Chunks: 65536, LowerBound: true}}, o.Stats().CapacityCurve())
	assert.Equal(t, 2.0*16*1024, o.Stats().Value(metrics.TierBytes, device))
	assert.Contains(t, o.String(), "1 GiB")

	o.Restarted()
	feed(t, o, batch(stored("GPU", 1).With("block_size", 8)))
	assert.EqualValues(t, 131072, o.Stats().CapacityCurve()[1].Chunks, "a restart can change the block size")
}

func TestCountsBeginAgainWhenARestartChangesTheBlockSize(t *testing.T) {
	o := play(t, kvevents.Config{}, offloaded("CPU", 1), stored("GPU", 1), restarted, stored("GPU", 1).With("block_size", 1))
	assert.Contains(t, o.String(), "and 0.0% of them were loaded")
}

func TestTheClockIsTheBatches(t *testing.T) {
	o := observer(t, kvevents.Config{}, eventtest.BatchAt(1000, 0, stored("GPU", 1)), eventtest.BatchAt(1090, 0, removed("GPU", 1)))
	stats := o.Stats()
	assert.InEpsilon(t, 90, stats.Histogram(metrics.EvictionAge, device).Quantile(0.5).Seconds(), 0.1)
	assert.Equal(t, []time.Time{time.Unix(1000, 0), time.Unix(1090, 0)}, []time.Time{stats.Start(), stats.End()})
}

func TestPastMaxBlocksTheLargestTierIsForgotten(t *testing.T) {
	o := play(t, kvevents.Config{MaxBlocks: 100}, stored("GPU", 1, 2), offloaded("STORAGE", span(101, 198)...))
	err := o.Feed(batch(offloaded("STORAGE", 199)))
	require.ErrorIs(t, err, kvevents.ErrLimit)
	assert.ErrorContains(t, err, "more than 100 blocks")
	assert.Equal(t, figures{"computed new": 2, "holds device": 2, "incomplete 1:storage": 1}, figuresOf(o.Stats()))
}

func TestMediaPastTheLimitAreLeftOut(t *testing.T) {
	events := []event{stored("GPU", 1)}
	for i := range 4 {
		events = append(events, stored(fmt.Sprintf("disk\x1b\xff%d", i), 1))
	}
	o := observer(t, kvevents.Config{})
	require.ErrorIs(t, o.Feed(batch(events...)), kvevents.ErrLimit)
	assert.Len(t, o.Stats().Tiers(), 3)
	assert.Equal(t, 1.0, o.Stats().Value(metrics.TierChunks, device))
	o.Missed()
	assert.False(t, strings.ContainsAny(o.String(), "\x1b"), "a medium's name must not steer a terminal")
}

func TestBadConfigsAreRefused(t *testing.T) {
	for field, config := range map[string]kvevents.Config{
		"CurveBlocks": {CurveBlocks: []int{5, 0}},
		"CurveBytes":  {CurveBytes: []int64{1 << 30}},
		"TokenBytes":  {TokenBytes: -1},
		"MaxBlocks":   {MaxBlocks: -1},
	} {
		_, err := kvevents.NewObserver(config)
		assert.ErrorContains(t, err, field)
	}
}

func TestStatsMayBeReadWhileBatchesArrive(t *testing.T) {
	o := observer(t, kvevents.Config{})
	var readers sync.WaitGroup
	readers.Go(func() {
		for range 50 {
			stats := o.Stats()
			assert.Equal(t, stats.Value(metrics.RequestedChunks), stats.Value(metrics.StoredChunks, device))
		}
	})
	feed(t, o, cut(t, "offload")...)
	readers.Wait()
}

// Events that no engine would send, such as prompts that loop, must still give sane figures.
func TestAnyOrderOfEventsKeepsTheFiguresSane(t *testing.T) {
	t.Parallel()
	const hashes = 24
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		o := observer(t, kvevents.Config{CurveBlocks: []int{8}})
		var before metrics.Snapshot
		for range 40 {
			var events []event
			for range random.IntN(5) {
				first := random.Uint64N(hashes - 4)
				some, medium := span(first, first+random.Uint64N(5)), []string{"GPU", "GPU", "CPU", "CPU", "DISK"}[random.IntN(5)]
				kinds := []event{
					stored(medium, some...), stored(medium, some...).After(random.Uint64N(hashes)), inGroup(stored(medium, some...), 0, "mamba"),
					offloaded(medium, first/4*4+3), offloaded("CPU", first).With("block_size", 64), removed(medium, some...), removed(medium, first/4*4+3),
				}
				events = append(events, kinds[random.IntN(len(kinds))])
			}
			switch random.IntN(20) {
			case 0:
				o.Missed()
			case 1:
				o.Restarted()
			case 2:
				events = append(events, eventtest.Cleared)
			}
			feed(t, o, batch(events...))
			now := o.Stats()
			require.LessOrEqual(t, now.Value(metrics.CachedTokens)/eventtest.BlockTokens+now.Value(metrics.ComputedChunks), now.Value(metrics.RequestedChunks), "seed %d", seed)
			require.LessOrEqual(t, now.Value(metrics.TierChunks), 3.0*hashes, "seed %d", seed)
			require.GreaterOrEqual(t, now.Value(metrics.CachedTokens), before.Value(metrics.CachedTokens), "seed %d", seed)
			before = now
		}
	}
}

func TestAnAnswerThatAPromptContinuesEntersTheCurve(t *testing.T) {
	got := play(t, kvevents.Config{}, stored("GPU", 1, 2), stored("GPU", 3).After(2), stored("GPU", 4, 5).After(3),
		removed("GPU", span(1, 5)...), stored("GPU", span(1, 5)...)).Stats()
	assert.Equal(t, 0.5, got.CapacityCurve()[0].HitRate)
}
