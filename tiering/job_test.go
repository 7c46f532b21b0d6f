package tiering_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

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

func TestAJobCountsTheBytesThatReallyMoved(t *testing.T) {
	success, failure := jobs.Result{TransferTime: time.Second}, jobs.Result{Err: errDisk, Landed: 3, TransferTime: time.Second}
	for name, c := range map[string]struct {
		result                          jobs.Result
		read, written, observed, misuse int64
	}{
		"not measured":           {success, 1000, 1000, 1000, 0},
		"six of ten skipped":     {success.WithBytes(400), 400, 400, 400, 0},
		"all skipped":            {success.WithBytes(0), 0, 0, 0, 0},
		"with headers":           {success.WithBytes(1010), 1010, 1010, 1010, 0},
		"failed, not measured":   {failure, 300, 0, 1000, 0},
		"failed part of the way": {failure.WithBytes(250), 250, 250, 250, 0},
		"failed at once":         {failure.WithBytes(0), 0, 0, 0, 0},
		"negative":               {success.WithBytes(-1), 0, 0, 0, 2},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, spans := startTrace(t, sdktrace.AlwaysSample())
			detector := &fakeDetector{}
			tracker := newTracker(t, withDetector(detector))
			request := tracker.NewRequest(ctx)
			request.StartPromotion(1, 10).Finish(c.result)
			request.StartCascade(1, 10).Finish(c.result)

			stats := tracker.Stats()
			require.EqualValues(t, c.read, stats.Tier(1).Promotions.Bytes)
			require.EqualValues(t, c.written, stats.Tier(1).Cascades.Bytes)
			require.Equal(t, c.observed, detector.observed.bytes)
			require.Equal(t, fmt.Sprint(c.read), attributesOf(spans.Ended()[0])["tierstat.bytes"])
			require.Equal(t, fmt.Sprint(c.written), attributesOf(spans.Ended()[1])["tierstat.bytes"])
			require.InDelta(t, c.misuse, stats.Value(metrics.Misuse, "size"), 0)
		})
	}
}

func TestJobsKeepTheirAgesAndLatenciesWhenTheClockStepsBack(t *testing.T) {
	now := time.Unix(1e9, 0)
	tracker := newTracker(t, func(c *tiering.Config) { c.Now = func() time.Time { return now } })
	age := func() float64 { return tracker.Stats().Value(metrics.OldestJobAge, "1:fs", "promotion") }
	before := tracker.StartPromotion(1, 1)
	now = now.Add(5 * time.Second)
	require.InDelta(t, 5, age(), 0)

	now = now.Add(-time.Hour)
	after := tracker.StartPromotion(1, 2)
	now = now.Add(2 * time.Second)
	require.InDelta(t, 7, age(), 0)
	require.EqualError(t, tracker.CheckIdle(), "tiering: jobs in flight: tier 1:fs: promotion of 1 chunks, age 7s; tier 1:fs: promotion of 2 chunks, age 2s")

	before.Finish(jobs.Result{})
	require.InDelta(t, 2, age(), 0)
	after.Finish(jobs.Result{})
	latency := tracker.Stats().Histogram(metrics.PromotionLatency)
	require.EqualValues(t, 2, latency.Count())
	require.Equal(t, time.Second, latency.Mean(), "no time for the first, and 2 s for the second")
}
