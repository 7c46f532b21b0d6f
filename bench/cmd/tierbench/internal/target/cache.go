// Package target holds the things that a run can load: the example cache in
// this process, and a server over HTTP.
package target

import (
	"context"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/load"
	"github.com/tierstat/tierstat/examples/kvcache"
	"github.com/tierstat/tierstat/metrics"
)

// Cache is the example cache, in this process.
type Cache struct{ *kvcache.Cache }

// Serve makes one request.
func (c Cache) Serve(ctx context.Context, keys []uint64, _ load.TraceID) (load.Origin, error) {
	outcome, err := c.Cache.Serve(ctx, keys)
	return originOf(outcome), err
}

// Stats returns the tracker's figures since the cache was opened.
func (c Cache) Stats(context.Context) (metrics.Snapshot, error) { return c.Tracker().Stats(), nil }

func originOf(outcome kvcache.Outcome) load.Origin {
	switch {
	case outcome.DiskHits > 0:
		return load.Disk
	case outcome.PrimaryHits > 0:
		return load.Primary
	}
	return load.Uncached
}
