package tiering_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

func TestChunksFetchedAndNeverUsedAreWasted(t *testing.T) {
	tracker := newTracker(t)
	tracker.ChunksPromoted(2, keyRange(0, 4))
	tracker.ChunksUsed(keyRange(0, 1))
	tracker.ChunksEvicted(keyRange(0, 4))
	stats := tracker.Stats()
	require.Equal(t, []uint64{1, 3}, []uint64{stats.Tier(2).ChunksUsed, stats.Tier(2).ChunksWasted})
	require.InDelta(t, 0.75, stats.WastedShare(), 0)
}

func TestPromotedChunksAreForgottenIfTheHostReportsNothingMore(t *testing.T) {
	tracker := newTracker(t, func(c *tiering.Config) { c.PrimaryChunks = 1000 })
	require.Less(t, heapGrowth(tracker, func() { tracker.ChunksPromoted(1, keyRange(0, 300_000)) }), int64(200<<10))
	tracker.ChunksUsed(keyRange(0, 300_000))
	require.InDelta(t, 1000, tracker.Stats().Value(metrics.PromotedChunks), 0)
}

func TestATrackerThatIsNeverTouchedHoldsNoCurve(t *testing.T) {
	var tracker *tiering.MetricsTracker
	require.Less(t, heapGrowth(nil, func() {
		tracker = newTracker(t, func(c *tiering.Config) { c.PrimaryChunks = 1_000_000 })
		hitAll(tracker.NewRequest(t.Context()), keyRange(0, 10))
	}), int64(100<<10))
	require.Empty(t, tracker.Stats().CapacityCurve())
}
