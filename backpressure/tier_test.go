package backpressure_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tierstat/tierstat/backpressure"
)

var seeds = flag.Uint64("seeds", 1, "number of seeds for each simulated tier")

// A trial is one preset and one seed.
type trial struct {
	*testing.T
	preset  func() *backpressure.EMA
	fast    time.Duration // per MiB, on a healthy tier of the preset's kind
	seed    uint64
	primary int // chunks; zero if the tracker is not told
}

func (t trial) run(load load, tier tier, length time.Duration) history {
	return host{load: load, primary: t.primary}.run(t, t.preset(), tier, length, t.seed)
}

func forEachTrial(t *testing.T, test func(trial)) {
	for seed := range *seeds {
		primaries := []int{10_000, 0}
		t.Run(fmt.Sprint("local/", seed), func(t *testing.T) { test(trial{t, backpressure.Local, ms, seed, primaries[seed%2]}) })
		t.Run(fmt.Sprint("network/", seed), func(t *testing.T) { test(trial{t, backpressure.Network, 5 * ms, seed, primaries[1-seed%2]}) })
	}
}

// loads are 100 stores a second, of 4 MiB on average.
var loads = map[string]load{
	"steady": steady(100, 4),
	"random": poisson(100, 4),
	"mixed":  poisson(100, 1, 1, 2, 4, 12),
}

func TestAHealthyTierWithSlowStoresLosesAlmostNone(t *testing.T) {
	forEachTrial(t, func(t trial) {
		for loadName, load := range loads {
			for name, tier := range map[string]tier{
				"one in 100 is slow":     hiccuping(0, t.fast, 100, 200*ms),
				"one in 500 takes 5 s":   hiccuping(0, t.fast, 500, 5*sec),
				"between the thresholds": hiccuping(0, 5*t.fast, 200, sec),
				"queue behind the slow":  hiccuping(int(t.fast/ms), t.fast, 1000, 200*ms),
				"often queued":           hiccuping(int(t.fast/ms), t.fast/2, 100, 200*ms),
				"one job forgotten":      forgetting(hiccuping(0, t.fast, 200, sec), 300),
			} {
				assert.Less(t, t.run(load, tier, 30*sec).dropped(0, never), 0.1, "%s, %s", loadName, name)
			}
		}
	})
}

func TestHugeStoresAreKeptWhileTheyPinUnderHalf(t *testing.T) {
	forEachTrial(t, func(t trial) {
		for name, c := range map[string]struct {
			load    load
			primary int
			tier    tier
		}{
			"overlapping": {steady(1, 1024), 10_000, endsAfter(3*sec, nil)},
			"sparse":      {poisson(0.2, 1024), 100_000, endsAfter(3*sec, nil)},
			"100 at once": {steady(33, 1024), 210_000, endsAfter(3*sec, nil)},
			"mixed":       {poisson(10, 4, 64, 1024), 100_000, working(0, 3*ms)},
		} {
			h := host{load: c.load, primary: c.primary}.run(t, t.preset(), c.tier, time.Minute, t.seed)
			assert.Zero(t, h.dropped(0, never), name)
		}
	})
}

func TestAForgottenJobCostsNoStore(t *testing.T) {
	forEachTrial(t, func(t trial) {
		for name, c := range map[string]struct {
			load   load
			length time.Duration
		}{
			"steady":              {steady(100, 4), 15 * sec},
			"sparse":              {poisson(0.2, 4), 20 * time.Minute},
			"simultaneous bursts": {bursts(50, 30*sec, 0), 3 * time.Minute},
			"spaced bursts":       {bursts(50, 999*ms, 100*time.Microsecond), 20 * sec},
		} {
			// Store 100 comes on its own, so that no other store finishes after it.
			lonely := func(i int, rng *rand.Rand) (time.Duration, int) {
				if i == 100 {
					return 10 * sec, 4
				}
				if i > 100 {
					i--
				}
				return c.load(i, rng)
			}
			for _, forgotten := range [][]int{{0}, {49}, {100}, {60, 100}} {
				h := t.run(lonely, forgetting(working(0, t.fast), forgotten...), c.length)
				assert.Greater(t, len(h.stores), 120)
				assert.Zero(t, h.dropped(0, never), "%s, forgetting %v", name, forgotten)
			}
		}
	})
}

func TestABurstAfterAForgottenFirstJobIsAdmitted(t *testing.T) {
	oneThenBursts := func(i int, rng *rand.Rand) (time.Duration, int) { return bursts(200, time.Hour, 0)(i+199, rng) }
	h := simulate(t, backpressure.Local(), oneThenBursts, forgetting(working(0, ms), 0), 90*time.Minute, 0)
	assert.Equal(t, 201, h.admitted(0, never))
}

// hangs are the fates of the stores that begin in a hang that ends at back.
func hangs(back time.Duration, normal tier) map[string]tier {
	return map[string]tier{
		"succeed at once": endsAt(back, nil),
		"succeed in turn": func(a arrival) (time.Duration, error) { a.at = back; return normal(a) },
		"fail":            endsAt(back, errDisk),
		"never return":    endsAt(never, nil),
		"time out in 2 s": endsAfter(2*sec, errDisk),
		"time out in 9 s": endsAfter(9*sec, errDisk),
		"do any of these": func(a arrival) (time.Duration, error) {
			return []time.Duration{back, never}[a.rng.IntN(2)], []error{nil, errDisk}[a.rng.IntN(2)]
		},
	}
}

func TestAHungTierIsShedAndRecovers(t *testing.T) {
	forEachTrial(t, func(t trial) {
		// From the start, during warm-up, and later.
		for i, from := range []time.Duration{0, 50 * ms, 3 * sec} {
			back := from + 60*sec + time.Duration(t.seed)*1700*ms
			normal := working(int(t.fast/ms), t.fast)
			for _, fate := range slices.Sorted(maps.Keys(hangs(back, normal))) {
				normal = working(int(t.fast/ms), t.fast)
				load := loads[[]string{"steady", "random", "mixed"}[(int(t.seed)+i)%3]]
				h := t.run(load, during(from, back, hangs(back, normal)[fate], normal), back+15*sec)
				assert.LessOrEqual(t, h.admitted(from, from+60*sec), 200, "from %v, stores %s", from, fate)
				assert.Less(t, h.recovery(back), 10*sec, "from %v, stores %s", from, fate)
			}
		}
	})
}

func TestAnHourLongHangPinsFewStoresAndRecovers(t *testing.T) {
	const back = time.Hour + 5*sec
	// Slower in the middle of the hang, to keep the test quick.
	load := func(i int, _ *rand.Rand) (time.Duration, int) {
		if i >= 1000 && i < 1000+3590 {
			return sec, 4
		}
		return 10 * ms, 4
	}
	for _, fate := range []string{"succeed at once", "succeed in turn", "fail", "never return", "do any of these"} {
		normal := working(1, ms)
		h := simulate(t, backpressure.Local(), load, during(5*sec, back, hangs(back, normal)[fate], normal), back+20*sec, 0)
		assert.LessOrEqual(t, h.mostInFlight, 200+3600/8, "as in a short hang, and a probe every 8 s; stores %s", fate)
		assert.Less(t, h.recovery(back), 10*sec, fate)
	}
}

func TestASecondHangIsShedLikeTheFirst(t *testing.T) {
	lost := endsAt(never, nil)
	tier := during(5*sec, 35*sec, lost, during(50*sec, 110*sec, lost, working(0, ms)))
	h := simulate(t, backpressure.Local(), steady(100, 4), tier, 130*sec, 0)
	assert.LessOrEqual(t, h.admitted(50*sec, 110*sec), 200)
	assert.Less(t, h.recovery(110*sec), 10*sec)
}

func TestAHangIsShedAtOtherRatesAndSizes(t *testing.T) {
	for name, c := range map[string]struct {
		load load
		most int // those that arrive before a stall can show, and ten probes
	}{
		"1,000 a second": {steady(1000, 1), 1001 + 10},
		"5 a second":     {steady(5, 16), 6 + 10},
		"64 MiB":         {steady(10, 64), 21 + 10},
		"1 GiB":          {steady(1, 1024), 32 + 10},
		"100 at a time":  {bursts(100, sec, 0), 100 + 10},
	} {
		h := host{load: c.load, primary: 100_000}.run(t, backpressure.Local(), during(5*sec, never, endsAt(never, nil), working(0, ms/2)), 65*sec, 0)
		assert.LessOrEqual(t, h.admitted(5*sec, never), c.most, name)
	}
}

func TestAFullDiskIsShedAndRecovers(t *testing.T) {
	forEachTrial(t, func(t trial) {
		for name, load := range loads {
			for _, from := range []time.Duration{0, 3 * sec} {
				took := time.Duration(t.seed%3) * ms
				h := t.run(load, during(from, 20*sec, endsAfter(took, errDisk), working(0, t.fast)), 35*sec)
				assert.Greater(t, h.dropped(from, 20*sec), 90.0, "%s from %v", name, from)
				assert.Less(t, h.recovery(20*sec), 10*sec, "%s from %v", name, from)
			}
		}
	})
}

func TestAnOverloadedTierStaysBusyWithAShortQueue(t *testing.T) {
	forEachTrial(t, func(t trial) {
		for name, load := range loads {
			for _, workers := range []int{1, 2, 4, 8} {
				// 25 stores of 4 MiB a second.
				h := t.run(load, working(workers, time.Duration(workers)*10*ms), time.Minute)
				assert.LessOrEqual(t, h.mostInFlight, 200, "%s, %d workers", name, workers)
				assert.Greater(t, h.busy(workers, time.Minute), 90.0, "%s, %d workers", name, workers)
			}
		}
	})
}

func TestATierThatSlowsDownIsShedAndRecovers(t *testing.T) {
	forEachTrial(t, func(t trial) {
		for name, slow := range map[string]tier{
			"a quarter of the load": working(1, 10*ms),
			"a tenth of the load":   working(1, 25*ms),
		} {
			h := t.run(loads["random"], forgetting(during(5*sec, 35*sec, slow, working(0, t.fast)), 7), 50*sec)
			assert.LessOrEqual(t, h.mostInFlight, 200, name)
			assert.Greater(t, h.dropped(15*sec, 35*sec), 70.0, name)
			assert.Greater(t, h.busy(1, 35*sec), 80.0, name)
			assert.Less(t, h.recovery(35*sec), 10*sec, name)
		}
	})
}

func TestAVerySlowTierDoesNotFillTheCacheDuringWarmup(t *testing.T) {
	h := simulate(t, backpressure.Local(), steady(100, 4), working(1, 150*ms), 30*sec, 0)
	assert.LessOrEqual(t, h.mostInFlight, 200)
}

func TestAnOverloadedTierStaysBusyBetweenBursts(t *testing.T) {
	h := simulate(t, backpressure.Local(), bursts(100, sec, 0), working(1, 10*ms), time.Minute, 0)
	assert.LessOrEqual(t, h.mostInFlight, 200)
	assert.Greater(t, h.busy(1, time.Minute), 90.0)
}

func TestAnOverloadedTierStaysBusyBesideStoresThatAHangSwallowed(t *testing.T) {
	tier := during(0, 10*sec, working(0, ms), during(10*sec, 70*sec, endsAt(never, nil), working(1, 10*ms)))
	h := simulate(t, backpressure.Local(), steady(100, 4), tier, 140*sec, 0)
	assert.Greater(t, h.admitted(80*sec, never), 60*25*9/10)
}

func TestAWideTierUnderASmallPrimaryTierStaysBusyIfItsParallelismIsSet(t *testing.T) {
	busy := func(parallelism int) float64 {
		detector := newEMA(t, backpressure.Config{Parallelism: parallelism})
		return host{load: steady(100, 4), primary: 1000}.run(t, detector, working(64, 640*ms), 2*time.Minute, 0).busy(64, 2*time.Minute)
	}
	assert.Less(t, busy(0), 95.0)
	assert.Greater(t, busy(64), 95.0)
}

func TestAFullDiskIsShedUnderBursts(t *testing.T) {
	h := simulate(t, backpressure.Local(), bursts(100, sec, 0), during(0, time.Minute, endsAfter(200*ms, errDisk), working(0, ms)), 80*sec, 0)
	assert.Greater(t, h.dropped(0, time.Minute), 90.0)
	assert.Less(t, h.recovery(time.Minute), 10*sec)
}

func TestCancelledStoresNeitherShedAHealthyTierNorHideAHang(t *testing.T) {
	cancelled := endsAfter(3*ms, fmt.Errorf("request ended: %w", context.Canceled))
	assert.Zero(t, simulate(t, backpressure.Local(), steady(100, 4), cancelled, 10*sec, 0).dropped(0, never))

	hungOrCancelled := func(a arrival) (time.Duration, error) {
		if a.rng.IntN(10) == 0 {
			return cancelled(a)
		}
		return never, nil
	}
	assert.LessOrEqual(t, simulate(t, backpressure.Local(), steady(100, 4), hungOrCancelled, time.Minute, 0).admitted(0, never), 200)
}

func TestAHangIsShedIfTheHostCancelsStoresThatTakeTooLong(t *testing.T) {
	for _, patience := range []time.Duration{500 * ms, 2 * sec, 5 * sec} {
		h := simulate(t, backpressure.Local(), steady(100, 4), during(5*sec, never, endsAfter(patience, context.Canceled), working(1, ms)), 65*sec, 0)
		assert.LessOrEqual(t, h.admitted(5*sec, never), 200, patience)
	}
}

func TestCancelledStoresBesideAForgottenJobAreNoStall(t *testing.T) {
	// Every 30 s: a burst of 50, then two lone stores that are cancelled.
	load := func(i int, _ *rand.Rand) (time.Duration, int) {
		if place := i % 52; place == 0 || place >= 50 {
			return 10 * sec, 4
		}
		return 0, 4
	}
	tier := func(a arrival) (time.Duration, error) {
		if a.at%(30*sec) == 10*sec {
			return a.at + 4*ms, nil
		}
		return a.at + ms, context.Canceled
	}
	assert.Zero(t, simulate(t, backpressure.Local(), load, forgetting(tier, 10), 10*time.Minute, 0).dropped(0, never))
}

func TestOneSlowDiskAmongFastOnesDoesNotGrowTheBacklog(t *testing.T) {
	for name, load := range loads {
		fast, slow := working(0, ms), working(1, 40*ms)
		tier := func(a arrival) (time.Duration, error) {
			if a.at < 20*sec || a.rng.IntN(4) > 0 {
				return fast(a)
			}
			return slow(a)
		}
		assert.LessOrEqual(t, simulate(t, backpressure.Local(), load, tier, 2*time.Minute, 0).mostInFlight, 200, name)
	}
}
