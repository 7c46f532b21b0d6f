package tiering_test

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

func TestAForgottenJobShowsInTheAgeGaugeAndInCheckIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker := newTracker(t)
		forgotten := tracker.StartCascade(2, 3)
		time.Sleep(90 * time.Second)
		tracker.StartCascade(2, 1).Finish(jobs.Result{})
		require.InDelta(t, 90, tracker.Stats().Value(metrics.OldestJobAge, "2:obj", "cascade"), 0)
		require.EqualError(t, tracker.CheckIdle(), "tiering: jobs in flight: tier 2:obj: cascade of 3 chunks, age 1m30s")

		forgotten.Finish(jobs.Result{})
		require.Zero(t, tracker.Stats().Value(metrics.OldestJobAge))
		require.NoError(t, tracker.CheckIdle())
	})
}

func TestManyJobsFinishInAnyOrderAndLeaveNoMemory(t *testing.T) {
	tracker := newTracker(t)
	require.Less(t, heapGrowth(tracker, func() {
		started := make([]tiering.Job, 200_000)
		for i := range started {
			started[i] = tracker.StartPromotion(1, 1)
		}
		err := tracker.CheckIdle()
		require.ErrorContains(t, err, "tier 1:fs: 199990 more promotions")
		require.Less(t, len(err.Error()), 1000)
		for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(started)) {
			started[i].Finish(jobs.Result{})
		}
	}), int64(1<<20))
	require.NoError(t, tracker.CheckIdle())
	require.EqualValues(t, 200_000*100, tracker.Stats().Tier(1).Promotions.Bytes)
}

func TestPromotionsThatFillThePrimaryTierShow(t *testing.T) {
	tracker := newTracker(t)
	tracker.StartPromotion(1, 5)
	tracker.StartPromotion(1, 3)
	tracker.PromotionAllocationFailed()
	require.InDelta(t, 1, tracker.Stats().Tier(1).Promotions.PrimaryUsage, 0)
	require.InDelta(t, 1, tracker.Stats().Value(metrics.AllocationFailures), 0)
}
