package backpressure_test

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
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
	nvme  = sec / 3072 // per MiB, at 3 GiB/s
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

// A load gives the pause before store i, and its size in chunks, which are
// 1 MiB unless the host says otherwise.
type load func(i int, rng *rand.Rand) (time.Duration, int)

// steady is 100 stores of 4 MiB a second.
var steady = bursts(1, 10*ms, 4)

func poisson(perSecond float64, mibs ...int) load {
	return func(_ int, rng *rand.Rand) (time.Duration, int) {
		return time.Duration(rng.ExpFloat64() / perSecond * 1e9), mibs[rng.IntN(len(mibs))]
	}
}

// bursts sends stores size at a time.
func bursts(size int, pause time.Duration, mib int) load {
	return func(i int, _ *rand.Rand) (time.Duration, int) {
		if i%size == 0 {
			return pause, mib
		}
		return 0, mib
	}
}

// working is a tier that queues stores for its workers, or with no workers runs
// them all at once. Each takes perMiB, give or take half.
func working(workers int, perMiB time.Duration) tier {
	free := make(pool, workers)
	return func(a arrival) (time.Duration, error) {
		took := time.Duration(float64(perMiB) * float64(a.mib) * (0.5 + a.rng.Float64()))
		if workers == 0 {
			return a.at + took, nil
		}
		return free.work(a.at, took), nil
	}
}

// A pool holds the times at which its workers are next free, in order.
type pool []time.Duration

// work gives a store to the first free worker, and returns when it ends.
func (p pool) work(at, took time.Duration) time.Duration {
	end := max(p[0], at) + took
	place, _ := slices.BinarySearch(p[1:], end)
	copy(p, p[1:place+1])
	p[place] = end
	return end
}

// collected is a host that learns of finished stores only once a period.
func collected(period time.Duration, normal tier) tier {
	return func(a arrival) (time.Duration, error) {
		end, err := normal(a)
		return (end + period - 1).Truncate(period), err
	}
}

// mixed gives one store in oneIn to the sick tier.
func mixed(oneIn int, sick, normal tier) tier {
	return func(a arrival) (time.Duration, error) {
		if a.rng.IntN(oneIn) == 0 {
			return sick(a)
		}
		return normal(a)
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
	chunks   int
	err      error
	admitted bool
	pinned   float64 // percent of the primary tier, just after it was offered
}

type history struct {
	stores       []store
	mostInFlight int
}

// A host offers a load to one tier.
type host struct {
	load         load
	primary      int   // chunks; zero if the tracker is not told
	chunkBytes   int64 // 1 MiB if zero
	collectsLate bool  // It finishes jobs only when it next has a store to offer.
	offersFirst  bool  // With collectsLate: it finishes them after the step's offers.
	// Its clock steps back by so much at that time.
	stepsBack, stepsAt time.Duration
}

func (h host) newTracker(t testing.TB, detector backpressure.Detector, now func() time.Time) *tiering.MetricsTracker {
	t.Helper()
	tracker, err := tiering.NewMetricsTracker(tiering.Config{
		Tiers:         []tiering.Tier{{Type: "fs", Backpressure: detector}},
		PrimaryChunks: h.primary,
		ChunkBytes:    cmp.Or(h.chunkBytes, mib),
		Now:           now,
	})
	require.NoError(t, err)
	return tracker
}

// run offers the load to a tier, behind a real tracker, on a simulated clock.
func (h host) run(t testing.TB, detector backpressure.Detector, tier tier, length time.Duration, seed uint64) (result history) {
	t.Helper()
	var now time.Duration
	tracker := h.newTracker(t, detector, func() time.Time {
		if now >= h.stepsAt {
			return time.Time{}.Add(now - h.stepsBack)
		}
		return time.Time{}.Add(now)
	})
	type transfer struct {
		end    time.Duration
		chunks int
		job    tiering.Job
		err    error
	}
	var inFlight []transfer // by end
	rng, pinned, lost := rand.New(rand.NewPCG(seed, 1)), 0, 0
	for at := time.Duration(0); ; {
		pause, chunks := h.load(len(result.stores), rng)
		lastStep := at
		if at += pause; at >= length {
			return result
		}
		collectAt := at
		if h.offersFirst {
			collectAt = lastStep
		}
		for ; (pause > 0 || !h.offersFirst) && len(inFlight) > 0 && inFlight[0].end <= collectAt; inFlight = inFlight[1:] {
			if now = inFlight[0].end; h.collectsLate {
				now = collectAt
			}
			inFlight[0].job.Finish(jobs.Result{Err: inFlight[0].err})
			pinned -= inFlight[0].chunks
		}
		now = at
		s := store{at: at, chunks: chunks, admitted: tracker.AdmitStore(1, chunks)}
		if s.admitted {
			begun := transfer{chunks: chunks, job: tracker.StartCascade(1, chunks)}
			begun.end, begun.err = tier(arrival{at, chunks, rng})
			if begun.end == never {
				lost++
			} else {
				place := sort.Search(len(inFlight), func(i int) bool { return inFlight[i].end > begun.end })
				inFlight = slices.Insert(inFlight, place, begun)
			}
			s.end, s.err, pinned = begun.end, begun.err, pinned+chunks
			result.mostInFlight = max(result.mostInFlight, lost+len(inFlight))
		}
		s.pinned = 100 * float64(pinned) / float64(max(h.primary, 1))
		result.stores = append(result.stores, s)
	}
}

// simulate runs a host with a primary tier of 10,000 chunks.
func simulate(t testing.TB, detector backpressure.Detector, load load, tier tier, length time.Duration, seed uint64) history {
	t.Helper()
	return host{load: load, primary: 10_000}.run(t, detector, tier, length, seed)
}

// replay returns the load and the tier of a history in which nothing was dropped.
func (h history) replay() (load, tier) {
	var offered store
	load := func(i int, _ *rand.Rand) (time.Duration, int) {
		if i == len(h.stores) {
			return 1000 * time.Hour, 0
		}
		pause := h.stores[i].at - offered.at
		offered = h.stores[i]
		return pause, offered.chunks
	}
	return load, func(arrival) (time.Duration, error) { return offered.end, offered.err }
}

// mostPinned is in percent of the primary tier.
func (h history) mostPinned(from time.Duration) (most float64) {
	for _, s := range h.stores {
		if s.at >= from {
			most = max(most, s.pinned)
		}
	}
	return most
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
func (h history) dropped(from time.Duration) float64 {
	admitted, offered := h.count(from, never)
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
// for its workers, from that time to the last offer.
func (h history) busy(workers int, from time.Duration) float64 {
	length := h.stores[len(h.stores)-1].at
	type change struct {
		at    time.Duration
		delta int
	}
	var changes []change
	for _, s := range h.stores {
		if s.admitted && s.at < length && s.end != never {
			changes = append(changes, change{max(from, s.at), 1}, change{max(from, min(s.end, length)), -1})
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	var work, last time.Duration
	inFlight := 0
	for _, c := range changes {
		work += (c.at - last) * time.Duration(min(inFlight, workers))
		last, inFlight = c.at, inFlight+c.delta
	}
	return 100 * float64(work) / float64(length-from) / float64(workers)
}
