package main

import (
	"context"
	"log"
	"time"

	"github.com/tierstat/tierstat/examples/kvcache"
)

// printTables prints what happened in each interval, so that a fall in the hit
// rate shows at once. It skips an interval in which no request came.
func printTables(ctx context.Context, cache *kvcache.Cache, interval time.Duration, out *log.Logger) {
	ticks := time.Tick(interval)
	var before uint64
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		requests, stats := cache.Tally().Requests, cache.Tracker().TakeStats()
		if requests > before {
			out.Printf("\n%d requests in the last %v, %d in all\n%s", requests-before, interval, requests, stats)
		}
		before = requests
	}
}
