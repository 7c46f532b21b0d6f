package kvcache

import (
	"slices"

	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/tiering"
)

// ram is the primary tier: an LRU that never evicts a pinned chunk. Cache.mu
// guards it and its chunks. It reports each change under that lock, so the
// tracker hears of them in the order in which they happened.
type ram struct {
	tracker  *tiering.MetricsTracker
	capacity int
	chunks   map[lookup.Key]*chunk
	unpinned evictionOrder
}

type chunk struct {
	place
	content content // set once; a pin is enough to read it after that
	pins    int
	// arriving is nil once content is set. Until then it is a channel that is
	// closed when the content has come, or never will.
	arriving chan struct{}
	// promoted marks a chunk from the disk until its first use.
	promoted bool
}

// reservation is room in RAM for the first of some keys.
type reservation struct {
	// held has a pinned chunk for each key that was reached, in order.
	held []*chunk
	// empty are the held chunks that are new, and wait for their contents.
	empty []*chunk
	// evicted are the chunks that made way for them.
	evicted []*chunk
	// settled is the arriving channel of every empty chunk.
	settled chan struct{}
}

func newRAM(capacity int, tracker *tiering.MetricsTracker) *ram {
	r := &ram{tracker: tracker, capacity: capacity, chunks: map[lookup.Key]*chunk{}}
	r.reportUsage()
	return r
}

func (r *ram) pinnedFull() bool {
	return len(r.chunks) >= r.capacity && len(r.unpinned) == 0
}

// touch marks the keys that are here as used.
func (r *ram) touch(keys []lookup.Key, first recency) {
	for i, key := range keys {
		if c := r.chunks[key]; c != nil {
			c.touch(first - recency(i))
		}
	}
}

// reserve pins a chunk for each key in turn, until the tier is pinned full.
func (r *ram) reserve(keys []lookup.Key, used func(lookup.Key) recency) reservation {
	room := reservation{settled: make(chan struct{})}
	for _, key := range keys {
		c := r.chunks[key]
		if c == nil {
			if r.pinnedFull() {
				break
			}
			if len(r.chunks) >= r.capacity {
				oldest := r.unpinned.removeOldest()
				room.evicted = append(room.evicted, r.chunks[oldest])
				delete(r.chunks, oldest)
			}
			c = &chunk{place: place{key: key, used: used(key)}, arriving: room.settled}
			r.chunks[key] = c
			room.empty = append(room.empty, c)
		}
		r.pin(c)
		room.held = append(room.held, c)
	}
	r.tracker.ChunksEvicted(keysOf(room.evicted))
	r.reportUsage()
	return room
}

// settle gives the first empty chunks their contents, and forgets the others.
func (r *ram) settle(room reservation, contents []content) {
	for i, c := range room.empty {
		if i < len(contents) {
			c.content, c.arriving = contents[i], nil
		} else {
			delete(r.chunks, c.key)
		}
	}
	close(room.settled)
	r.tracker.ChunksStored(tiering.Primary, keysOf(room.empty[:len(contents)]))
	r.reportUsage()
}

// refuse reports the keys that found no room, and returns how many they are.
func (r *ram) refuse(keys []lookup.Key) int {
	absent := slices.DeleteFunc(slices.Clone(keys), func(key lookup.Key) bool { return r.chunks[key] != nil })
	r.tracker.ChunksLost(tiering.Primary, absent, tiering.Refused)
	return len(absent)
}

// clear drops every chunk that is not pinned. The tracker knows only whole
// clears, so the others are stored again. It returns the number of promoted
// chunks that had not been used.
func (r *ram) clear() (wasted uint64) {
	var kept []lookup.Key
	for key, c := range r.chunks {
		if c.arriving != nil {
			continue
		}
		if c.promoted {
			c.promoted = false
			wasted++
		}
		if c.pins > 0 {
			kept = append(kept, key)
		} else {
			delete(r.chunks, key)
		}
	}
	r.unpinned = nil
	r.tracker.TierCleared(tiering.Primary)
	r.tracker.ChunksStored(tiering.Primary, kept)
	r.reportUsage()
	return wasted
}

func (r *ram) reportUsage() {
	r.tracker.SetUsage(tiering.Primary, tiering.Usage{Chunks: int64(len(r.chunks)), CapacityChunks: int64(r.capacity)})
}

func (r *ram) pin(chunks ...*chunk) {
	for _, c := range chunks {
		c.pins++
		r.unpinned.remove(&c.place)
	}
}

func (r *ram) unpin(chunks []*chunk) {
	for _, c := range chunks {
		if c.pins--; c.pins == 0 && c.arriving == nil {
			r.unpinned.add(&c.place)
		}
	}
}

func keysOf(chunks []*chunk) []lookup.Key {
	keys := make([]lookup.Key, len(chunks))
	for i, c := range chunks {
		keys[i] = c.key
	}
	return keys
}
