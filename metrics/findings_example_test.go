package metrics_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

func exampleEngine() *tiering.MetricsTracker {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{PrimaryChunks: 1000})
	if err != nil {
		log.Fatal(err)
	}
	return tracker
}

func ExampleFinding() {
	tracker, keys := exampleEngine(), []lookup.Key{1, 2, 3, 4}
	for range 50 { // The prompt expires between its uses.
		request := tracker.NewRequest(context.Background())
		request.Touch(keys)
		request.Served(tiering.Reuse{Tokens: 64, Computed: keys})
		request.Finish()
		tracker.ChunksStored(tiering.Primary, keys)
		tracker.ChunksLost(tiering.Primary, keys, tiering.Expired)
	}
	fmt.Println(tracker.Stats().Findings()[0].Text)
	// Output: About 98% of the computed chunks had expired, so a longer time to live would add about 98.0 points to the hit rate.
}

func ExampleDoubt() {
	tracker := exampleEngine()
	tracker.SetUsage(tiering.Primary, tiering.Usage{Chunks: 16_000}) // These are tokens.
	for _, doubt := range tracker.Stats().Doubts() {
		fmt.Println(doubt.Check+":", doubt.Text)
	}
	// Output: usage: The usage of the primary tier is 1600.0% of its capacity: give SetUsage chunks or bytes, not tokens, and the same unit for what is held and what fits.
}

func ExampleSum() {
	warm, cold := exampleEngine(), exampleEngine()
	warm.NewRequest(context.Background()).Served(tiering.Reuse{Tokens: 300, Device: 200})
	cold.NewRequest(context.Background()).Served(tiering.Reuse{Tokens: 100})
	fmt.Println(metrics.Sum(warm.Stats(), cold.Stats()).HitRate())
	// Output: 0.5 true
}
