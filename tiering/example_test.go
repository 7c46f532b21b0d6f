package tiering_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/tierstat/tierstat/backpressure"
	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/tiering"
)

func ExampleConfig() {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{
		Tiers: []tiering.Tier{
			{Type: "fs", Backpressure: backpressure.Local()},
			{Type: "obj", Backpressure: backpressure.Network()},
		},
		PrimaryChunks: 4096,
		ChunkBytes:    4 << 20,
		TimeOneIn:     16,
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, tier := range tracker.Stats().Tiers() {
		fmt.Println(tier.Label)
	}
	// Output:
	// 0:primary
	// 1:fs
	// 2:obj
}

func ExampleMetricsTracker() {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{})
	if err != nil {
		log.Fatal(err)
	}
	request := tracker.NewRequest(context.Background())
	request.Lookup(tiering.Primary, 1, lookup.Hit, time.Microsecond)
	request.Finish()

	// A take resets only what the next take sees.
	fmt.Println(tracker.TakeStats().Hits(), tracker.TakeStats().Hits(), tracker.Stats().Hits())
	// Output: 1 0 1
}

func ExampleRequest() {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{})
	if err != nil {
		log.Fatal(err)
	}
	request := tracker.NewRequest(context.Background())
	defer request.Finish()

	keys, results := []lookup.Key{7, 8, 9}, []lookup.Result{lookup.Hit, lookup.Hit, lookup.Miss}
	for range 50 { // the scheduler asks again on each step
		var began time.Time
		var took time.Duration
		if request.Timed() {
			began = time.Now()
		}
		// The tier fills results here.
		if request.Timed() {
			took = time.Since(began)
		}
		request.LookupBatch(tiering.Primary, keys, results, took)
	}
	request.Allocated()

	primary := tracker.Stats().Tier(tiering.Primary)
	fmt.Println(primary.Hits, "of", primary.Queries)
	// Output: 2 of 3
}

func ExampleJob() {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{Tiers: []tiering.Tier{{Type: "fs"}}, PrimaryChunks: 8, ChunkBytes: 1000})
	if err != nil {
		log.Fatal(err)
	}
	job := tracker.StartPromotion(1, 4)
	fmt.Println("pinned:", tracker.Stats().Tier(1).Promotions.PrimaryUsage)

	job.Finish(jobs.Result{Err: errors.New("short read"), Landed: 3, TransferTime: time.Millisecond})
	promotions := tracker.Stats().Tier(1).Promotions
	fmt.Println("bytes:", promotions.Bytes, "failures:", promotions.Failures, "idle:", tracker.CheckIdle() == nil)
	// Output:
	// pinned: 0.5
	// bytes: 3000 failures: 1 idle: true
}
