package tierstat_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/tierstat/tierstat/backpressure"
	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/tiering"
)

// A scheduler with RAM above a disk, both stood in for by maps.
func Example() {
	const disk = 1
	tracker, err := tiering.NewMetricsTracker(tiering.Config{
		Tiers:         []tiering.Tier{{Type: "fs", Backpressure: backpressure.Local()}},
		PrimaryChunks: 1024,
		ChunkBytes:    4 << 20,
	})
	if err != nil {
		log.Fatal(err)
	}
	tiers := []map[lookup.Key]bool{tiering.Primary: {1: true}, disk: {2: true}}

	has := func(request tiering.Request, tier int, key lookup.Key) bool {
		began, result := time.Now(), lookup.Miss
		if tiers[tier][key] {
			result = lookup.Hit
		}
		request.Lookup(tier, key, result, time.Since(began))
		return result == lookup.Hit
	}
	serve := func(ctx context.Context, keys []lookup.Key) {
		request := tracker.NewRequest(ctx)
		defer request.Finish()
		request.Touch(keys)

		found := 0
		for _, key := range keys { // the prefix ends at the first chunk that no tier has
			if !has(request, tiering.Primary, key) {
				if !has(request, disk, key) {
					break
				}
				job := request.StartPromotion(disk, 1)
				tiers[tiering.Primary][key] = true
				job.Finish(jobs.Result{})
			}
			found++
		}
		request.Allocated()

		for _, key := range keys[found:] {
			tiers[tiering.Primary][key] = true
			if tracker.AdmitStore(disk, 1) {
				job := request.StartCascade(disk, 1)
				tiers[disk][key] = true
				job.Finish(jobs.Result{})
			}
		}
	}

	serve(context.Background(), []lookup.Key{1, 2, 3, 4})
	serve(context.Background(), []lookup.Key{1, 2, 3, 5})

	stats := tracker.Stats()
	for _, tier := range stats.Tiers() {
		fmt.Println(tier.Label, tier.Hits, "of", tier.Queries)
	}
	fmt.Println("true hit rate", stats.HitRate())
	// Output:
	// 0:primary 4 of 7
	// 1:fs 1 of 3
	// true hit rate 0.625
}
