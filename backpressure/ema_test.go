package backpressure_test

import (
	"io/fs"
	"math"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tierstat/tierstat/backpressure"
	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/tiering"
)

// These tests call a detector as a host without a tracker does, on the real clock.
var busy = backpressure.Backlog{Stores: 4, Bytes: 16 * mib}

// observe reports n stores of 4 MiB.
func observe(d *backpressure.EMA, n int, perMiB time.Duration, err error) *backpressure.EMA {
	for range n {
		d.Observe(4*mib, 4*perMiB, err)
	}
	return d
}

// offer asks about 20 stores, and writes x for a drop.
func offer(d *backpressure.EMA, b backpressure.Backlog) (pattern string) {
	for range 20 {
		pattern += map[bool]string{true: ".", false: "x"}[d.Admit(b)]
	}
	return pattern
}

func drops(d *backpressure.EMA) int { return strings.Count(offer(d, busy), "x") }

func newEMA(t *testing.T, config backpressure.Config) *backpressure.EMA {
	t.Helper()
	d, err := backpressure.NewEMA(config)
	require.NoError(t, err)
	return d
}

func TestTheAverageFollowsTheFormula(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := backpressure.Local()
		for i := range 10 {
			assert.Zero(t, d.Latency())
			observe(d, 1, time.Duration(i+1)*ms, nil)
		}
		assert.InDelta(t, 0.0055, d.Latency(), 1e-12, "the mean of 1 to 10 ms")

		time.Sleep(time.Minute)
		d.Observe(mib/2, ms, nil)
		assert.InDelta(t, 0.004975, d.Latency(), 1e-12, "0.15×0.002 + 0.85×0.0055, with no decay")
		observe(d, 1, 200*ms, nil)
		assert.InDelta(t, 0.03422875, d.Latency(), 1e-12, "0.15×0.2 + 0.85×0.004975")
		time.Sleep(2 * sec)
		assert.InDelta(t, 0.017114375, d.Latency(), 1e-12, "halved")
		time.Sleep(2 * sec)
		observe(d, 1, ms, nil)
		assert.InDelta(t, 0.007423609375, d.Latency(), 1e-12, "0.15×0.001 + 0.85×0.0085571875")
		observe(d, 2, time.Hour, errDisk)
		assert.InDelta(t, 0.007423609375, d.Latency(), 1e-12, "a failure is no sample")
		observe(d, 1, time.Hour, nil)
		assert.InDelta(t, 0.08, d.Latency(), 1e-12, "the cap")
	})
}

func TestTheAverageMatchesItsClosedForm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Below High, so that nothing decays.
		micros := rapid.SliceOfN(rapid.IntRange(0, 49_000), 10, 60).Draw(t, "µs per MiB")
		d, want := backpressure.Network(), 0.0
		for i, us := range micros {
			observe(d, 1, time.Duration(us)*time.Microsecond, nil)
			weight := 0.15 * math.Pow(0.85, float64(len(micros)-1-i))
			if i < 10 {
				weight = 0.1 * math.Pow(0.85, float64(len(micros)-10))
			}
			want += weight * float64(us) / 1e6
		}
		require.InDelta(t, want, d.Latency(), 1e-12)
	})
}

func TestDropAllLastsFromAboveHighToBelowLow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newEMA(t, backpressure.Config{Policy: backpressure.DropAll, Alpha: 1, Warmup: 1})
		for _, step := range []struct {
			perMiB time.Duration
			drops  int
		}{{10 * ms, 0}, {11 * ms, 20}, {2 * ms, 20}, {ms, 10}} {
			assert.Equal(t, step.drops, drops(observe(d, 1, step.perMiB, nil)), step.perMiB)
		}
	})
}

func TestSheddingStartsAtTheThirdFailureInARow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, successes := range []int{0, 5, 100} {
			d := observe(backpressure.Local(), successes, ms, nil)
			observe(d, 2, 0, errDisk)
			observe(d, 1, ms, nil)
			assert.Zero(t, drops(observe(d, 2, 0, errDisk)))
			assert.Equal(t, 20, drops(observe(d, 1, 0, errDisk)))
			assert.False(t, d.Admit(backpressure.Backlog{}))
			assert.InDelta(t, 0.04, d.Latency(), 1e-12)
		}
	})
}

func droppingAll(t *testing.T) *backpressure.EMA {
	return newEMA(t, backpressure.Config{Policy: backpressure.DropAll})
}

func TestDropAllDropsEverySecondStoreForASecondAfterPressure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// 0.016 halves to 0.002 in 6 s.
		d := observe(droppingAll(t), 10, 16*ms, nil)
		time.Sleep(5990 * ms)
		assert.Equal(t, 20, drops(d))
		time.Sleep(sec)
		assert.Equal(t, strings.Repeat("x.", 10), offer(d, busy))
		time.Sleep(20 * ms)
		assert.Zero(t, drops(d))

		// 0.016 × 0.85ⁿ is below 0.002 from n = 13.
		d = observe(droppingAll(t), 10, 16*ms, nil)
		assert.Equal(t, 20, drops(observe(d, 12, 0, nil)))
		assert.Equal(t, 10, drops(observe(d, 9, 0, nil)))
		assert.Zero(t, drops(observe(d, 1, 0, nil)), "the tenth sample below Low")
	})
}

func TestReadingTheAverageDoesNotChangeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		read, unread := observe(backpressure.Local(), 10, 64*ms, nil), observe(backpressure.Local(), 10, 64*ms, nil)
		for range 12 {
			time.Sleep(sec)
			read.Latency()
		}
		for _, d := range []*backpressure.EMA{read, unread} {
			assert.Zero(t, drops(d))
			assert.InDelta(t, 0.001, d.Latency(), 1e-12)
		}
	})
}

func TestAnIdleTierWhoseLastStoreSucceededGetsTheNext(t *testing.T) {
	for _, policy := range []backpressure.Policy{backpressure.DropShare, backpressure.DropAll} {
		d := observe(newEMA(t, backpressure.Config{Policy: policy}), 10, sec, nil)
		assert.NotContains(t, offer(d, backpressure.Backlog{}), "x")
	}
}

func TestAHighAverageAloneDropsNothing(t *testing.T) {
	assert.Zero(t, drops(observe(backpressure.Local(), 10, sec, nil)))
}

func TestAStalledTierIsProbedEverMoreRarelyAndShowsInTheLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := observe(backpressure.Local(), 10, ms, nil)
		var probes []time.Duration
		for stalled := sec; stalled <= time.Minute; stalled += sec {
			time.Sleep(sec)
			if d.Admit(backpressure.Backlog{Stores: 300, Bytes: 1200 * mib, Stalled: stalled, Queue: backpressure.Queue{Silence: stalled}}) {
				probes = append(probes, stalled/sec)
			}
		}
		assert.Equal(t, []time.Duration{1, 4, 7, 10, 14, 19, 26, 34, 42, 50, 58}, probes)
		assert.InDelta(t, 0.08, d.Latency(), 1e-12)
		assert.InDelta(t, 0.001, observe(d, 1, ms, nil).Latency(), 1e-12)
	})
}

func TestAForgottenJobThatWasNeverAdmittedIsNoStall(t *testing.T) {
	d := backpressure.Local()
	d.Admit(busy)
	observe(d, 5, ms, nil)
	for stores := 1; stores <= 50; stores++ {
		require.True(t, d.Admit(backpressure.Backlog{Stores: stores, Bytes: int64(stores) * mib, Stalled: time.Hour}))
	}
}

func TestABadConfigIsRefusedByName(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	for field, configs := range map[string][]backpressure.Config{
		"High":             {{High: nan}, {High: inf}, {High: -1}},
		"Low":              {{Low: nan}, {Low: -1}, {High: 0.01, Low: 0.02}},
		"Policy":           {{Policy: 2}},
		"Warmup":           {{Warmup: -1}},
		"Alpha":            {{Alpha: nan}, {Alpha: -1}, {Alpha: 1.5}},
		"HalfLife":         {{HalfLife: -1}},
		"CapFactor":        {{CapFactor: nan}, {CapFactor: inf}, {CapFactor: 1}},
		"DropAllFactor":    {{DropAllFactor: nan}, {DropAllFactor: 1}, {DropAllFactor: 9}},
		"Failures":         {{Failures: -1}},
		"FailureFactor":    {{FailureFactor: nan}, {FailureFactor: 1}, {FailureFactor: 9}},
		"Ramp":             {{Ramp: -1}},
		"RampSamples":      {{RampSamples: -1}},
		"MinStall":         {{MinStall: -1}},
		"MaxProbeInterval": {{MaxProbeInterval: -1}},
		"Parallelism":      {{Parallelism: -1}},
	} {
		for _, config := range configs {
			_, err := backpressure.NewEMA(config)
			require.ErrorContains(t, err, "backpressure: "+field+" is ")
		}
	}
}

func TestANilOrZeroDetectorAdmitsEverything(t *testing.T) {
	for _, d := range []*backpressure.EMA{nil, {}} {
		assert.Zero(t, drops(observe(observe(d, 20, sec, nil), 20, 0, errDisk)))
		assert.Zero(t, d.Latency())
	}
}

func TestNoInputTakesTheLatencyOutOfRange(t *testing.T) {
	number := rapid.OneOf(rapid.Int64(), rapid.SampledFrom([]int64{math.MinInt64, -1, 0, 1, math.MaxInt64}))
	rapid.Check(t, func(t *rapid.T) {
		d := backpressure.Local()
		for range 60 {
			bytes, took := number.Draw(t, "bytes"), time.Duration(number.Draw(t, "took"))
			d.Observe(bytes, took, rapid.SampledFrom([]error{nil, nil, errDisk, (*fs.PathError)(nil)}).Draw(t, "err"))
			stores := int(number.Draw(t, "stores"))
			d.Admit(backpressure.Backlog{
				Stores: stores, Bytes: bytes, LostStores: stores / 2, LostBytes: number.Draw(t, "lost"), Stalled: took, Offered: bytes, PrimaryBytes: number.Draw(t, "primary"),
				Queue: backpressure.Queue{Stores: stores, Wait: took, Silence: took},
				Now:   time.Time{}.Add(time.Duration(number.Draw(t, "now"))),
			})
			latency := d.Latency()
			require.True(t, latency >= 0 && latency <= 0.08, latency)
		}
		observe(d, 60, ms, nil)
		require.Zero(t, drops(d))
	})
}

func TestConcurrentCallersShareTheDropsExactly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := observe(droppingAll(t), 10, 16*ms, nil)
		time.Sleep(6500 * ms) // on the ramp
		var group sync.WaitGroup
		var dropped [8]int
		for i := range dropped {
			group.Go(func() {
				for range 4 {
					dropped[i] += drops(d)
					d.Latency()
				}
			})
		}
		group.Wait()
		total := 0
		for _, n := range dropped {
			total += n
		}
		assert.Equal(t, 8*4*10, total)
	})
}

// states are trackers with stores in flight, on a tier in each state.
func states(t testing.TB) map[string]*tiering.MetricsTracker {
	stalled, err := backpressure.NewEMA(backpressure.Config{High: 1e-12, MinStall: 1, MaxProbeInterval: time.Hour, Parallelism: 1})
	require.NoError(t, err)
	pressured, err := backpressure.NewEMA(backpressure.Config{Policy: backpressure.DropAll, HalfLife: time.Hour, MinStall: time.Hour})
	require.NoError(t, err)
	healthy, err := backpressure.NewEMA(backpressure.Config{MinStall: time.Hour})
	require.NoError(t, err)
	trackers := map[string]*tiering.MetricsTracker{}
	for name, d := range map[string]*backpressure.EMA{"healthy": healthy, "pressured": observe(pressured, 10, 25*ms, nil), "stalled": stalled} {
		trackers[name] = host{primary: map[bool]int{true: 100, false: 10_000}[d == stalled]}.newTracker(t, d, nil)
		for range 4 {
			job := trackers[name].StartCascade(1, 4)
			t.Cleanup(func() { job.Finish(jobs.Result{}) })
		}
	}
	return trackers
}

func TestAdmitStoreAllocatesNothing(t *testing.T) {
	for name, tracker := range states(t) {
		assert.Zero(t, testing.AllocsPerRun(1000, func() { tracker.AdmitStore(1, 4) }), name)
	}
}

func BenchmarkAdmit(b *testing.B) {
	b.Run("detector alone", func(b *testing.B) {
		d := observe(backpressure.Local(), 10, ms, nil)
		for b.Loop() {
			d.Admit(busy)
		}
	})
	b.Run("idle", func(b *testing.B) {
		tracker := host{primary: 10_000}.newTracker(b, backpressure.Local(), nil)
		for b.Loop() {
			tracker.AdmitStore(1, 4)
		}
	})
	for name, tracker := range states(b) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				tracker.AdmitStore(1, 4)
			}
		})
	}
}
