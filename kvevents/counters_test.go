package kvevents_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/eventtest"
	"github.com/tierstat/tierstat/kvevents"
	"github.com/tierstat/tierstat/metrics"
)

func servedBy(s metrics.Snapshot) map[string]uint64 {
	tiers := map[string]uint64{"prompt": s.Reuse().PromptTokens}
	for _, tier := range s.Reuse().Tiers {
		tiers[tier.Label] = tier.Tokens
	}
	return tiers
}

func TestCountersAloneGiveTheHitRateByTier(t *testing.T) {
	for name, c := range map[string]struct {
		counters kvevents.Counters
		want     map[string]uint64
	}{
		"SGLang": {
			kvevents.Counters{PromptTokens: 100, DeviceTokens: 20, HostTokens: 10, StorageTokens: 5},
			map[string]uint64{"prompt": 100, device: 20, primary: 10, "1:storage": 5},
		},
		"vLLM":          {kvevents.Counters{PromptTokens: 100, ExternalTokens: 35}, map[string]uint64{"prompt": 100, device: 0, "1:external": 35}},
		"a decode node": {kvevents.Counters{PromptTokens: 100, PeerTokens: 35}, map[string]uint64{"prompt": 100, device: 0, "1:peer": 35}},
		"only a total":  {kvevents.Counters{PromptTokens: 100, UnsplitTokens: 35}, map[string]uint64{"prompt": 100, "1:unknown": 35}},
	} {
		o := observer(t, kvevents.Config{})
		c.counters.BlockTokens, c.counters.DeviceBlocks = 64, 500
		o.SetCounters(c.counters)
		got := o.Stats()
		assert.Equal(t, c.want, servedBy(got), name)
		assert.Equal(t, 500.0, got.Value(metrics.TierCapacityChunks, device), name)
		assert.Empty(t, doubts(got), name)
		for series := range got.All() {
			assert.NotRegexp(t, "computed|stored|tier_chunks|capacity_misses", series.Metric.String(), "only events tell that")
		}
	}
}

func TestTotalsGoOnWhenTheEngineRestarts(t *testing.T) {
	o, started := observer(t, kvevents.Config{}), time.Unix(1.7e9, 0)
	for _, c := range []kvevents.Counters{
		{PromptTokens: 100, DeviceTokens: 50, Started: started},
		{PromptTokens: 110, DeviceTokens: 55, Started: started.Add(time.Second)},
		{PromptTokens: 20, DeviceTokens: 1},
		{PromptTokens: 30, DeviceTokens: 2, Started: started.Add(time.Hour)},
		{PromptTokens: 40, DeviceTokens: 3, Started: started.Add(2 * time.Hour)},
	} {
		o.SetCounters(c)
	}
	assert.Equal(t, map[string]uint64{"prompt": 180, device: 60}, servedBy(o.Stats()))
}

// The cut's GPU lacked 4,172 blocks, of which 194 came from RAM and 376 from storage.
var cutCounters = kvevents.Counters{Engine: kvevents.VLLM, PromptTokens: 80_000, DeviceTokens: 14_400, ExternalTokens: 570 * 16, BlockTokens: 16}

func TestEventsSplitWhatTheEngineCounts(t *testing.T) {
	batches := cut(t, "vllm-fs-silent")
	alone := observer(t, kvevents.Config{}, batches...).Stats()
	total := cutCounters
	total.DeviceTokens, total.ExternalTokens, total.UnsplitTokens = 0, 0, total.DeviceTokens+total.ExternalTokens
	for _, counters := range []kvevents.Counters{cutCounters, total} {
		o := observer(t, kvevents.Config{}, batches...)
		o.SetCounters(counters)
		got := o.Stats()
		assert.Equal(t, map[string]uint64{"prompt": 80_000, device: 14_400, primary: 194 * 16, "1:storage": 376 * 16}, servedBy(got))
		assert.Empty(t, doubts(got))
		assert.EqualValues(t, 5000, got.Requested())
		assert.EqualValues(t, 5000-900-570, got.Value(metrics.ComputedChunks), "generated text is no part of a prompt")
		assert.InDelta(t, (900+4172*alone.CapacityCurve()[0].HitRate)/5000, got.CapacityCurve()[0].HitRate, 1e-9)
	}
}

func TestTheEnginesCountWinsAndRaisesADoubt(t *testing.T) {
	batches := cut(t, "vllm-fs-silent")
	silent := without(t, batches, func(e event) bool { return e["medium"] == "CPU" })
	o := observer(t, kvevents.Config{CurveBlocks: []int{400, 4000}}, silent...)
	assert.Contains(t, o.String(), "a connector that sends no events")
	assert.Contains(t, finding(o.Stats(), "space").Text, "NIXL")
	o.SetCounters(cutCounters)
	assert.Equal(t, map[string]uint64{"prompt": 80_000, device: 14_400, "1:external": 570 * 16}, servedBy(o.Stats()))
	assert.Equal(t, []string{"unseen_loads"}, doubts(o.Stats()))
	assert.Contains(t, o.Stats().Advice(), "NIXL")
	assert.Empty(t, o.Stats().Findings())

	o = observer(t, kvevents.Config{}, cut(t, "sglang-p64-agents-write-back")...)
	o.SetCounters(kvevents.Counters{Engine: kvevents.SGLang, PromptTokens: 200_000, DeviceTokens: 75_000, HostTokens: 64})
	assert.Equal(t, 64.0, o.Stats().Value(metrics.CachedTokens, primary))
	assert.Contains(t, doubts(o.Stats()), "fewer_loads")
}

func TestHistoryBeforeALateJoinDoesNotDiluteTheCurve(t *testing.T) {
	batches := cut(t, "vllm-fs-silent")
	history := kvevents.Counters{PromptTokens: 1e12, DeviceTokens: 9e11, ExternalTokens: 1e10}
	o := observer(t, kvevents.Config{})
	o.SetCounters(history)
	o.Missed()
	feed(t, o, batches...)
	history.PromptTokens, history.DeviceTokens = history.PromptTokens+80_000, history.DeviceTokens+14_400
	o.SetCounters(history)
	assert.EqualValues(t, 5000, o.Stats().Requested())
	assert.Equal(t, history.PromptTokens, o.Stats().Reuse().PromptTokens)
	assert.EqualValues(t, 1e10, o.Stats().Value(metrics.CachedTokens, "1:external"), "events cannot say where those came from")
}

func TestAReplayAfterTheFirstReadingEndsAtTheSameCurve(t *testing.T) {
	batches := cut(t, "vllm-fs-silent")
	want, o := observer(t, kvevents.Config{}, batches...), observer(t, kvevents.Config{})
	want.SetCounters(cutCounters)
	var before metrics.Snapshot
	for some := range slices.Chunk(batches, 20) {
		o.SetCounters(cutCounters)
		feed(t, o, some...)
		now := o.Stats()
		for series := range before.All() {
			if series.Metric.Describe().Kind == metrics.KindCounter {
				labels := slices.Collect(maps.Values(maps.Collect(series.Labels())))
				if len(labels) == 2 {
					labels = []string{series.Tier, series.Variant}
				}
				require.GreaterOrEqual(t, now.Value(series.Metric, labels...), series.Value, "%v fell", series.ID)
			}
		}
		before = now
	}
	o.SetCounters(cutCounters)
	assert.InDelta(t, want.Stats().CapacityCurve()[0].HitRate, o.Stats().CapacityCurve()[0].HitRate, 0.005)
	assert.Empty(t, doubts(o.Stats()))
}

func countersOf(r eventtest.Recording) kvevents.Counters {
	return kvevents.Counters{PromptTokens: uint64(r.PromptTokens), DeviceTokens: uint64(r.GPUHitTokens), ExternalTokens: uint64(r.CPULoadedTokens)}
}

func TestWithCountersTheCurveIsOfPromptTokens(t *testing.T) {
	for _, name := range []string{"vllm-lru", "sglang-p64-write-through", "sglang-p1-write-through"} {
		want := eventtest.RecordingsIn(t, "engines")[name]
		o := observer(t, kvevents.Config{CurveBlocks: slices.Collect(maps.Keys(want.LoadedTokensWith))})
		o.SetCounters(kvevents.Counters{})
		feed(t, o, eventtest.Read(t, want.Path)...)
		o.SetCounters(countersOf(want))
		got := o.Stats()
		assert.Empty(t, doubts(got), name)
		require.Len(t, got.CapacityCurve(), len(want.LoadedTokensWith), name)
		for _, point := range got.CapacityCurve() {
			assert.InDelta(t, (want.GPUHitTokens+want.LoadedTokensWith[int(point.Chunks)])/want.PromptTokens, point.HitRate, 0.015, name)
		}
		best := slices.Max(slices.Collect(maps.Values(want.LoadedTokensWith)))
		assert.InDelta(t, (best-want.CPULoadedTokens)/want.PromptTokens, finding(got, "space").Gain, 0.015, name)
	}
}

func TestACountThatOneReadingLacksIsNotCountedAgain(t *testing.T) {
	o := observer(t, kvevents.Config{})
	o.SetCounters(kvevents.Counters{PromptTokens: 100, DeviceTokens: 20, HostTokens: 10})
	o.SetCounters(kvevents.Counters{PromptTokens: 110, HostTokens: 9})
	o.SetCounters(kvevents.Counters{PromptTokens: 120, DeviceTokens: 25, HostTokens: 12})
	assert.Equal(t, map[string]uint64{"prompt": 120, device: 25, primary: 12}, servedBy(o.Stats()))
}

func TestARunWithoutEventsDoesNotDiluteTheNextRunsCurve(t *testing.T) {
	o := observer(t, kvevents.Config{})
	o.SetCounters(kvevents.Counters{PromptTokens: 1e9})
	o.SetCounters(kvevents.Counters{PromptTokens: 1e9 + 1e6})
	o.SetCounters(kvevents.Counters{})
	feed(t, o, cut(t, "vllm-fs-silent")...)
	o.SetCounters(cutCounters)
	assert.EqualValues(t, 5000, o.Stats().Requested())
}

func TestARanksEvenShareIsNotHeldAgainstItsEvents(t *testing.T) {
	for shared, want := range map[bool][]string{true: nil, false: {"unseen_loads"}} {
		o := observer(t, kvevents.Config{}, cut(t, "vllm-fs-silent")...)
		o.SetCounters(kvevents.Counters{PromptTokens: 80_000, DeviceTokens: 14_400, HostTokens: 30_000, Shared: shared})
		assert.Equal(t, want, doubts(o.Stats()))
	}
}

func TestAHybridModelsPoolIsNotOneGroupsCapacity(t *testing.T) {
	o := observer(t, kvevents.Config{}, cut(t, "hybrid")...)
	want := o.Stats().Value(metrics.TierCapacityChunks, device)
	o.SetCounters(kvevents.Counters{BlockTokens: eventtest.BlockTokens, DeviceBlocks: 9999})
	assert.Equal(t, want, o.Stats().Value(metrics.TierCapacityChunks, device))
}

func TestWithoutEventsTheAdviceAsksForThem(t *testing.T) {
	o := observer(t, kvevents.Config{})
	o.SetCounters(cutCounters)
	assert.Contains(t, o.Stats().Advice(), "KV events")
}
