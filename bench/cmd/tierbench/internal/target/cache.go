// Package target holds the things that a run can load: the example cache in
// this process, and a server over HTTP.
package target

import (
	"context"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/load"
	"github.com/tierstat/tierstat/examples/kvcache"
	"github.com/tierstat/tierstat/examples/workload"
	"github.com/tierstat/tierstat/metrics"
)

// Cache is the example cache, in this process.
type Cache struct{ *kvcache.Cache }

// Serve makes one request.
func (c Cache) Serve(ctx context.Context, request workload.Request, _ load.TraceID) (load.Origin, error) {
	outcome, err := c.ServePrompt(ctx, kvcache.Prompt{Keys: request.Keys, Tokens: request.Tokens, ChunkTokens: request.BlockTokens, Class: request.Class})
	return originOf(outcome), err
}

// Stats returns the tracker's figures since the cache was opened.
func (c Cache) Stats(context.Context) (metrics.Snapshot, error) { return c.Tracker().Stats(), nil }

// originOf goes by what was delivered, or by what was found if a server counts no tokens.
func originOf(outcome kvcache.Outcome) load.Origin {
	primary, disk := outcome.PrimaryTokens, outcome.DiskTokens
	if outcome.Tokens == 0 {
		primary, disk = outcome.PrimaryHits, outcome.DiskHits
	}
	switch {
	case disk > 0:
		return load.Disk
	case primary > 0:
		return load.Primary
	}
	return load.Uncached
}
