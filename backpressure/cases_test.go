package backpressure_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/backpressure"
	"github.com/tierstat/tierstat/internal/testkit/testenv"
	"github.com/tierstat/tierstat/internal/trace"
	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/metrics"
)

const roomy = 16_384 // chunks in the primary tier

func TestAHealthyDiskKeepsTheNewBlocksOfTheConversationTrace(t *testing.T) {
	reader, err := trace.Options{}.Open(testenv.Trace(t, "conversation"))
	require.NoError(t, err)
	defer reader.Close()
	var byRequest, byBlock []arrival
	seen := map[uint64]bool{}
	request, err := reader.Next()
	for ; err == nil; request, err = reader.Next() {
		known := len(seen)
		for _, key := range request.Keys {
			seen[key] = true
		}
		if fresh := len(seen) - known; fresh > 0 {
			byRequest = append(byRequest, arrival{at: request.At, mib: 4 * fresh})
			byBlock = append(byBlock, slices.Repeat([]arrival{{at: request.At, mib: 4}}, fresh)...)
		}
	}
	require.ErrorIs(t, err, io.EOF)
	for name, stores := range map[string][]arrival{"a store for each request": byRequest, "for each block": byBlock} {
		replay := func(i int, _ *rand.Rand) (time.Duration, int) {
			if i == len(stores) {
				return 2 * time.Hour, 0
			}
			return stores[i].at - stores[max(0, i-1)].at, stores[i].mib
		}
		h := host{load: replay, primary: roomy}.run(t, backpressure.Local(), working(1, nvme), 2*time.Hour, 0)
		assert.Len(t, h.stores, len(stores))
		assert.Zero(t, h.dropped(0), name)
	}
}

func TestATierThatIsBackGetsStoresBesideLostOnesThatPinHalf(t *testing.T) {
	tier := during(0, 20*sec, endsAt(never, nil), working(0, ms))
	h := host{load: steady, primary: 256}.run(t, backpressure.Local(), tier, time.Minute, 0)
	require.Greater(t, h.mostPinned(0), 50.0)
	assert.Less(t, h.recovery(20*sec), 10*sec)
}

func TestAFailingTierWhoseTrialStoreIsLostIsTriedAgain(t *testing.T) {
	tier := during(0, 5*sec, endsAfter(0, errDisk), during(5*sec, 20*sec, endsAt(never, nil), working(0, ms)))
	assert.Less(t, simulate(t, backpressure.Local(), steady, tier, time.Minute, 0).recovery(20*sec), 10*sec)
}

func TestLostStoresThatPinJustUnderHalfCostAWellTierNothing(t *testing.T) {
	// The hang swallows 48 stores of the 100 that fit, and then 5 are always in flight.
	tier := during(0, 490*ms, endsAt(never, nil), endsAfter(50*ms, nil))
	h := host{load: steady, primary: 400}.run(t, backpressure.Local(), tier, 30*sec, 0)
	require.Greater(t, h.mostPinned(10*sec), 50.0)
	assert.Zero(t, h.dropped(10*sec))
}

func TestAForgottenJobCostsNoStore(t *testing.T) {
	for _, load := range []load{steady, poisson(0.2, 4), bursts(200, 10*sec, 4)} {
		h := simulate(t, backpressure.Local(), load, forgetting(working(0, ms), 0, 3), time.Minute, 0)
		assert.Zero(t, h.dropped(0))
	}
}

func TestAWideTierUnderASmallPrimaryTierStaysBusyIfItsParallelismIsSet(t *testing.T) {
	busy := func(parallelism int) float64 {
		detector := newEMA(t, backpressure.Config{Parallelism: parallelism})
		return host{load: steady, primary: 1000}.run(t, detector, working(64, 640*ms), time.Minute, 0).busy(64, 20*sec)
	}
	assert.Less(t, busy(0), 50.0)
	assert.Greater(t, busy(64), 95.0)
}

func TestALongerMinStallSitsOutAPause(t *testing.T) {
	dropped := func(minStall time.Duration) float64 {
		paused := during(sec, 4*sec, endsAt(4*sec, nil), working(0, ms))
		return simulate(t, newEMA(t, backpressure.Config{MinStall: minStall}), steady, paused, 10*sec, 0).dropped(0)
	}
	assert.Positive(t, dropped(0))
	assert.Zero(t, dropped(4*sec))
}

func TestCancelledStoresNeitherShedAHealthyTierNorHideAHang(t *testing.T) {
	cancelled := endsAfter(3*ms, fmt.Errorf("request ended: %w", context.Canceled))
	assert.Zero(t, simulate(t, backpressure.Local(), steady, cancelled, 10*sec, 0).dropped(0))
	for name, hung := range map[string]tier{
		"some at once":  mixed(10, cancelled, endsAt(never, nil)),
		"all after 5 s": endsAfter(5*sec, context.Canceled),
	} {
		assert.LessOrEqual(t, simulate(t, backpressure.Local(), steady, hung, time.Minute, 0).admitted(5*sec, never), 20, name)
	}
}

func TestASimulationRepeatsExactly(t *testing.T) {
	run := func() history {
		tier := during(5*sec, 10*sec, endsAfter(ms, errDisk), working(4, 40*ms))
		return simulate(t, backpressure.Local(), poisson(100, 1, 4, 12), tier, 30*sec, 7)
	}
	first := run()
	require.Positive(t, first.dropped(0))
	assert.Equal(t, first, run())
}

func TestAClockThatStepsBackChangesNoDecision(t *testing.T) {
	for name, sick := range map[string]func() tier{
		"hung": func() tier { return endsAt(never, nil) },
		"full": func() tier { return endsAfter(0, errDisk) },
		"slow": func() tier { return working(1, 10*ms) },
	} {
		for _, at := range []time.Duration{sec, 5500 * ms, 15 * sec} {
			run := func(step time.Duration) history {
				stepping := host{load: steady, primary: 10_000, stepsBack: step, stepsAt: at}
				return stepping.run(t, backpressure.Local(), during(5*sec, 25*sec, sick(), working(0, ms)), 40*sec, 0)
			}
			want, got := run(0), run(time.Hour)
			// The 10 ms between the readings on either side of the step are lost.
			assert.InDelta(t, want.admitted(0, never), got.admitted(0, never), 2, "%s, at %v", name, at)
		}
	}
}

func TestTheGaugeDecaysByTheTrackersClock(t *testing.T) {
	var now time.Time
	tracker := host{}.newTracker(t, backpressure.Local(), func() time.Time { return now })
	now = now.Add(time.Hour)
	for range 3 {
		tracker.StartCascade(1, 1).Finish(jobs.Result{Err: errDisk})
	}
	now = now.Add(2 * sec)
	assert.InDelta(t, 0.04/2, tracker.Stats().Value(metrics.StoreLatency), 1e-12)
}

func TestRequestsThatEndForTheirOwnReasonsCostNoOtherStore(t *testing.T) {
	for name, endSoon := range map[string]func(context.Context) (context.Context, func()){
		"a cause": func(ctx context.Context) (context.Context, func()) {
			ctx, cancel := context.WithCancelCause(ctx)
			timer := time.AfterFunc(ms, func() { cancel(errors.New("client went away")) })
			return ctx, func() { timer.Stop() }
		},
		"a deadline": func(ctx context.Context) (context.Context, func()) { return context.WithTimeout(ctx, ms) },
	} {
		synctest.Test(t, func(t *testing.T) {
			tracker := host{primary: roomy}.newTracker(t, backpressure.Local(), nil)
			poller, err := jobs.NewPoller(func(_ context.Context, open []int) (map[int]jobs.Result, error) {
				done := map[int]jobs.Result{}
				for _, id := range open {
					done[id] = jobs.Result{}
				}
				return done, nil
			}, jobs.Config{})
			require.NoError(t, err)
			defer poller.Close()
			for request := range 500 {
				ctx, stop := t.Context(), func() {}
				if request%100 == 50 {
					ctx, stop = endSoon(ctx)
				}
				for store := range 4 {
					require.True(t, tracker.AdmitStore(1, 4), "%s, request %d", name, request)
					poller.Submit(ctx, 4*request+store, tracker.StartCascade(1, 4))
				}
				time.Sleep(40 * ms)
				stop()
			}
			assert.InDelta(t, 5*4, tracker.Stats().Value(metrics.CascadeFailures), 0)
		})
	}
}

// forwarding is a host's own detector, with only the three methods of the interface.
type forwarding struct{ backpressure.Detector }

func TestAnEMAInsideAHostsDetectorStillShedsAndRecovers(t *testing.T) {
	for name, sick := range map[string]tier{"hung": endsAt(never, nil), "full": endsAfter(0, errDisk)} {
		h := simulate(t, forwarding{backpressure.Local()}, steady, during(5*sec, 65*sec, sick, working(0, ms)), 80*sec, 0)
		assert.LessOrEqual(t, h.admitted(5*sec, 65*sec), 270, name)
		assert.Less(t, h.recovery(65*sec), 10*sec, name)
	}
}
