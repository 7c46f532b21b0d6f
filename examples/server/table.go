package main

import (
	"context"
	"log"
	"time"

	"github.com/tierstat/tierstat/metrics"
)

// printTables prints what happened in each interval, so that a fall in the hit
// rate shows at once. It skips an interval in which no request came.
func printTables(ctx context.Context, caches *cluster, interval time.Duration, out *log.Logger) {
	ticks := time.Tick(interval)
	var before int
	var earlier metrics.Snapshot
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		requests, stats := caches.requests(), caches.Stats()
		if requests > before {
			out.Printf("\n%d requests in the last %v, %d in all\n%s", requests-before, interval, requests, stats.Minus(earlier))
		}
		before, earlier = requests, stats
	}
}
