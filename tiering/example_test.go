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
		timer := request.Timer()
		// The tier fills results here.
		request.LookupBatch(tiering.Primary, keys, results, timer.Lap())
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

func ExampleReuse() {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{})
	if err != nil {
		log.Fatal(err)
	}
	request := tracker.NewRequest(context.Background())
	// The GPU had 600 tokens of 1,000, and RAM delivered 200 more.
	request.Served(tiering.Reuse{Tokens: 1000, Device: 600, Tiers: []int{200}})
	request.Finish()
	fmt.Println(tracker.Stats().HitRate())
	// Output: 0.8 true
}

func ExampleLoss() {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{PrimaryChunks: 2})
	if err != nil {
		log.Fatal(err)
	}
	tracker.ChunksStored(tiering.Primary, []lookup.Key{1, 2, 3})
	tracker.ChunksLost(tiering.Primary, []lookup.Key{1, 2, 3}, tiering.Expired)

	request := tracker.NewRequest(context.Background())
	request.Served(tiering.Reuse{Tokens: 64, Computed: []lookup.Key{1, 2, 3, 4}})
	request.Finish()
	fmt.Println(tracker.Stats().Causes())
	// Output: [{expired 3 0.75} {new 1 0.25}]
}

func ExampleUsage() {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{ChunkBytes: 1 << 20})
	if err != nil {
		log.Fatal(err)
	}
	tracker.SetUsage(tiering.Device, tiering.Usage{Chunks: 256, CapacityBytes: 1 << 30})
	fmt.Println(tracker.Stats().Tier(tiering.Device).Fullness())
	// Output: 0.25 true
}

func ExampleTimer() {
	now := time.Unix(0, 0)
	tracker, err := tiering.NewMetricsTracker(tiering.Config{Now: func() time.Time { return now }})
	if err != nil {
		log.Fatal(err)
	}
	ask := func(lookup.Key) lookup.Result {
		now = now.Add(time.Millisecond)
		return lookup.Hit
	}
	request := tracker.NewRequest(context.Background())
	timer := request.Timer()
	for _, key := range []lookup.Key{1, 2, 3} {
		result := ask(key)
		request.Lookup(tiering.Primary, key, result, timer.Lap())
	}
	request.Finish()
	fmt.Println(tracker.Stats().Tier(tiering.Primary).SyncDelay.Mean())
	// Output: 1ms
}
