package tiering

import (
	"math"
	"time"

	"github.com/tierstat/tierstat/internal/hist"
	"github.com/tierstat/tierstat/internal/keyset"
	"github.com/tierstat/tierstat/lookup"
)

// scan is what one request has asked one tier.
type scan struct {
	counted keyset.Set
	open    int        // keys that are retried and not yet counted
	retried keyset.Set // with the time that each began to wait
}

func (s *scan) copyFrom(other *scan) {
	s.counted.CopyFrom(&other.counted)
	s.retried.CopyFrom(&other.retried)
	s.open = other.open
}

// Lookup records a tier's answer about one chunk, and the time that the call
// took. A scheduler may ask about the same chunk on every step:
//
//   - The first Hit or Miss for a key on a tier counts. Later answers do not.
//   - The first Retry before that starts a wait, which the Hit or Miss ends.
//   - HitPending records nothing.
//   - After Allocated or Finish, nothing is recorded.
func (r Request) Lookup(tier int, key lookup.Key, result lookup.Result, took time.Duration) {
	s := r.state
	if s == nil {
		return
	}
	sh := s.shard
	sh.mu.Lock()
	hit := uint64(result - lookup.Miss)
	switch {
	case !r.scanning():
	case hit > 1 || took < 0 || uint(tier) >= uint(len(s.scans)) || s.scans[tier].open > 0 || r.span != nil:
		r.record(tier, []lookup.Key{key}, []lookup.Result{result}, took)
	case s.scans[tier].counted.Add(key): // a plain answer skips record's set-up
		tally := &sh.tallies[tier]
		tally.queries++
		tally.hits += hit
		if r.timed {
			tally.syncDelay.Observe(hist.BucketOf(took), took)
		}
	case s.scans[tier].counted.Full():
		sh.tracker.misused(pastLimit)
	}
	sh.mu.Unlock()
}

// LookupBatch equals one [Request.Lookup] per key, each with took / len(keys),
// and is several times faster. It does not keep the slices.
func (r Request) LookupBatch(tier int, keys []lookup.Key, results []lookup.Result, took time.Duration) {
	s := r.state
	if s == nil {
		return
	}
	s.shard.mu.Lock()
	if r.scanning() {
		r.record(tier, keys, results, took)
	}
	s.shard.mu.Unlock()
}

// record applies the rules for lookups. It needs the shard's lock.
func (r Request) record(tier int, keys []lookup.Key, results []lookup.Result, took time.Duration) {
	sh := r.state.shard
	t := sh.tracker
	switch {
	case uint(tier) >= uint(len(r.state.scans)):
		t.misused(badTier)
		return
	case len(keys) != len(results):
		t.misused(badLength)
		return
	}
	took = t.notNegative(took)
	if len(keys) > 1 {
		took /= time.Duration(len(keys))
	}
	b := batch{Request: r, tier: tier, scan: &r.state.scans[tier], tally: &sh.tallies[tier], took: took, now: unread}
	for i := 0; i < len(keys); {
		switch result := results[i]; result {
		case lookup.Hit, lookup.Miss:
			i += b.answer(keys[i:], results[i:])
			continue
		case lookup.Retry:
			b.retry(keys[i])
		case lookup.HitPending:
		default:
			t.misused(badResult)
		}
		i++
	}
	if b.queries == 0 {
		return
	}
	b.tally.queries += b.queries
	b.tally.hits += b.hits
	if r.timed {
		b.tally.syncDelay.ObserveMany(took, b.queries)
	}
	if r.span != nil {
		r.span.answered(&b)
	}
}

// batch is the working state of one call to record.
type batch struct {
	Request
	tier          int
	scan          *scan
	tally         *tally
	took, now     time.Duration
	queries, hits uint64
}

const unread time.Duration = -1

// clock reads the time at most once per batch, and only when a retry needs it.
func (b *batch) clock() time.Duration {
	if b.now == unread {
		b.now = b.state.shard.tracker.now()
	}
	return b.now
}

// answer counts a run of hits and misses, and returns its length.
func (b *batch) answer(keys []lookup.Key, results []lookup.Result) int {
	counted := &b.scan.counted
	switch {
	case counted.Full():
		b.state.shard.tracker.misused(pastLimit)
	case b.scan.open == 0:
		done, queries, hits := counted.AddAnswers(keys, results)
		b.queries += uint64(queries)
		b.hits += uint64(hits)
		return done
	case counted.Add(keys[0]):
		b.queries++
		b.hits += uint64(results[0] - lookup.Miss)
		b.resolve(keys[0])
	}
	return 1
}

func (b *batch) retry(key lookup.Key) {
	if b.scan.counted.Has(key) {
		return
	}
	if began := b.scan.retried.Put(key); began != nil {
		b.scan.open++
		if b.timed {
			*began = int64(b.clock() - b.took)
		}
	} else if b.scan.retried.Full() {
		b.state.shard.tracker.misused(pastLimit)
	}
}

// resolve ends the wait of a key that has just counted, if it had one.
func (b *batch) resolve(key lookup.Key) {
	began, waited := b.scan.retried.Get(key)
	if !waited {
		return
	}
	b.scan.open--
	if !b.timed {
		return
	}
	delay := max(0, b.clock()-time.Duration(began))
	if began < 0 && delay < b.now {
		delay = math.MaxInt64 // it overflowed
	}
	b.tally.asyncDelay.Observe(hist.BucketOf(delay), delay)
	if b.span != nil {
		b.span.resolved(b, delay)
	}
}
