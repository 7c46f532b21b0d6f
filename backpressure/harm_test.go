package backpressure_test

import (
	"context"
	"errors"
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

func TestAHealthyTierKeepsItsStoresHoweverTheyArrive(t *testing.T) {
	// Steps of 20 stores for a second, and then the engine idles.
	idling := func(i int, rng *rand.Rand) (time.Duration, int) {
		if i%1000 == 0 {
			return time.Duration(rng.Int64N(int64(30 * sec))), 4
		}
		return bursts(20, 20*ms, 0)(i, rng)
	}
	forEachTrial(t, func(t trial) {
		for name, c := range map[string]struct {
			host host
			tier tier
		}{
			"256 at once":               {host{load: bursts(256, 5*sec, 0)}, working(1, nvme)},
			"512 at once, 8 workers":    {host{load: bursts(512, 5*sec, 0)}, working(8, 8*nvme)},
			"1,024 at once":             {host{load: bursts(1024, 5*sec, 0)}, working(1, nvme)},
			"1,024 in 100 ms":           {host{load: bursts(1024, 5*sec, 100*time.Microsecond)}, working(32, 32*nvme)},
			"2,000 at once":             {host{load: bursts(2000, 5*sec, 0)}, working(1, nvme)},
			"objects of 1 MiB":          {host{load: poisson(300, 1)}, objectStore()},
			"objects of 256 KiB":        {host{load: poisson(300, 1), chunkBytes: mib / 4}, objectStore()},
			"objects of 4 KiB":          {host{load: poisson(300, 1), chunkBytes: 4096}, objectStore()},
			"1,500 objects at once":     {host{load: bursts(1500, 5*sec, 0)}, objectStore()},
			"collected every 250 ms":    {host{load: bursts(200, 250*ms, 0)}, collected(250*ms, working(1, nvme/2))},
			"collected every 900 ms":    {host{load: bursts(400, 900*ms, 0)}, collected(900*ms, working(1, nvme))},
			"collected after idling":    {host{load: idling, collectsLate: true}, working(1, nvme/2)},
			"offered before collecting": {host{load: idling, collectsLate: true, offersFirst: true}, working(1, nvme/2)},
			"the same, 200 a step":      {host{load: bursts(200, 3*sec, 0), collectsLate: true, offersFirst: true}, working(1, nvme)},
			"slow for 2 s in every 20":  {host{load: poisson(100, 4)}, slowing(ms)},
			"a fast disk, slow for 2 s": {host{load: poisson(200, 4)}, slowing(nvme)},
		} {
			c.host.primary = roomy
			assert.LessOrEqual(t, c.host.run(t, t.preset(), c.tier, 45*sec, t.seed).dropped(0, never), 0.1, name)
		}
	})
}

func TestAHungTierGetsOnlyOneMoreBurstFromAHostThatIdles(t *testing.T) {
	h := simulate(t, backpressure.Local(), bursts(50, 3*sec, 0), endsAt(never, nil), time.Minute, 0)
	assert.LessOrEqual(t, h.admitted(0, never), 2*50+10, "two bursts and ten probes")
}

func TestAFewLateStoresAreNoReasonToShedATierThatPinsOverFivePercent(t *testing.T) {
	forEachTrial(t, func(t trial) {
		for name, tier := range map[string]tier{
			"in quick stores": mixed(100, endsAfter(3*sec, nil), objectStore()),
			"in lost stores":  during(0, 900*ms, endsAt(never, nil), hiccuping(0, ms, 100, 2*sec)),
		} {
			h := host{load: poisson(300, 4), primary: 3000}.run(t, t.preset(), tier, 30*sec, t.seed)
			require.Greater(t, h.mostPinned(0), 5.0, name)
			assert.Zero(t, h.dropped(10*sec, never), name)
		}
	})
}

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
	forEachTrial(t, func(t trial) {
		for name, stores := range map[string][]arrival{"a store for each request": byRequest, "for each block": byBlock} {
			replay := func(i int, _ *rand.Rand) (time.Duration, int) {
				if i == len(stores) {
					return 2 * time.Hour, 0
				}
				return stores[i].at - stores[max(0, i-1)].at, stores[i].mib
			}
			h := host{load: replay, primary: roomy}.run(t, t.preset(), working(1, nvme), 2*time.Hour, t.seed)
			assert.Len(t, h.stores, len(stores))
			assert.LessOrEqual(t, h.dropped(0, never), 0.1, name)
		}
	})
}

func TestAnOverloadedTierStaysBusyAndPinsAboutFivePercent(t *testing.T) {
	forEachTrial(t, func(t trial) {
		for name, load := range loads {
			for _, workers := range []int{1, 2, 8, 48, 64} {
				// It takes 25 stores of 4 MiB a second.
				h := host{load: load, primary: roomy}.run(t, t.preset(), working(workers, time.Duration(workers)*10*ms), time.Minute, t.seed)
				assert.GreaterOrEqual(t, h.busy(workers, time.Minute), 95.0, "%s, %d workers", name, workers)
				assert.InDelta(t, 5, h.mostPinned(10*sec), 2.5, "%s, %d workers", name, workers)
			}
		}
	})
}

func TestAFastTierThatStaysOverloadedKeepsASecondOfWork(t *testing.T) {
	forEachTrial(t, func(t trial) {
		for _, workers := range []int{1, 64} {
			// It takes 250 stores a second, which pin 6.1%.
			h := host{load: poisson(1000, 4), primary: roomy}.run(t, t.preset(), working(workers, time.Duration(workers)*ms), 30*sec, t.seed)
			assert.GreaterOrEqual(t, h.busy(workers, 30*sec), 95.0, workers)
			assert.Less(t, h.mostPinned(15*sec), 10.0, workers)
		}
	})
}

func TestAHealthyTierThatPinsOverFivePercentLosesNothingOnceAnOverloadIsOver(t *testing.T) {
	forEachTrial(t, func(t trial) {
		for name, c := range map[string]struct {
			load load
			tier tier
		}{
			"slow but wide":          {poisson(500, 4), endsAfter(700*ms, nil)},
			"objects":                {poisson(2500, 4), objectStore()},
			"collected in steps":     {bursts(300, 250*ms, 0), collected(250*ms, working(1, nvme/2))},
			"collected now and then": {poisson(600, 4), collected(500*ms, working(1, nvme/2))},
		} {
			h := host{load: c.load, primary: roomy}.run(t, t.preset(), during(2*sec, 8*sec, working(1, 2*ms), c.tier), 30*sec, t.seed)
			assert.Positive(t, h.dropped(0, never), name)
			var over time.Duration // when the last slow store ended
			for _, s := range h.stores {
				if s.at < 8*sec {
					over = max(over, s.end)
				}
			}
			assert.Less(t, h.recovery(over), 2*sec, name)
		}
	})
}

func TestASickTierNeverPinsOverThreeQuartersOfThePrimaryTier(t *testing.T) {
	forEachTrial(t, func(t trial) {
		for _, primary := range []int{16, 256, 1000} {
			for name, load := range loads {
				for fault, tier := range map[string]tier{
					"hangs":              endsAt(never, nil),
					"swallows a quarter": mixed(4, endsAt(never, nil), working(0, t.fast)),
					"is very slow":       working(1, sec),
				} {
					h := host{load: load, primary: primary}.run(t, t.preset(), tier, 90*sec, t.seed)
					assert.LessOrEqual(t, h.mostPinned(0), 75.0, "%d chunks, %s load, the tier %s", primary, name, fault)
				}
			}
		}
	})
}

func TestATierThatIsBackGetsStoresBesideLostOnesThatPinHalf(t *testing.T) {
	tier := during(0, 20*sec, endsAt(never, nil), working(0, ms))
	h := host{load: steady(100, 4), primary: 256}.run(t, backpressure.Local(), tier, time.Minute, 0)
	require.Greater(t, h.mostPinned(0), 50.0)
	assert.Less(t, h.recovery(20*sec), 10*sec)
}

func TestAFailingTierWhoseTrialStoreIsLostIsTriedAgain(t *testing.T) {
	tier := during(0, 5*sec, endsAfter(0, errDisk), during(5*sec, 20*sec, endsAt(never, nil), working(0, ms)))
	assert.Less(t, simulate(t, backpressure.Local(), steady(100, 4), tier, time.Minute, 0).recovery(20*sec), 10*sec)
}

func TestASimulationRepeatsExactly(t *testing.T) {
	run := func() history {
		tier := during(5*sec, 10*sec, endsAfter(ms, errDisk), working(4, 40*ms))
		return simulate(t, backpressure.Local(), loads["mixed"], tier, 30*sec, 7)
	}
	first := run()
	require.Positive(t, first.dropped(0, never))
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
				stepping := host{load: steady(100, 4), primary: 10_000, stepsBack: step, stepsAt: at}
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
		h := simulate(t, forwarding{backpressure.Local()}, steady(100, 4), during(5*sec, 65*sec, sick, working(0, ms)), 80*sec, 0)
		assert.LessOrEqual(t, h.admitted(5*sec, 65*sec), 200, name)
		assert.Less(t, h.recovery(65*sec), 10*sec, name)
	}
}
