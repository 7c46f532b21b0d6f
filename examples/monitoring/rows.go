package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/units"

	"github.com/tierstat/tierstat/metrics"
)

const byTier = "by (tier)"

func (s scope) tierRate(m metrics.Metric) string { return sum(byTier, s.rate(m)) }

// contentsRow is the row to which the hit-rate alert points.
const contentsRow = "What do the tiers hold, and why were chunks computed?"

// rows follow the order of an operator's questions.
func rows(s scope) []row {
	return []row{
		{"Is the cache helping?", helpingPanels(s)},
		{adviceRow, advicePanels(s)},
		{contentsRow, contentsPanels(s)},
		{routingRow, routingPanels(s)},
		{"Is a tier slow?", slownessPanels(s)},
		{"Is anything stuck or dropped?", troublePanels(s)},
		{"Would more RAM help, and do promotions pay?", capacityPanels(s)},
		{watchRow, watchPanels(s)},
	}
}

func helpingPanels(s scope) []panel {
	prompts, cached := s.promptTokens(), s.allTiers().cachedTokens()
	return []panel{{
		title: "Hit rate", unit: units.PercentUnit,
		about:   "The share of prompt tokens that were delivered from any tier. It covers engines that call Served, and vLLM and SGLang by their own counters, scraped or through watch. With none of these, it is empty.",
		queries: []query{{"all tiers", share(total(cached), total(prompts))}},
	}, {
		title: "Hit rate by tier", unit: units.PercentUnit,
		about:   "Each tier's part of the hit rate. vLLM's own counters tell only the GPU (device) from everything below it (external).",
		queries: []query{{"{{tier}}", shareOfTotal(sum(byTier, s.cachedTokens()), prompts)}},
	}, {
		title: "Hit rate by class", unit: units.PercentUnit,
		about:   "Each class's cached tokens over its own prompt tokens.",
		queries: []query{{"{{class}}", share(sum("by (class)", cached), sum("by (class)", prompts))}},
	}, {
		title: "Tokens", unit: units.CountsPerSecond,
		about: "Prompt tokens, and the tokens that each tier delivered. Engines that are watched by their events alone count here for the tiers below the GPU.",
		queries: []query{
			{"in prompts", total(prompts)},
			{"from {{tier}}", sum(byTier, s.reportedRate(metrics.CachedTokens))},
		},
	}, {
		title: "Hits per query", unit: units.PercentUnit,
		about:   "The share of lookups that found their chunk. It flatters the cache: a scan stops at its first miss, and a chunk that was found may never arrive.",
		queries: []query{{"{{tier}}", share(s.tierRate(metrics.ChunkHits), s.tierRate(metrics.ChunkQueries))}},
	}, {
		title: "Chunks requested and queried", unit: units.CountsPerSecond,
		about: "Chunks that requests wanted, and lookups in each tier. For an engine that is watched by its events alone, a requested chunk is one that the GPU lacked.",
		queries: []query{
			{"requested", total(s.reportedRate(metrics.RequestedChunks))},
			{"queried in {{tier}}", s.tierRate(metrics.ChunkQueries)},
		},
	}}
}

func contentsPanels(s scope) []panel {
	computed := s.rate(metrics.ComputedChunks)
	fullness := quotient(s.value(metrics.TierBytes), s.value(metrics.TierCapacityBytes)) + " or " +
		quotient(s.value(metrics.TierChunks), s.value(metrics.TierCapacityChunks))
	return []panel{{
		title: "Why chunks were computed", unit: units.PercentUnit,
		about: "Estimated shares of the computed chunks. new: no cache is known to have had it. elsewhere: another engine held it, so route by prefix. " +
			"evicted: add space. expired: lengthen the TTL. " +
			"refused: add write bandwidth or free space. failed: mend the tier. cleared: stop resetting it. unused: a tier held it, so look for failed or slow loads.",
		queries: []query{{"{{cause}}", shareOfTotal(sum("by (cause)", computed), computed)}},
	}, {
		title: "Fullness", unit: units.PercentUnit,
		about:   "The mean over the engines that report a capacity. A warm cache is full; that matters only if evicted chunks are computed again.",
		queries: []query{{"{{tier}}", atMostOne(fmt.Sprintf("avg %s (%s)", byTier, fullness))}},
	}, {
		title: "Chunks held", unit: units.Short,
		about:   "What each tier holds now.",
		queries: []query{{"{{tier}}", sum(byTier, s.value(metrics.TierChunks))}},
	}, {
		title: "Evictions and other losses", unit: units.CountsPerSecond,
		about:   "Chunks that left a tier, or never got into it.",
		queries: []query{{"{{tier}} {{reason}}", sum("by (tier, reason)", s.contentsRate(metrics.LostChunks))}},
	}, {
		title: "Eviction age", unit: units.Seconds,
		about: "How long a chunk had gone unused when it was evicted; an estimate. A conversation that pauses for longer finds nothing in that tier.",
		queries: []query{
			{"{{tier}} median", s.quantile(0.5, metrics.EvictionAge, "by (tier, le)")},
			{"{{tier}} p10", s.quantile(0.1, metrics.EvictionAge, "by (tier, le)")},
		},
	}, {
		title: "Stores and clears", unit: units.CountsPerSecond,
		about: "Chunks that entered each tier, and the times that it was emptied.",
		queries: []query{
			{"{{tier}} chunks stored", sum(byTier, s.reportedRate(metrics.StoredChunks))},
			{"{{tier}} clears", sum(byTier, s.contentsRate(metrics.Clears))},
		},
	}}
}

func slownessPanels(s scope) []panel {
	quantiles := func(m metrics.Metric) []query {
		return []query{
			{"{{tier}} median", s.quantile(0.5, m, "by (tier, le)")},
			{"{{tier}} p99", s.quantile(0.99, m, "by (tier, le)")},
		}
	}
	syncDelay := func(part string) string { return sum(byTier, s.histogramRate(metrics.LookupSyncDelay, part)) }
	return []panel{{
		title: "Promotion latency", unit: units.Seconds,
		about:   "From start to finish, with queueing, for successes and failures.",
		queries: quantiles(metrics.PromotionLatency),
	}, {
		title: "Time in a lookup", unit: units.Seconds,
		about: "What a query costs the scheduler. The first classic bucket ends at 10 µs; below that, read the mean.",
		queries: []query{
			{"{{tier}} mean", quotient(syncDelay("sum"), syncDelay("count"))},
			{"{{tier}} p99", s.quantile(0.99, metrics.LookupSyncDelay, "by (tier, le)")},
		},
	}, {
		title: "Wait after a retry", unit: units.Seconds,
		about:   "From a chunk's first retry to its answer. Empty while no tier answers Retry.",
		queries: quantiles(metrics.LookupAsyncDelay),
	}, {
		title: "Transfer speed", unit: units.BytesPerSecondIEC,
		about: "Bytes over the time spent moving them, without queueing. If latency rises while this holds, jobs are queueing.",
		queries: []query{
			{"{{tier}} read", quotient(s.tierRate(metrics.ReadBytes), s.tierRate(metrics.ReadTime))},
			{"{{tier}} write", quotient(s.tierRate(metrics.WriteBytes), s.tierRate(metrics.WriteTime))},
			{"to the device", quotient(total(s.rate(metrics.DeviceLoadBytes)), total(s.rate(metrics.DeviceLoadTime)))},
			{"from the device", quotient(total(s.rate(metrics.DeviceStoreBytes)), total(s.rate(metrics.DeviceStoreTime)))},
		},
	}, {
		title: "Throughput", unit: units.BytesPerSecondIEC,
		about: "Bytes that promotions read, that cascades wrote, and that moved between the primary tier and the device.",
		queries: []query{
			{"{{tier}} read", s.tierRate(metrics.ReadBytes)},
			{"{{tier}} write", s.tierRate(metrics.WriteBytes)},
			{"to the device", total(s.reportedRate(metrics.DeviceLoadBytes))},
			{"from the device", total(s.reportedRate(metrics.DeviceStoreBytes))},
		},
	}, {
		title: "Store latency per MiB", unit: units.Seconds,
		about:   "The backpressure detector's moving average, on the worst engine.",
		queries: []query{{"{{tier}}", worst(byTier, s.value(metrics.StoreLatency))}},
	}}
}

func troublePanels(s scope) []panel {
	return []panel{{
		title: "Oldest job", unit: units.Seconds,
		about:   "On the worst engine. A line that climbs steadily is a stuck job.",
		queries: []query{{"{{tier}} {{kind}}", worst("by (tier, kind)", s.value(metrics.OldestJobAge))}},
	}, {
		title: "Jobs in flight", unit: units.Short,
		about: "Promotions and cascades that have started and not finished.",
		queries: []query{
			{"{{tier}} promotions", sum(byTier, s.value(metrics.ActivePromotions))},
			{"{{tier}} cascades", sum(byTier, s.value(metrics.ActiveCascades))},
		},
	}, {
		title: "Primary tier pinned", unit: units.PercentUnit,
		about: "The share that jobs in flight hold, on the worst engine for each line. When it is full, promotions find no room.",
		queries: []query{
			{"all jobs", fmt.Sprintf("max(%s)", s.pinned())},
			{"{{tier}} promotions", atMostOne(worst(byTier, s.value(metrics.PrimaryWriteUsage)))},
			{"{{tier}} cascades", atMostOne(worst(byTier, s.value(metrics.PrimaryReadUsage)))},
		},
	}, {
		title: "Dropped by backpressure", unit: units.CountsPerSecond,
		about:   "Stores that the tier was spared. Their chunks are lost once they leave the primary tier.",
		queries: []query{{"{{tier}} stores", s.tierRate(metrics.StoresDropped)}, {"{{tier}} chunks", s.tierRate(metrics.ChunksDropped)}},
	}, {
		title: "Failures", unit: units.CountsPerSecond,
		about: "Jobs that failed, and promotions that found no room in the primary tier.",
		queries: []query{
			{"{{tier}} promotions", s.tierRate(metrics.PromotionFailures)},
			{"{{tier}} cascades", s.tierRate(metrics.CascadeFailures)},
			{"no room", total(s.rate(metrics.AllocationFailures))},
		},
	}, {
		title: "Abandoned retries and misuse", unit: units.CountsPerSecond,
		about: "Chunks that a request stopped waiting for, and calls that tierstat ignored or corrected.",
		queries: []query{
			{"{{tier}} abandoned", s.tierRate(metrics.AbandonedRetries)},
			{"misuse", total(s.rate(metrics.Misuse))},
		},
	}}
}

func capacityPanels(s scope) []panel {
	whole := s.wholeRange()
	return []panel{{
		title: "Hit rate by cache size", unit: units.PercentUnit, bySize: true,
		about: "The estimated share of requested chunks that an LRU cache of so many chunks per engine would have hit over the time range. " +
			"One bar is what was served at today's size. A size that has not filled is a lower bound, and one with too little traffic behind it is left out. " +
			"Do not size a cache by bars that do not fit: a doubt says why.",
		queries: []query{{"hit rate", engineCurve.bars(whole)}},
	}, {
		title: "Traffic behind each size", unit: units.PercentUnit, bySize: true,
		about:   "The share of requested chunks on which each estimate rests. Below 100%, engines differ in size: compare only sizes with the same share, or pick one model or instance.",
		queries: []query{{"share of traffic", whole.trafficBySize()}},
	}, {
		title: "Wasted promotions", unit: units.PercentUnit,
		about:   "The share of promoted chunks that were evicted, or promoted again, before any request used them.",
		queries: []query{{"{{tier}}", s.wastedShare(byTier)}},
	}, {
		title: "Promoted chunks", unit: units.CountsPerSecond,
		about:   "Each counts once, when its fate is known.",
		queries: []query{{"{{tier}} {{outcome}}", sum("by (tier, outcome)", s.rate(metrics.PromotedChunks))}},
	}}
}
