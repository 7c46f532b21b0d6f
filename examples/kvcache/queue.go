package kvcache

import (
	"container/list"
	"sync"
	"sync/atomic"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
)

// transfer is a job as the disk sees it.
type transfer struct {
	parcels []parcel
	moved   atomic.Int64 // chunks read or written so far
	result  atomic.Pointer[jobs.Result]

	queue *queue
	place *list.Element // while waiting; queue.mu guards it
}

// parcel is one chunk in a transfer. A read is given only its key.
type parcel struct {
	key  lookup.Key
	used recency
	content
}

// queue holds transfers until a worker takes them. Each pins a chunk of RAM and
// is withdrawn when its job ends, so the primary tier bounds the queue's length.
type queue struct {
	mu      sync.Mutex
	changed sync.Cond
	waiting list.List
	closed  bool
}

func newQueue() *queue {
	q := &queue{}
	q.changed.L = &q.mu
	return q
}

func (q *queue) push(t *transfer) {
	q.mu.Lock()
	defer q.mu.Unlock()
	t.place = q.waiting.PushBack(t)
	q.changed.Signal()
}

// take waits for a transfer. It returns nil once the queue is closed.
func (q *queue) take() *transfer {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.waiting.Len() == 0 && !q.closed {
		q.changed.Wait()
	}
	if q.closed {
		return nil
	}
	t := q.waiting.Remove(q.waiting.Front()).(*transfer)
	t.place = nil
	return t
}

func (q *queue) withdraw(t *transfer) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if t.place != nil {
		q.waiting.Remove(t.place)
		t.place = nil
	}
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.changed.Broadcast()
}
