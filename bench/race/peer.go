package race

import (
	"math/rand/v2"
	"time"

	"github.com/tierstat/tierstat/lookup"
)

// instruments are a general library's series for one tier, bound in advance.
// Each library has its own loops, so that no call of ours stands between a key
// and the library.
type instruments interface {
	// each records the keys that count, one at a time.
	each(seen *seenKeys, s *scan)
	// one records one key that counts.
	one(hit bool, took time.Duration)
	// count is one without the histogram, for a request that is not timed.
	count(hit bool)
	// many records a batch with one Add per counter.
	many(queries, hits int, took time.Duration)
	waited(delay time.Duration)
}

// timing is how a peer's host reads the clock. The zero timing calls time.Now and
// time.Since around every lookup.
type timing struct {
	laps  bool // It reads the monotonic clock once a lookup.
	oneIn int  // It times one request in so many.
}

// peer is a general library with what a host must add to it: reused maps that
// count each key once.
func peer(name string, bind func(tiers int) []instruments, clock timing) library {
	return library{name, func(tiers int) func(int) recorder {
		bound := bind(tiers)
		return func(slots int) recorder { return newPeerRecorder(bound, slots, clock) }
	}}
}

type peerRecorder struct {
	requests [][]seenKeys
	timing
}

func newPeerRecorder(bound []instruments, slots int, clock timing) *peerRecorder {
	r, epoch := &peerRecorder{make([][]seenKeys, slots), clock}, time.Now()
	for slot := range r.requests {
		for _, tier := range bound {
			r.requests[slot] = append(r.requests[slot], seenKeys{map[lookup.Key]struct{}{}, map[lookup.Key]time.Duration{}, tier, epoch})
		}
	}
	return r
}

func (r *peerRecorder) begin(int) {}

func (r *peerRecorder) end(slot int) {
	for i := range r.requests[slot] {
		seen := &r.requests[slot][i]
		clear(seen.counted)
		if len(seen.waiting) > 0 {
			clear(seen.waiting)
		}
	}
}

func (r *peerRecorder) single(slot int, s *scan) {
	seen := &r.requests[slot][s.tier]
	seen.tier.each(seen, s)
}

func (r *peerRecorder) batched(slot int, s *scan) {
	seen, took := &r.requests[slot][s.tier], s.total/time.Duration(len(s.keys))
	var queries, hits int
	var now time.Duration // read once for the batch
	for i, key := range s.keys {
		if result := s.results[i]; seen.counts(key, result, took, &now) {
			queries++
			hits += int(result - lookup.Miss)
		}
	}
	if queries > 0 {
		seen.tier.many(queries, hits, took)
	}
}

func (r *peerRecorder) clocked(slot int, s *scan) {
	seen := &r.requests[slot][s.tier]
	switch {
	case r.oneIn > 1 && rand.N(r.oneIn) > 0:
		for i, key := range s.keys {
			if seen.counts(key, s.results[i], 0, new(time.Duration)) {
				seen.tier.count(s.results[i] == lookup.Hit)
			}
		}
	case r.laps:
		last := time.Since(seen.epoch)
		for i, key := range s.keys {
			now := time.Since(seen.epoch)
			if seen.counts(key, s.results[i], now-last, &now) {
				seen.tier.one(s.results[i] == lookup.Hit, now-last)
			}
			last = now
		}
	default:
		for i, key := range s.keys {
			if took := time.Since(time.Now()); seen.counts(key, s.results[i], took, new(time.Duration)) {
				seen.tier.one(s.results[i] == lookup.Hit, took)
			}
		}
	}
}

// seenKeys is one request's state on one tier.
type seenKeys struct {
	counted map[lookup.Key]struct{}
	waiting map[lookup.Key]time.Duration
	tier    instruments
	epoch   time.Time
}

// counts applies vLLM's rules, with one map operation for a plain answer.
func (s *seenKeys) counts(key lookup.Key, result lookup.Result, took time.Duration, now *time.Duration) bool {
	if result > lookup.Hit {
		if result == lookup.Retry {
			s.retry(key, took, now)
		}
		return false
	}
	before := len(s.counted)
	s.counted[key] = struct{}{}
	if len(s.waiting) > 0 {
		if began, waited := s.waiting[key]; waited {
			delete(s.waiting, key)
			s.tier.waited(s.clock(now) - began)
		}
	}
	return len(s.counted) > before
}

func (s *seenKeys) retry(key lookup.Key, took time.Duration, now *time.Duration) {
	if _, counted := s.counted[key]; counted {
		return
	}
	if _, waiting := s.waiting[key]; !waiting {
		s.waiting[key] = s.clock(now) - took
	}
}

func (s *seenKeys) clock(now *time.Duration) time.Duration {
	if *now == 0 {
		*now = time.Since(s.epoch)
	}
	return *now
}
