package kvcache

import (
	"time"

	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/tiering"
)

// arrival is the highest recency that a chunk had at some time.
type arrival struct {
	at     time.Time
	latest recency
}

// expire drops the chunks that no request has named for Config.TTL, and notes a new
// request's time. The caller holds c.mu.
func (c *Cache) expire() {
	if c.config.TTL == 0 {
		return
	}
	now := time.Now()
	var stale recency
	for ; len(c.arrivals) > 0 && now.Sub(c.arrivals[0].at) >= c.config.TTL; c.arrivals = c.arrivals[1:] {
		stale = c.arrivals[0].latest
	}
	// Requests that come close together share a note, which bounds the notes.
	if n := len(c.arrivals); n == 0 || now.Sub(c.arrivals[n-1].at) > c.config.TTL/1000 {
		c.arrivals = append(c.arrivals, arrival{at: now})
	}
	c.arrivals[len(c.arrivals)-1].latest = c.latest

	c.tally.PromotedWasted += c.ram.expire(stale)
	if c.disk != nil {
		c.disk.slots.expire(stale)
	}
}

// expire returns the number of promoted chunks that had not been used.
func (r *ram) expire(stale recency) (wasted uint64) {
	var keys []lookup.Key
	for len(r.unpinned) > 0 && r.unpinned.oldest().used <= stale {
		key := r.unpinned.removeOldest()
		if keys = append(keys, key); r.chunks[key].promoted {
			wasted++
		}
		delete(r.chunks, key)
	}
	r.tracker.ChunksLost(tiering.Primary, keys, tiering.Expired)
	r.reportUsage()
	return wasted
}

func (s *slots) expire(stale recency) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.order) > 0 && s.order.oldest().used <= stale {
		s.freed = append(s.freed, s.forget(s.order.removeOldest(), tiering.Expired))
	}
}
