package race

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tierstat/tierstat/lookup"
)

// A scan is one pass of a request over one tier.
type scan struct {
	tier    int
	keys    []lookup.Key
	results []lookup.Result
	took    []time.Duration
	total   time.Duration
}

// A shape describes the requests of a race. Its zero fields mean one tier, one
// scan, one request open, random keys and no retries.
type shape struct {
	keys, tiers, scans, open int
	idleTiers                int // configured, and never asked
	key                      func(serial uint64) lookup.Key
	// retries is the share of answers that are Retry, on all scans but the last.
	retries float64
	// mixed draws each request's keys from 1 to keys, evenly on a log scale.
	mixed bool
}

// distinctLookups is enough that no branch predictor learns the requests.
const distinctLookups = 1 << 16

// requests returns seeded requests, and their mean number of lookups.
func (s shape) requests() (requests [][]scan, lookups float64) {
	random, serial, total := rand.New(rand.NewPCG(1, uint64(s.keys))), uint64(0), 0
	for total < distinctLookups || len(requests) < 2 || s.mixed && len(requests) < 256 {
		keys := make([]lookup.Key, s.keys)
		if s.mixed {
			keys = slices.Clone(keys[:int(math.Pow(float64(s.keys), random.Float64()))])
		}
		for i := range keys {
			if keys[i], serial = random.Uint64(), serial+1; s.key != nil {
				keys[i] = s.key(serial)
			}
		}
		var request []scan
		for left := max(1, s.scans); left > 0; left-- {
			for tier := range max(1, s.tiers) {
				request = append(request, newScan(random, tier, keys, s.retries*float64(min(1, left-1))))
				total += len(keys)
			}
		}
		requests = append(requests, request)
	}
	return requests, float64(total) / float64(len(requests))
}

// newScan draws 70% hits, 28% misses and 2% pending hits in no order, and times
// from 50 ns to 500 µs, most of them short.
func newScan(random *rand.Rand, tier int, keys []lookup.Key, retries float64) scan {
	s := scan{tier: tier, keys: keys}
	for range keys {
		result := lookup.Hit
		switch draw := random.Float64(); {
		case random.Float64() < retries:
			result = lookup.Retry
		case draw < 0.02:
			result = lookup.HitPending
		case draw < 0.30:
			result = lookup.Miss
		}
		took := time.Duration(50 * math.Pow(1e4, random.Float64()*random.Float64()))
		s.results, s.took, s.total = append(s.results, result), append(s.took, took), s.total+took
	}
	return s
}

// A recorder is one goroutine's way to record requests, several open at once.
type recorder interface {
	begin(slot int)
	end(slot int)
	single(slot int, s *scan)
	batched(slot int, s *scan)
	// clocked is single with the durations read from the clock.
	clocked(slot int, s *scan)
}

// A library makes recorders that share one set of series.
type library struct {
	name string
	open func(tiers int) func(slots int) recorder
}

// A mode is one of recorder's ways to report a scan.
type mode struct {
	name string
	scan func(recorder, int, *scan)
}

var (
	single  = mode{"Lookup", recorder.single}
	batched = mode{"LookupBatch", recorder.batched}
	clocked = mode{"Lookup", recorder.clocked}
)

// race times whole requests of the shape through each library.
func (s shape) race(name string, m mode, cores int, libraries ...library) Race {
	requests, lookups := s.requests()
	r := Race{Name: m.name + ", " + name, Cores: cores, Units: lookups}
	for _, l := range libraries {
		r.Contenders = append(r.Contenders, Contender{Name: l.name, WarmUp: 2 * s.open, Setup: func() Worker {
			newRecorder, slots := l.open(max(1, s.tiers)+s.idleTiers), max(1, s.open)
			return func(id int) func(int) {
				return replay(newRecorder(slots), slots, m, requests, id*len(requests)/2%len(requests))
			}
		}})
	}
	return r
}

// replay's operation begins and scans one request, and ends the oldest open one.
func replay(rec recorder, slots int, m mode, requests [][]scan, first int) func(int) {
	at := &struct {
		_             [128]byte // away from the other goroutines'
		request, slot int
		_             [128]byte
	}{request: first}
	return func(int) {
		rec.begin(at.slot)
		for i := range requests[at.request] {
			m.scan(rec, at.slot, &requests[at.request][i])
		}
		if at.request++; at.request == len(requests) {
			at.request = 0
		}
		if at.slot++; at.slot == slots {
			at.slot = 0
		}
		rec.end(at.slot)
	}
}
