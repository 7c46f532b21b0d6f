package capacity

import (
	"sync"

	"github.com/tierstat/tierstat/internal/sample"
)

const (
	// Calls are applied once minWaiting anchors wait, which takes a few microseconds.
	// Past maxWaiting, a caller waits for the stacks, and that bounds the queue.
	minWaiting = 256
	maxWaiting = 4096
	// maxIdleAnchors is the most memory that a batch keeps after a huge call.
	maxIdleAnchors = 12 << 10
)

// queue holds the calls that the stacks have not seen yet, in order.
type queue struct {
	mu      sync.Mutex
	waiting batch
}

type batch struct {
	calls     []call
	anchors   []anchor
	requested uint64 // the keys of the calls that are requests
}

// call is one Use or Add. Its anchors run from the end of the call before.
type call struct {
	keys, end int
	request   bool
}

// push returns the number of anchors that wait.
func (q *queue) push(keys *sample.Picks, request bool) int {
	q.mu.Lock()
	anchors := q.waiting.anchors
	for place, hash := range keys.All() {
		anchors = append(anchors, anchor{hash: hash, place: uint32(place)})
	}
	q.waiting.calls, q.waiting.anchors = append(q.waiting.calls, call{keys.Len(), len(anchors), request}), anchors
	if request {
		q.waiting.requested += uint64(keys.Len())
	}
	q.mu.Unlock()
	return len(anchors)
}

func (q *queue) swap(empty batch) batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	full := q.waiting
	q.waiting = empty
	return full
}

// narrowed keeps, in place, the anchors in a sample and the calls that have any.
func (b batch) narrowed(shift uint32) batch {
	limit, anchors := sample.Limit(shift), b.anchors
	calls, kept, first := 0, 0, 0
	for _, call := range b.calls {
		before := kept
		for _, a := range anchors[first:call.end] {
			anchors[kept] = a
			kept += 1 - int(sample.Outside(a.hash, limit))
		}
		first, call.end = call.end, kept
		b.calls[calls] = call
		calls += min(1, kept-before)
	}
	return batch{calls: b.calls[:calls], anchors: anchors[:kept]}
}

func (b batch) emptied() batch {
	if cap(b.anchors) > maxIdleAnchors {
		return batch{}
	}
	return batch{calls: b.calls[:0], anchors: b.anchors[:0]}
}
