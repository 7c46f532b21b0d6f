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
	// This is lookupLocked for a plain hit or miss. Every other case leaves by a
	// last call, so that little is saved to the stack. The bucket comes first,
	// because releasing a lock waits for all the work inside it.
	sh, bucket := s.shard, hist.BucketOf(took)
	if !sh.mu.TryLock() {
		r.lookupWhenFree(tier, key, result, took)
		return
	}
	hit := uint64(result - lookup.Miss)
	if hit > 1 || took < 0 || r.span != nil || uint(tier) >= uint(len(s.scans)) || !r.scanning() {
		r.lookupLocked(tier, key, result, took)
		return
	}
	scan, tally := &s.scans[tier], &sh.tallies[tier]
	if scan.open > 0 || !scan.counted.HasRoom() || r.timed && !tally.syncDelay.Started() {
		r.lookupLocked(tier, key, result, took)
		return
	}
	if scan.counted.Claim(scan.counted.Slot(key), key) {
		if r.timed {
			tally.syncDelay.Observe(bucket, took)
		}
		tally.queries++
		tally.hits += hit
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
		scan := &s.scans[tier]
		before, done, hits := scan.counted.Len(), 0, 0
		if scan.open == 0 {
			done, hits = scan.counted.AddAnswers(keys, results)
		}
		if done < len(keys) {
			hits += r.applyAll(tier, keys[done:], results[done:], each)
		}
		if queries := scan.counted.Len() - before; queries > 0 {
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

// applyAll returns the hits that count.
func (r Request) applyAll(tier int, keys []lookup.Key, results []lookup.Result, took time.Duration) (hits int) {
	scan, now := &r.state.scans[tier], unread
	for i := 0; i < len(keys); {
		if r.apply(tier, keys[i], results[i], took, &now) {
			hits += int(results[i] - lookup.Miss)
		}
		if i++; scan.open == 0 {
			done, newHits := scan.counted.AddAnswers(keys[i:], results[i:])
			i, hits = i+done, hits+newHits
		}
	}
	return hits
}

// apply holds the rules for one answer, and reports whether it counts as a
// query. Callers take shortcuts for hits and misses while no retry is open.
func (r Request) apply(tier int, key lookup.Key, result lookup.Result, took time.Duration, now *moment) bool {
	scan := &r.state.scans[tier]
	switch result {
	case lookup.Hit, lookup.Miss:
		if scan.counted.Add(key) {
			r.resolve(tier, key, now)
			return true
		}
		if scan.counted.Full() {
			r.state.shard.tracker.misused(pastLimit)
		}
	case lookup.Retry:
		r.retry(scan, key, took, now)
	case lookup.HitPending:
	default:
		r.state.shard.tracker.misused(badResult)
	}
	return false
}

// retry starts the wait of a key that has neither counted nor waited yet.
func (r Request) retry(scan *scan, key lookup.Key, took time.Duration, now *moment) {
	if scan.counted.Has(key) {
		return
	}
	t := r.state.shard.tracker
	if began := scan.retried.Put(key); began != nil {
		scan.open++
		if r.timed {
			*began = int64(earlierBy(now.read(t), took))
		}
	} else if scan.retried.Full() {
		t.misused(pastLimit)
	}
}

// resolve ends the wait of a key that has just counted, if it had one.
func (r Request) resolve(tier int, key lookup.Key, now *moment) {
	sh, scan := r.state.shard, &r.state.scans[tier]
	began, waited := scan.retried.Get(key)
	if !waited {
		return
	}
	scan.open--
	if !r.timed {
		return
	}
	delay := elapsed(time.Duration(began), now.read(sh.tracker))
	delays := &sh.tallies[tier].asyncDelay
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
