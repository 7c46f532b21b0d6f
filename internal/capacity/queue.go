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
	calls   []call
	anchors []anchor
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
	q.waiting = batch{append(q.waiting.calls, call{keys.Len(), len(anchors), request}), anchors}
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

func (b batch) emptied() batch {
	if cap(b.anchors) > maxIdleAnchors {
		return batch{}
	}
	return batch{b.calls[:0], b.anchors[:0]}
}
