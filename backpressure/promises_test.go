package backpressure_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/backpressure"
)

var seeds = flag.Uint64("seeds", 6, "number of random tiers and loads for each promise")

// A world is a random host, with a primary tier and a load to suit it.
type world struct {
	*testing.T
	rng    *rand.Rand
	seed   uint64
	holds  float64 // stores of the mean size in the primary tier
	chunks int     // in a store, on average
	rate   float64 // stores a second
}

// forEachWorld also logs the worst of the figures that test returns.
func forEachWorld(t *testing.T, figure string, test func(*world) float64) {
	t.Parallel()
	worst := 0.0
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := &world{T: t, rng: rand.New(rand.NewPCG(seed, 2)), seed: seed}
			w.holds, w.chunks, w.rate = w.between(400, 10_000), int(w.between(2, 512)), w.between(5, 200)
			worst = max(worst, test(w))
		})
	}
	t.Logf("worst of %d: %.3g %s", *seeds, worst, figure)
}

// between draws evenly on a logarithmic scale.
func (w *world) between(least, most float64) float64 {
	return least * math.Pow(most/least, w.rng.Float64())
}

func (w *world) span(least, most time.Duration) time.Duration {
	return time.Duration(w.between(float64(least), float64(most)))
}

func oneOf[T any](w *world, choices ...T) T { return choices[w.rng.IntN(len(choices))] }

func seconds(s float64) time.Duration { return time.Duration(s * 1e9) }

// load is even, random, of mixed sizes, or comes in steps of up to 100 ms.
func (w *world) load() load {
	step := max(1, int(w.rate*w.rng.Float64()/10))
	return oneOf(w,
		bursts(1, seconds(1/w.rate), w.chunks),
		poisson(w.rate, w.chunks),
		poisson(w.rate, w.chunks/2, w.chunks, 2*w.chunks-w.chunks/2),
		bursts(step, seconds(float64(step)/w.rate), w.chunks))
}

// queue has one queue for its workers, who together finish so many stores a second.
func (w *world) queue(workers int, perSecond float64) tier {
	return working(workers, seconds(float64(workers)/perSecond/float64(w.chunks)))
}

// well is a tier whose stores take about latency at most, and do not pile up.
func (w *world) well(latency time.Duration) tier {
	wide := working(0, latency*2/3/time.Duration(w.chunks))
	return oneOf(w, wide, endsAfter(latency, nil), collected(latency, endsAfter(1, nil)), w.queue(1, max(3*w.rate, 4/latency.Seconds())))
}

func (w *world) host(load load) host {
	return host{load: load, primary: int(w.holds) * w.chunks, chunkBytes: oneOf[int64](w, 4096, mib/4, mib, 8*mib)}
}

func (w *world) run(load load, tier tier, length time.Duration) history {
	return w.host(load).run(w, oneOf(w, backpressure.Local, backpressure.Network)(), tier, length, w.seed)
}

func (w *world) String() string {
	return fmt.Sprintf("%.0f stores a second, and room for %.0f", w.rate, w.holds)
}

// failingTwice fails some stores, but never three that could end in a row.
func failingTwice(normal tier) tier {
	var ends []time.Duration
	return func(a arrival) (time.Duration, error) {
		end, _ := normal(a)
		if len(ends) < 2 && a.rng.IntN(50) == 0 {
			ends = append(ends, end)
			return end, errDisk
		}
		return end, nil
	}
}

func TestPromiseThatStoresWhichPinUnderATenthAreAllAdmitted(t *testing.T) {
	forEachWorld(t, "% dropped", func(w *world) float64 {
		const length = 40 * sec
		latency, pause := w.span(ms, 20*sec), w.span(100*ms, 10*sec)
		tier := oneOf(w,
			w.well(latency),
			collected(w.span(100*ms, 10*sec), w.well(latency)),
			mixed(2+w.rng.IntN(200), endsAfter(w.span(sec, time.Minute), nil), w.well(latency)),
			mixed(2+w.rng.IntN(200), endsAt(never, nil), w.well(latency)),
			during(5*sec, 5*sec+pause, endsAt(oneOf(w, 5*sec+pause, never), nil), w.well(latency)),
			w.queue(1+w.rng.IntN(8), w.rate*w.between(0.5, 2)))
		host := w.host(oneOf(w, w.load(), bursts(1+int(w.rate*pause.Seconds()), pause, w.chunks)))
		host.collectsLate = w.rng.IntN(2) == 0
		host.offersFirst = host.collectsLate && w.rng.IntN(2) == 0
		// The same stores are played again, in the least RAM of which they pin under a tenth.
		free := host.run(w, nil, failingTwice(tier), length, w.seed)
		host.primary = int(free.mostPinned(0)*float64(host.primary)/10) + 2
		load, tier := free.replay()
		host.load = load
		h := host.run(w, backpressure.Local(), tier, length, w.seed)
		require.Len(w, h.stores, len(free.stores))
		assert.Zero(w, h.dropped(0), w)
		assert.InDelta(w, 9.5, h.mostPinned(0), 0.5)
		return h.dropped(0)
	})
}

func TestPromiseThatABurstOfUpToHalfIsAdmittedIfItDrainsInTime(t *testing.T) {
	forEachWorld(t, "% dropped", func(w *world) float64 {
		size, drain := int(w.holds*w.between(0.15, 0.5)), w.span(100*ms, 4500*ms)
		spacing := oneOf(w, 0, drain/time.Duration(size)/2, drain/time.Duration(size)/10)
		pause := drain + w.span(500*ms, 10*sec)
		load := func(i int, _ *rand.Rand) (time.Duration, int) {
			if i%size == 0 {
				return pause, w.chunks
			}
			return spacing, w.chunks
		}
		tier := w.queue(oneOf(w, 1, 2, min(size/20, 32)), float64(size)/drain.Seconds())
		h := w.run(load, oneOf(w, tier, collected(w.span(10*ms, 300*ms), tier)), 3*pause+2*drain)
		assert.Zero(w, h.dropped(0), w)
		return h.dropped(0)
	})
}

// slowestQueue is in stores a second. The longest store then takes 4 s; a queue that
// is silent for longer, beside others that are not, seems to have lost its stores.
const slowestQueue = 0.57

// overload runs a tier that finishes so many stores a second, and returns what it
// pins once a backlog of half of the primary tier has had time to drain.
func (w *world) overload(tier tier, perSecond, excess float64) (h history, pinned float64) {
	settled := 20*sec + seconds(0.2*w.holds/excess+min(0.6*w.holds, 6*excess)/perSecond)
	h = w.run(w.load(), tier, settled+time.Minute)
	require.Positive(w, h.dropped(settled), w)
	pinned = h.mostPinned(settled)
	assert.LessOrEqual(w, pinned, 15.0, "%v; the tier takes %.2g", w, perSecond)
	return h, pinned
}

func TestPromiseThatAnOverloadedQueueSettlesAndStaysBusy(t *testing.T) {
	forEachWorld(t, "% pinned", func(w *world) float64 {
		w.holds = w.between(200, 3000)
		workers, perSecond := int(w.between(1, w.holds/20)), w.rate*w.between(0.05, 0.7)
		h, pinned := w.overload(w.queue(workers, perSecond), perSecond, w.rate-perSecond)
		assert.GreaterOrEqual(w, h.busy(workers, 20*sec), 95.0, w)
		return pinned
	})
}

func TestPromiseThatAnOverloadWhichDrainsByChanceIsNoNewBurst(t *testing.T) {
	forEachWorld(t, "% pinned", func(w *world) float64 {
		w.holds, w.rate = w.between(200, 400), w.between(200, 400)
		perSecond := w.rate * w.between(0.8, 0.92)
		_, pinned := w.overload(w.queue(1, perSecond), perSecond, w.rate-perSecond)
		return pinned
	})
}

func TestPromiseThatOverloadedWorkersWithQueuesOfTheirOwnSettle(t *testing.T) {
	forEachWorld(t, "% pinned", func(w *world) float64 {
		w.holds = w.between(200, 3000)
		perSecond := max(2*slowestQueue, w.rate*w.between(0.05, 0.7))
		queues := make([]tier, int(w.between(2, min(64, perSecond/slowestQueue))))
		for i := range queues {
			queues[i] = w.queue(1, perSecond/float64(len(queues)))
		}
		anyQueue := func(a arrival) (time.Duration, error) { return queues[a.rng.IntN(len(queues))](a) }
		// The longest queue drains last.
		_, pinned := w.overload(anyQueue, perSecond/2, w.rate-perSecond)
		return pinned
	})
}

func TestPromiseThatOneSlowDiskAmongFastOnesSettles(t *testing.T) {
	forEachWorld(t, "% pinned", func(w *world) float64 {
		w.holds, w.rate = w.between(200, 2000), w.between(20, 200)
		disks := int(w.between(2, 16))
		offered := w.rate / float64(disks)
		perSecond := w.between(max(slowestQueue, offered/20), offered*0.7)
		// Probes take a part of the slow disk's time while it drains.
		_, pinned := w.overload(mixed(disks, w.queue(1, perSecond), w.well(w.span(ms, 50*ms))), perSecond-0.35, offered-perSecond)
		return pinned
	})
}

func TestPromiseThatAnOverloadOfLargeStoresSettlesAtParallelism(t *testing.T) {
	forEachWorld(t, "stores in flight", func(w *world) float64 {
		w.holds, w.rate = w.between(20, 50), w.between(0.2, 10)
		perSecond := w.between(0.03, min(w.rate/2, 1))
		settled := seconds(100 / perSecond)
		h := w.run(poisson(w.rate, w.chunks), w.queue(1, perSecond), 2*settled)
		stores := math.Round(h.mostPinned(settled) / 100 * float64(int(w.holds)))
		assert.LessOrEqual(w, stores, 8.0, "%v; the tier takes %.2g", w, perSecond)
		assert.GreaterOrEqual(w, h.busy(1, settled), 95.0)
		return stores
	})
}

// hang gives the stores that begin in a hang, which ends at back, one of their fates.
func (w *world) hang(from, back time.Duration, normal tier) (fate string, _ tier) {
	fates := []struct {
		name string
		tier tier
	}{
		{"succeed at once", endsAt(back, nil)},
		{"succeed in turn", func(a arrival) (time.Duration, error) { a.at = back; return normal(a) }},
		{"fail", endsAt(back, errDisk)},
		{"never return", endsAt(never, nil)},
		{"time out", endsAfter(w.span(2*sec, 2*time.Minute), errDisk)},
		{"do any of these", func(a arrival) (time.Duration, error) {
			return []time.Duration{back, never}[a.rng.IntN(2)], []error{nil, errDisk}[a.rng.IntN(2)]
		}},
	}
	chosen := fates[w.seed%uint64(len(fates))]
	return chosen.name, during(from, back, chosen.tier, normal)
}

func TestPromiseThatAHangOfTenMinutesPinsAtMostFifteenPercent(t *testing.T) {
	forEachWorld(t, "% pinned", func(w *world) float64 {
		w.holds, w.rate = oneOf(w, 2500, w.between(2500, 10_000)), w.between(1, 60)
		from := oneOf(w, 0, w.span(ms, 10*sec))
		back := from + 10*time.Minute
		fate, tier := w.hang(from, back, w.well(w.span(ms, sec)))
		pinned := w.run(w.load(), tier, back).mostPinned(0)
		assert.LessOrEqual(w, pinned, 15.0, "%v; they %s", w, fate)
		return pinned
	})
}

func TestPromiseThatOneStoreInFourTimingOutSettlesAtAQuarter(t *testing.T) {
	forEachWorld(t, "% pinned", func(w *world) float64 {
		w.holds = w.between(200, 3000)
		w.rate = min(150, w.holds*w.between(0.015, 0.2))
		h := w.run(w.load(), mixed(4, endsAfter(time.Minute, errDisk), w.well(w.span(ms, 200*ms))), 6*time.Minute)
		pinned := h.mostPinned(3 * time.Minute)
		assert.LessOrEqual(w, pinned, 25.0, w)
		return pinned
	})
}

func TestPromiseThatNoTierPinsOverThreeQuarters(t *testing.T) {
	forEachWorld(t, "% pinned", func(w *world) float64 {
		w.holds = w.between(4, 500)
		_, hung := w.hang(sec, time.Minute, w.well(ms))
		tier := oneOf(w, hung, mixed(2+w.rng.IntN(4), endsAt(never, nil), w.well(ms)), w.queue(1, w.rate/100))
		pinned := w.run(oneOf(w, w.load(), bursts(500, 3*sec, w.chunks)), tier, 90*sec).mostPinned(0)
		assert.LessOrEqual(w, pinned, 75.0, w)
		return pinned
	})
}

func TestPromiseThatATierThatIsWellAgainLosesNothingAfterTenSeconds(t *testing.T) {
	forEachWorld(t, "s to the last drop", func(w *world) float64 {
		w.rate = min(w.between(5, 100), w.holds/20)
		from := oneOf(w, 0, w.span(ms, 10*sec))
		back := from + w.span(sec, 2*time.Minute)
		fate, tier := w.hang(from, back, w.well(w.span(ms, sec)))
		h := w.run(w.load(), tier, back+130*sec)
		assert.LessOrEqual(w, h.recovery(back), 10*sec, "%v; they %s; back after %v", w, fate, back-from)
		return h.recovery(back).Seconds()
	})
}

func TestPromiseThatAFailingTierGetsOnlyTrialsUntilItIsWell(t *testing.T) {
	forEachWorld(t, "s to the last drop", func(w *world) float64 {
		const from, back = 3 * sec, 33 * sec
		took := oneOf(w, 0, w.span(ms, 500*ms))
		h := w.run(w.load(), during(from, back, endsAfter(took, errDisk), w.well(w.span(ms, 100*ms))), back+15*sec)
		failing := slices.IndexFunc(h.stores, func(s store) bool { return !s.admitted })
		require.Positive(w, failing)
		assert.LessOrEqual(w, h.admitted(h.stores[failing].at, back), 40, "about one a second")
		assert.LessOrEqual(w, h.recovery(back), 10*sec, w)
		return h.recovery(back).Seconds()
	})
}
