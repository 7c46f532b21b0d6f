package tiering

import (
	"math"
	"time"

	"github.com/tierstat/tierstat/internal/hist"
	"github.com/tierstat/tierstat/lookup"
)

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
	// A plain hit or miss is counted here, with no call that would spill registers.
	// Every other case goes to lookupLocked. The bucket is found before the lock is
	// taken, because an unlock waits for all the work before it.
	sh, bucket := s.shard, hist.BucketOf(took)
	if !sh.mu.TryLock() {
		r.lookupWhenFree(tier, key, result, took)
		return
	}
	hit := uint64(result - lookup.Miss)
	if hit > 1 || took < 0 || r.span != nil && took > slowLookup || uint(tier) >= uint(len(s.scans)) || !r.scanning() {
		r.lookupLocked(tier, key, result, took)
		return
	}
	scan, tally := &s.scans[tier], &sh.tallies[tier]
	if scan.open > 0 || !scan.seen.HasRoom() || r.timed && !tally.syncDelay.Started() {
		r.lookupLocked(tier, key, result, took)
		return
	}
	if scan.seen.Claim(scan.seen.Slot(key), key) {
		if r.timed {
			tally.syncDelay.Observe(bucket, took)
		}
		tally.queries++
		tally.hits += hit
		if r.span != nil {
			r.span.count(tier, 1, int(hit))
		}
	}
	sh.mu.Unlock()
}

func (r Request) lookupWhenFree(tier int, key lookup.Key, result lookup.Result, took time.Duration) {
	r.state.shard.mu.Lock()
	r.lookupLocked(tier, key, result, took)
}

// lookupLocked releases the shard's lock.
func (r Request) lookupLocked(tier int, key lookup.Key, result lookup.Result, took time.Duration) {
	if r.scanning() && r.isTier(tier) {
		now := unread
		if took = r.state.shard.tracker.notNegative(took); r.apply(tier, key, result, took, &now) {
			r.count(tier, 1, int(result-lookup.Miss), hist.BucketOf(took), took)
		}
	}
	r.state.shard.mu.Unlock()
}

// LookupBatch equals one [Request.Lookup] per key, each with took / len(keys),
// and is several times faster. It does not keep the slices.
func (r Request) LookupBatch(tier int, keys []lookup.Key, results []lookup.Result, took time.Duration) {
	s := r.state
	if s == nil {
		return
	}
	sh, each := s.shard, max(0, took)/time.Duration(max(1, len(keys)))
	bucket := hist.BucketOf(each)
	sh.mu.Lock()
	switch {
	case !r.scanning() || !r.isTier(tier):
	case len(keys) != len(results):
		sh.tracker.misused(badLength)
	default:
		sh.tracker.notNegative(took)
		queries, hits, done := s.scans[tier].addAnswers(keys, results)
		if done < len(keys) {
			moreQueries, moreHits := r.applyAll(tier, keys[done:], results[done:], each)
			queries, hits = queries+moreQueries, hits+moreHits
		}
		if queries > 0 {
			r.count(tier, queries, hits, bucket, each)
		}
	}
	sh.mu.Unlock()
}

// The methods below need the shard's lock.

// count records queries that took the same time each, which is in bucket.
func (r Request) count(tier, queries, hits int, bucket hist.Bucket, took time.Duration) {
	tally := &r.state.shard.tallies[tier]
	tally.queries += uint64(queries)
	tally.hits += uint64(hits)
	if r.timed {
		tally.syncDelay.Start()
		tally.syncDelay.ObserveMany(bucket, took, uint64(queries))
	}
	if r.span != nil {
		r.traceAnswers(tier, queries, hits, took)
	}
}

// applyAll returns the queries and hits that count.
func (r Request) applyAll(tier int, keys []lookup.Key, results []lookup.Result, took time.Duration) (queries, hits int) {
	scan, now := &r.state.scans[tier], unread
	for i := 0; i < len(keys); {
		if r.apply(tier, keys[i], results[i], took, &now) {
			queries, hits = queries+1, hits+int(results[i]-lookup.Miss)
		}
		if i++; scan.open == 0 {
			moreQueries, moreHits, done := scan.addAnswers(keys[i:], results[i:])
			i, queries, hits = i+done, queries+moreQueries, hits+moreHits
		}
	}
	return queries, hits
}

// apply holds the rules for one answer, and reports whether it counts as a
// query. Callers take shortcuts for hits and misses while no retry is open.
func (r Request) apply(tier int, key lookup.Key, result lookup.Result, took time.Duration, now *moment) bool {
	t, scan := r.state.shard.tracker, &r.state.scans[tier]
	if result == lookup.HitPending {
		return false
	}
	if result-lookup.Miss > lookup.Retry-lookup.Miss {
		t.misused(badResult)
		return false
	}
	place, added := scan.seen.Place(key)
	switch {
	case place < 0:
		t.misused(pastLimit)
	case result != lookup.Retry && added:
		return true
	case added:
		began := time.Duration(0)
		if r.timed {
			began = earlierBy(now.read(t), took)
		}
		scan.beginWait(place, began)
	case result != lookup.Retry:
		began, waited := scan.endWait(place)
		if waited && r.timed {
			r.observeWait(tier, elapsed(began, now.read(t)))
		}
		return waited
	}
	return false
}

func (r Request) observeWait(tier int, delay time.Duration) {
	delays := &r.state.shard.tallies[tier].asyncDelay
	delays.Start()
	delays.Observe(hist.BucketOf(delay), delay)
	if r.span != nil {
		r.traceWait(tier, delay)
	}
}

// earlierBy returns now - took, or the earliest time if that overflows.
func earlierBy(now, took time.Duration) time.Duration { return max(now, math.MinInt64+took) - took }

// elapsed returns now - began, within zero and the longest Duration.
func elapsed(began, now time.Duration) time.Duration {
	if now <= began {
		return 0
	}
	return time.Duration(min(uint64(now-began), math.MaxInt64))
}

// moment is the time of one call, read at most once and only if a retry needs it.
type moment time.Duration

const unread moment = math.MinInt64

func (m *moment) read(t *MetricsTracker) time.Duration {
	if *m == unread {
		*m = moment(t.now())
	}
	return time.Duration(*m)
}
