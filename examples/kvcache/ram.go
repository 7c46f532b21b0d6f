package kvcache

import (
	"container/list"

	"github.com/tierstat/tierstat/lookup"
)

// ram is the primary tier: an LRU that never evicts a pinned chunk. Cache.mu
// guards it and its chunks.
type ram struct {
	capacity int
	chunks   map[lookup.Key]*chunk
	unpinned list.List // of *chunk, least recently used first
}

type chunk struct {
	key     lookup.Key
	content content // set once; a pin is enough to read it after that
	pins    int
	place   *list.Element // in ram.unpinned while pins is zero
	// arriving is nil once content is set. Until then it is a channel that is
	// closed when the content has come, or never will.
	arriving chan struct{}
	// promoted marks a chunk from the disk until its first use.
	promoted bool
}

// batch is the pinned, empty chunks that one reservation made.
type batch struct {
	chunks  []*chunk
	settled chan struct{} // every chunk's arriving
}

func newRAM(capacity int) *ram {
	return &ram{capacity: capacity, chunks: map[lookup.Key]*chunk{}}
}

func (r *ram) pinnedFull() bool {
	return len(r.chunks) >= r.capacity && r.unpinned.Len() == 0
}

// reserve makes room for keys in order, until the tier is pinned full. It
// returns the keys that it did not reach. A key that is here already is only
// marked as recently used.
func (r *ram) reserve(keys []lookup.Key) (b batch, evicted []*chunk, rest []lookup.Key) {
	b.settled = make(chan struct{})
	for i, key := range keys {
		if present := r.chunks[key]; present != nil {
			if present.place != nil {
				r.unpinned.MoveToBack(present.place)
			}
			continue
		}
		if r.pinnedFull() {
			return b, evicted, keys[i:]
		}
		if len(r.chunks) >= r.capacity {
			oldest := r.unpinned.Remove(r.unpinned.Front()).(*chunk)
			delete(r.chunks, oldest.key)
			evicted = append(evicted, oldest)
		}
		r.chunks[key] = &chunk{key: key, pins: 1, arriving: b.settled}
		b.chunks = append(b.chunks, r.chunks[key])
	}
	return b, evicted, nil
}

// settle gives the first chunks of b their contents, and forgets the others.
func (r *ram) settle(b batch, contents []content) {
	for i, c := range b.chunks {
		if i < len(contents) {
			c.content, c.arriving = contents[i], nil
		} else {
			delete(r.chunks, c.key)
		}
	}
	close(b.settled)
}

func (r *ram) pin(chunks ...*chunk) {
	for _, c := range chunks {
		if c.pins++; c.place != nil {
			r.unpinned.Remove(c.place)
			c.place = nil
		}
	}
}

func (r *ram) unpin(chunks []*chunk) {
	for _, c := range chunks {
		if c.pins--; c.pins == 0 && c.arriving == nil {
			c.place = r.unpinned.PushBack(c)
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
