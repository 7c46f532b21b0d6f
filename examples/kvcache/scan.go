package kvcache

import (
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/tiering"
)

// prefix is the leading chunks of a prompt that the cache holds.
type prefix struct {
	tiers  []int    // where each chunk was found
	inRAM  []*chunk // pinned
	onDisk []lookup.Key
}

// scan asks RAM, then the disk, about each key until neither has one.
func (r *request) scan() (found prefix) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer = r.record.Timer()
	for _, key := range r.prompt.Keys {
		switch c, result := r.askRAM(key); {
		case result == lookup.Hit:
			found.tiers, found.inRAM = append(found.tiers, tiering.Primary), append(found.inRAM, c)
		case result == lookup.Miss && r.disk != nil && r.askDisk(key) == lookup.Hit:
			found.tiers, found.onDisk = append(found.tiers, DiskTier), append(found.onDisk, key)
		default:
			return found
		}
	}
	return found
}

// askRAM pins the chunk on a hit. If another request is bringing the chunk in,
// it waits for that and asks again.
func (r *request) askRAM(key lookup.Key) (*chunk, lookup.Result) {
	retried := false
	for patient := true; ; {
		found := r.ram.chunks[key]
		result := lookup.Hit
		switch {
		case found == nil:
			result = lookup.Miss
		case found.arriving != nil && found.promoted:
			result, retried = lookup.Retry, true // the promotion may yet fail
		case found.arriving != nil:
			result = lookup.HitPending
		}
		r.record.Lookup(tiering.Primary, key, result, r.timer.Lap())

		switch {
		case result == lookup.Hit:
			r.ram.pin(found)
			r.tally.PrimaryHits++
			fallthrough
		case result == lookup.Miss:
			r.tally.PrimaryQueries++
			return found, result
		case !patient || result == lookup.Retry && r.overdue > 0:
			if retried {
				r.tally.AbandonedRetries++
			}
			return nil, result
		}
		patient = r.awaitChunk(found)
		r.timer.Lap() // the wait is not part of the next lookup
	}
}

// askDisk answers Retry while the disk is overdue with a promotion, and the
// scan does not wait for it: one slow read must not hold up every request.
func (r *request) askDisk(key lookup.Key) lookup.Result {
	result := lookup.Miss
	if r.disk.slots.holds(key) {
		result = lookup.Hit
		if r.overdue > 0 {
			result = lookup.Retry
		}
	}
	r.record.Lookup(DiskTier, key, result, r.timer.Lap())

	switch result {
	case lookup.Retry:
		r.tally.AbandonedRetries++
		if r.ram.pinnedFull() {
			r.allocationFailed() // the chunk would have had no room either
		}
	case lookup.Hit:
		r.tally.DiskHits++
		fallthrough
	default:
		r.tally.DiskQueries++
	}
	return result
}
