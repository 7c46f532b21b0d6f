// Command minimal records one request and prints what the tracker saw.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/tiering"
)

func main() {
	const disk = 1 // tier i is Tiers[i-1]
	tracker, err := tiering.NewMetricsTracker(tiering.Config{
		Tiers:         []tiering.Tier{{Type: "fs"}},
		PrimaryChunks: 1024,
		ChunkBytes:    4 << 20,
	})
	if err != nil {
		log.Fatal(err)
	}

	// Chunk 1 is in RAM. Chunk 2 is on disk, and is promoted.
	request := tracker.NewRequest(context.Background())
	request.Lookup(tiering.Primary, 1, lookup.Hit, 200*time.Nanosecond)
	request.Lookup(tiering.Primary, 2, lookup.Miss, 150*time.Nanosecond)
	request.Lookup(disk, 2, lookup.Hit, 40*time.Microsecond)
	job := request.StartPromotion(disk, 1)
	job.Finish(jobs.Result{})
	request.Allocated()
	request.Served(tiering.Reuse{Tokens: 600, Tiers: []int{256, 256}})
	request.Finish()

	fmt.Print(tracker.Stats())
}
