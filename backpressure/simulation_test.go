package backpressure_test

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/backpressure"
	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/tiering"
)

const (
	ms    = time.Millisecond
	sec   = time.Second
	mib   = 1 << 20
	never = time.Duration(1<<63 - 1)
)

var errDisk = errors.New("no space left on device")

// An arrival is a store that the host wants to make.
type arrival struct {
	at  time.Duration // since the start
	mib int
	rng *rand.Rand
}

// A tier says when a store ends, and how.
type tier func(arrival) (end time.Duration, err error)

// A load gives the pause before store i, and its size in MiB.
type load func(i int, rng *rand.Rand) (time.Duration, int)

func steady(perSecond, mib int) load {
	return func(int, *rand.Rand) (time.Duration, int) { return sec / time.Duration(perSecond), mib }
}

func poisson(perSecond float64, mibs ...int) load {
	return func(_ int, rng *rand.Rand) (time.Duration, int) {
		return time.Duration(rng.ExpFloat64() / perSecond * 1e9), mibs[rng.IntN(len(mibs))]
	}
}

// bursts sends stores of 4 MiB, size at a time.
func bursts(size int, pause, spacing time.Duration) load {
	return func(i int, _ *rand.Rand) (time.Duration, int) {
		if i%size == 0 {
			return pause, 4
		}
		return spacing, 4
	}
}

// working is a tier that queues stores for its workers, or with no workers runs
// them all at once. Each takes perMiB, give or take half.
func working(workers int, perMiB time.Duration) tier {
	return hiccuping(workers, perMiB, 0, 0)
}

// hiccuping is working, but one store in oneIn takes slow longer.
func hiccuping(workers int, perMiB time.Duration, oneIn int, slow time.Duration) tier {
	free := make([]time.Duration, workers)
	return func(a arrival) (time.Duration, error) {
		took := time.Duration(float64(perMiB) * float64(a.mib) * (0.5 + a.rng.Float64()))
		if oneIn > 0 && a.rng.IntN(oneIn) == 0 {
			took += slow
		}
		if workers == 0 {
			return a.at + took, nil
		}
		next := slices.Index(free, slices.Min(free))
		free[next] = max(free[next], a.at) + took
		return free[next], nil
	}
}

// during is normal, except for the stores that begin between from and to.
func during(from, to time.Duration, sick, normal tier) tier {
	return func(a arrival) (time.Duration, error) {
		if a.at >= from && a.at < to {
			return sick(a)
		}
		return normal(a)
	}
}

func endsAt(end time.Duration, err error) tier {
	return func(arrival) (time.Duration, error) { return end, err }
}

func endsAfter(took time.Duration, err error) tier {
	return func(a arrival) (time.Duration, error) { return a.at + took, err }
}

// forgetting is a host that never finishes the stores with the given numbers.
func forgetting(normal tier, numbers ...int) tier {
	n := -1
	return func(a arrival) (time.Duration, error) {
		if n++; slices.Contains(numbers, n) {
			return never, nil
		}
		return normal(a)
	}
}

type store struct {
	at, end  time.Duration
	admitted bool
	job      tiering.Job
	err      error
}

type history struct {
	stores       []store
	mostInFlight int
}

func newTracker(t testing.TB, detector backpressure.Detector) *tiering.MetricsTracker {
	t.Helper()
	tracker, err := tiering.NewMetricsTracker(tiering.Config{
		Tiers:      []tiering.Tier{{Type: "fs", Backpressure: detector}},
		ChunkBytes: mib,
	})
	require.NoError(t, err)
	return tracker
}

// simulate runs a load against a tier, behind a real tracker, in virtual time.
func simulate(t *testing.T, detector backpressure.Detector, load load, tier tier, length time.Duration, seed uint64) (h history) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		tracker := newTracker(t, detector)
		rng := rand.New(rand.NewPCG(seed, 1))
		start := time.Now()
		var inFlight []store // by end
		lost := 0
		for at := time.Duration(0); ; {
			pause, size := load(len(h.stores), rng)
			if at += pause; at >= length {
				return
			}
			for ; len(inFlight) > 0 && inFlight[0].end <= at; inFlight = inFlight[1:] {
				time.Sleep(inFlight[0].end - time.Since(start))
				inFlight[0].job.Finish(jobs.Result{Err: inFlight[0].err})
			}
			time.Sleep(at - time.Since(start))
			s := store{at: at, admitted: tracker.AdmitStore(1, size)}
			if s.admitted {
				s.job = tracker.StartCascade(1, size)
				s.end, s.err = tier(arrival{at, size, rng})
				if s.end == never {
					lost++
				} else {
					place := sort.Search(len(inFlight), func(i int) bool { return inFlight[i].end > s.end })
					inFlight = slices.Insert(inFlight, place, s)
				}
				h.mostInFlight = max(h.mostInFlight, lost+len(inFlight))
			}
			h.stores = append(h.stores, s)
		}
	})
	return h
}

func (h history) count(from, to time.Duration) (admitted, offered int) {
	for _, s := range h.stores {
		if s.at >= from && s.at < to {
			offered++
			if s.admitted {
				admitted++
			}
		}
	}
	return admitted, offered
}

func (h history) admitted(from, to time.Duration) int {
	admitted, _ := h.count(from, to)
	return admitted
}

// dropped is in percent, and NaN if nothing was offered.
func (h history) dropped(from, to time.Duration) float64 {
	admitted, offered := h.count(from, to)
	return 100 * float64(offered-admitted) / float64(offered)
}

// recovery is the time from back to the last drop.
func (h history) recovery(back time.Duration) time.Duration {
	for _, s := range slices.Backward(h.stores) {
		if !s.admitted {
			return max(s.at-back, 0)
		}
	}
	return 0
}

// busy is the share of its time, in percent, for which a working tier had stores
// for its workers. Queued stores keep every worker busy.
func (h history) busy(workers int, length time.Duration) float64 {
	type change struct {
		at    time.Duration
		delta int
	}
	var changes []change
	for _, s := range h.stores {
		if s.admitted && s.at < length && s.end != never {
			changes = append(changes, change{s.at, 1}, change{min(s.end, length), -1})
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	var work, last time.Duration
	inFlight := 0
	for _, c := range changes {
		work += (c.at - last) * time.Duration(min(inFlight, workers))
		last, inFlight = c.at, inFlight+c.delta
	}
	return 100 * float64(work) / float64(length) / float64(workers)
}
