package tiering_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/conformance"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

func checkTake(t *testing.T) func(*tiering.MetricsTracker, conformance.Take) {
	return func(tracker *tiering.MetricsTracker, want conformance.Take) {
		tracker.Stats() // a scrape steals nothing
		want.Check(t, tracker.TakeStats())
	}
}

func TestLookupCountsAsVLLMDoes(t *testing.T) {
	conformance.Each(t, func(t *testing.T, s conformance.Scenario) { s.Run(t, checkTake(t)) })
}

func TestLookupBatchCountsAsVLLMDoes(t *testing.T) {
	conformance.Each(t, func(t *testing.T, s conformance.Scenario) {
		s.Batched = true
		s.Run(t, checkTake(t))
	})
}

func TestTakesShippedAsJSONAddUpExactly(t *testing.T) {
	conformance.Each(t, func(t *testing.T, s conformance.Scenario) {
		var front metrics.Accumulator
		s.Run(t, func(tracker *tiering.MetricsTracker, want conformance.Take) {
			take := tracker.TakeStats()
			data, err := json.Marshal(take)
			require.NoError(t, err)
			var shipped metrics.Snapshot
			require.NoError(t, json.Unmarshal(data, &shipped))
			want.Check(t, shipped)
			require.Equal(t, take, shipped)

			front.Add(shipped)
			require.Equal(t, tracker.Stats(), front.Stats())
		})
	})
}
