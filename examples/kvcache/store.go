package kvcache

import (
	"time"

	"github.com/tierstat/tierstat/lookup"
)

// store computes the prompt from a position on, and keeps what it can. With a
// disk, a prompt that is larger than RAM passes through it in parts. Without
// one, only the prompt's start is worth keeping.
func (r *request) store(from int) {
	keys, end := r.prompt.Keys, len(r.prompt.Keys)
	if r.disk == nil {
		end = min(end, r.ram.capacity)
	}
	for from < end && r.ctx.Err() == nil {
		stored := r.storePart(keys[from:end])
		if stored == 0 {
			break
		}
		from += stored
	}
	if r.ctx.Err() != nil {
		return
	}
	r.mu.Lock()
	r.tally.UncachedChunks += uint64(r.ram.refuse(keys[from:]))
	r.mu.Unlock()
	r.prefill(keys[from:], nil)
}

// storePart computes and cascades as many keys as RAM has room for, and returns
// that number.
func (r *request) storePart(keys []lookup.Key) int {
	const (
		// With more jobs than this in flight a request gives its cascade a head
		// start, so that a flat-out load does not outrun a healthy disk.
		busyJobs  = 16
		headStart = 50 * time.Millisecond
	)
	r.mu.Lock()
	room, busy := r.reserve(keys), r.open > busyJobs
	r.mu.Unlock()

	contents := r.prefill(keys[:len(room.held)], room.empty)
	r.mu.Lock()
	r.ram.settle(room, contents)
	r.mu.Unlock()
	cascade := r.startCascade(room.empty[:len(contents)])
	r.release(room.held)

	switch {
	case cascade == nil:
	case len(room.held) < len(keys): // the next part needs the room that this cascade pins
		r.awaitJob(cascade, r.patience(len(contents)))
	case busy || r.config.Synchronous:
		r.awaitJob(cascade, headStart)
	}
	return len(room.held)
}

// prefill computes keys until the request is cancelled, and returns the contents
// of the empty chunks among them. The others take their time too, or a cache
// with no room would be the fastest.
func (r *request) prefill(keys []lookup.Key, empty []*chunk) []content {
	contents := make([]content, 0, len(empty))
	for _, key := range keys {
		if r.ctx.Err() != nil {
			break
		}
		computed := compute(key, r.config.ChunkBytes)
		if next := len(contents); next < len(empty) && empty[next].key == key {
			contents = append(contents, computed)
		}
	}
	return contents
}
