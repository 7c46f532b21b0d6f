package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/units"

	"github.com/tierstat/tierstat/metrics"
)

const byTier = "by (tier)"

func (s scope) tierRate(m metrics.Metric) string { return sum(byTier, s.rate(m)) }

// rows follow the order of an operator's questions.
func rows(s scope) []row {
	return []row{
		{"Is the cache helping?", helpingPanels(s)},
		{"Is a tier slow?", slownessPanels(s)},
		{"Is anything stuck or dropped?", troublePanels(s)},
		{"Would more RAM help, and do promotions pay?", capacityPanels(s)},
	}
}

func helpingPanels(s scope) []panel {
	// An engine that never calls Touch has hits and no requested chunks; it would inflate the share.
	requested := s.rate(metrics.RequestedChunks) + " > 0"
	hits := func(s scope) string { return s.rate(metrics.ChunkHits) + " and ignoring (tier) " + requested }
	return []panel{{
		title: "True hit rate", unit: units.PercentUnit,
		about:   "Hits in all tiers over the chunks that requests wanted. Engines that never call Touch are left out.",
		queries: []query{{"all tiers", atMostOne(total(hits(s.allTiers())) + " / " + total(requested))}},
	}, {
		title: "Requested chunks served by each tier", unit: units.PercentUnit,
		about:   "Each tier's part of the true hit rate.",
		queries: []query{{"{{tier}}", atMostOne(sum(byTier, hits(s)) + " / on () group_left () " + total(requested))}},
	}, {
		title: "Hits per query", unit: units.PercentUnit,
		about:   "Higher than the true hit rate, because a scan stops at its first miss.",
		queries: []query{{"{{tier}}", share(s.tierRate(metrics.ChunkHits), s.tierRate(metrics.ChunkQueries))}},
	}, {
		title: "Chunks requested and queried", unit: units.CountsPerSecond,
		about: "The traffic behind the shares in this row.",
		queries: []query{
			{"requested", total(s.rate(metrics.RequestedChunks))},
			{"queried in {{tier}}", s.tierRate(metrics.ChunkQueries)},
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
		},
	}, {
		title: "Throughput", unit: units.BytesPerSecondIEC,
		about:   "Bytes that promotions read and cascades wrote.",
		queries: []query{{"{{tier}} read", s.tierRate(metrics.ReadBytes)}, {"{{tier}} write", s.tierRate(metrics.WriteBytes)}},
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
	overRange := func(counter string) string { return fmt.Sprintf("increase((%s)[$__range:$__interval])", counter) }
	misses, requested := s.value(metrics.CapacityMisses), s.value(metrics.RequestedChunks)
	// Engines of different sizes report different capacities, and so does one
	// engine before and after it is resized. Each capacity's misses are divided
	// by the chunks requested of the engines that reported it, while they did.
	requestedAtSize := sum("by (chunks)", overRange("0 * "+misses+" + ignoring (chunks) group_left () "+requested))
	return []panel{{
		title: "Hit rate by cache size", unit: units.PercentUnit, bySize: true,
		about:   "What an LRU cache of so many chunks per engine would have hit over the time range. An estimate, from ¼ to 64 times the primary tier.",
		queries: []query{{"hit rate", "1 - " + share(sum("by (chunks)", overRange(misses)), requestedAtSize)}},
	}, {
		title: "Traffic behind each size", unit: units.PercentUnit, bySize: true,
		about:   "The share of requested chunks on which each estimate rests. Below 100%, engines differ in size: compare only sizes with the same share, or pick one model or instance.",
		queries: []query{{"share of traffic", atMostOne(requestedAtSize + " / on () group_left () (" + total(overRange(requested)) + " > 0)")}},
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

func worst(grouping, expr string) string { return fmt.Sprintf("max %s (%s)", grouping, expr) }
