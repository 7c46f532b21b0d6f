package tiering

import (
	"github.com/tierstat/tierstat/internal/contents"
	"github.com/tierstat/tierstat/lookup"
)

// touch is what a request keeps of its Touch.
type touch struct {
	looked contents.Moment
	chunks int
	last   [2]lookup.Key
}

// Touch reports all of the request's chunks, in order, whether or not a scan
// reaches them. Each key names its whole prefix, as a block hash does. They give
// the capacity curve.
//
// Call it when the scheduler first looks the request up in the cache and lets it
// run: after any wait in a queue, and before any of its chunks is stored. Only the
// first call before Finish counts. It keeps no slice.
func (r Request) Touch(keys []lookup.Key) {
	s := r.state
	if s == nil {
		return
	}
	sh, t := s.shard, s.shard.tracker
	sh.mu.Lock()
	if r.finished() || s.touched {
		sh.mu.Unlock()
		return
	}
	s.touched, s.chunks, s.looked = true, len(keys), t.ledger.Moment()
	if n := len(keys); n > 0 {
		s.last = [2]lookup.Key{keys[max(0, n-2)], keys[n-1]}
	}
	sh.mu.Unlock()
	t.ledger.RequestedOn(sh.index, keys)
}
