package metrics_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"time"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

// exampleTracker has seen the same four chunks requested twice. The second time,
// one was in the primary tier and one on disk.
func exampleTracker() *tiering.MetricsTracker {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{Tiers: []tiering.Tier{{Type: "fs"}}, PrimaryChunks: 2, ChunkBytes: 1024})
	if err != nil {
		log.Fatal(err)
	}
	keys := []lookup.Key{1, 2, 3, 4}
	first, second := tracker.NewRequest(context.Background()), tracker.NewRequest(context.Background())
	first.Touch(keys)
	second.Touch(keys)
	second.LookupBatch(tiering.Primary, keys[:2], []lookup.Result{lookup.Hit, lookup.Miss}, 400*time.Nanosecond)
	second.Lookup(1, keys[1], lookup.Hit, 2*time.Millisecond)
	second.StartPromotion(1, 1).Finish(jobs.Result{})
	first.Served(tiering.Reuse{Tokens: 64, Computed: keys, Class: "batch"})
	tracker.ChunksStored(1, keys[:3])
	tracker.ChunksLost(1, keys[2:3], tiering.Evicted)
	second.Served(tiering.Reuse{Tokens: 64, Tiers: []int{16, 16}, Computed: keys[2:], Class: "chat"})
	tracker.SetUsage(1, tiering.Usage{Chunks: 2})
	first.Finish()
	second.Finish()
	return tracker
}

func ExampleSnapshot() {
	stats := exampleTracker().Stats()
	fmt.Println(stats.HitRate())
	fmt.Println(stats.Value(metrics.ChunkQueries, "0:primary"), "queries in the primary tier")
	// Output:
	// 0.25 true
	// 2 queries in the primary tier
}

func ExampleTierStats() {
	for _, tier := range exampleTracker().Stats().Tiers() {
		fmt.Println(tier.Label, tier.Hits, tier.HitRate())
	}
	// Output:
	// 0:primary 1 0.5
	// 1:fs 1 1
}

func ExampleJobStats() {
	promotions := exampleTracker().Stats().Tier(1).Promotions
	fmt.Println(promotions.Bytes, "bytes read,", promotions.Active, "in flight")
	// Output: 1024 bytes read, 0 in flight
}

func ExampleCapacityPoint() {
	for _, point := range exampleTracker().Stats().CapacityCurve()[:3] {
		fmt.Println(point.Chunks, point.HitRate)
	}
	// Output:
	// 1 0.125
	// 2 0.25
	// 4 0.5
}

func ExampleHistogram() {
	delays := exampleTracker().Stats().Histogram(metrics.LookupSyncDelay)
	fmt.Println(delays.Count(), delays.Quantile(0.99).Round(time.Millisecond))
	// Output: 3 2ms
}

func ExampleSeries() {
	for series := range exampleTracker().Stats().All() {
		if series.Metric == metrics.ChunkHits {
			fmt.Println(series.Metric, series.Tier, series.Value)
		}
	}
	// Output:
	// vllm:kv_offload_tiering_chunk_hits_total 0:primary 1
	// vllm:kv_offload_tiering_chunk_hits_total 1:fs 1
}

func ExampleMetric() {
	row := metrics.OldestJobAge.Describe()
	fmt.Println(row.Name, row.Kind, row.LabelNames(), row.Variants)
	// Output: tierstat_oldest_job_age_seconds gauge [tier kind] [promotion cascade]
}

func ExampleAccumulator() {
	// The engine's process sends each take.
	message, err := json.Marshal(exampleTracker().TakeStats())
	if err != nil {
		log.Fatal(err)
	}

	// The front end adds them up, and serves the total as a Source.
	var engine metrics.Accumulator
	var take metrics.Snapshot
	if err := json.Unmarshal(message, &take); err != nil {
		log.Fatal(err)
	}
	engine.Add(take)
	fmt.Println(engine.Stats().Hits())
	// Output: 2
}

func ExampleID() {
	id := metrics.ID{Metric: metrics.PromotedChunks, Tier: "1:fs", Variant: "wasted"}
	for name, value := range id.Labels() {
		fmt.Println(name, value)
	}
	// Output:
	// tier 1:fs
	// outcome wasted
}

func ExampleSource() {
	var source metrics.Source = exampleTracker() // or an *Accumulator
	earlier := source.Stats()
	fmt.Println(earlier.Hits(), "hits, and", source.Stats().Minus(earlier).Hits(), "since")
	// Output: 2 hits, and 0 since
}

func ExampleDescription() {
	for _, m := range metrics.Catalog() {
		if row := m.Describe(); row.Kind == metrics.KindHistogram && row.Tiers == metrics.SecondaryTiers {
			fmt.Println(row.Name, row.Bounds[:3])
		}
	}
	// Output: vllm:kv_offload_tiering_promotion_latency_seconds [5ms 10ms 25ms]
}

func ExampleReuseStats() {
	for _, class := range exampleTracker().Stats().Classes() {
		rate, _ := class.HitRate()
		fmt.Println(class.Class, rate)
	}
	// Output:
	// batch 0
	// chat 0.5
}

func ExampleTierTokens() {
	fmt.Println(exampleTracker().Stats().Reuse().Tiers)
	// Output: [{device 0} {0:primary 16} {1:fs 16}]
}

func ExampleCauseShare() {
	for _, cause := range exampleTracker().Stats().Causes() {
		fmt.Println(cause.Cause, cause.Chunks)
	}
	// Output:
	// new 5
	// evicted 1
}

func ExampleTierUsage() {
	usage := exampleTracker().Stats().Tier(1).Usage
	fmt.Println(usage.Bytes, usage.BytesKnown, usage.CapacityBytes)
	// Output: 2048 true 0
}
