package tierstat_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tierstat/tierstat/backpressure"
	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/tiering"
)

// A scheduler with RAM above a disk, both stood in for by maps.
func Example() {
	const disk, chunkTokens = 1, 256
	tracker, err := tiering.NewMetricsTracker(tiering.Config{
		Tiers:         []tiering.Tier{{Type: "fs", Backpressure: backpressure.Local()}},
		PrimaryChunks: 1024,
		ChunkBytes:    4 << 20,
	})
	if err != nil {
		log.Fatal(err)
	}
	tiers := []map[lookup.Key]bool{tiering.Primary: {}, disk: {}}
	store := func(tier int, key lookup.Key) {
		tiers[tier][key] = true
		tracker.ChunksStored(tier, []lookup.Key{key})
	}
	store(tiering.Primary, 1)
	store(disk, 2)

	has := func(request tiering.Request, tier int, key lookup.Key) bool {
		timer, result := request.Timer(), lookup.Miss
		if tiers[tier][key] {
			result = lookup.Hit
		}
		request.Lookup(tier, key, result, timer.Lap())
		return result == lookup.Hit
	}
	serve := func(ctx context.Context, keys []lookup.Key) {
		request := tracker.NewRequest(ctx)
		defer request.Finish()
		request.Touch(keys)

		found, delivered := 0, make([]int, len(tiers))
		for _, key := range keys { // the prefix ends at the first chunk that no tier has
			source := tiering.Primary
			if !has(request, tiering.Primary, key) {
				if source = disk; !has(request, disk, key) {
					break
				}
				job := request.StartPromotion(disk, 1)
				store(tiering.Primary, key)
				job.Finish(jobs.Result{})
			}
			delivered[source] += chunkTokens
			found++
		}
		request.Allocated()
		request.Served(tiering.Reuse{Tokens: len(keys) * chunkTokens, Tiers: delivered, Computed: keys[found:]})

		for _, key := range keys[found:] {
			store(tiering.Primary, key)
			if tracker.AdmitStore(disk, 1) {
				job := request.StartCascade(disk, 1)
				store(disk, key)
				job.Finish(jobs.Result{})
			} else {
				tracker.ChunksLost(disk, []lookup.Key{key}, tiering.Refused)
			}
		}
	}

	serve(context.Background(), []lookup.Key{1, 2, 3, 4})
	serve(context.Background(), []lookup.Key{1, 2, 3, 5})

	stats := tracker.Stats()
	for _, tier := range stats.Tiers() {
		fmt.Println(tier.Label, tier.Hits, "of", tier.Queries)
	}
	if rate, known := stats.HitRate(); known {
		fmt.Println("hit rate", rate)
	}
	// Output:
	// 0:primary 4 of 7
	// 1:fs 1 of 3
	// hit rate 0.625
}
