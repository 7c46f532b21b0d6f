package tiering

import (
	"math"
	"slices"
	"time"
)

// storeQueue sorts a lane's stores in flight for its detector. The lane's lock guards it.
type storeQueue struct {
	waiting    tail // begun after the newest store that has finished
	unanswered tail // begun since a store last finished
	moving     tail // not lost: begun after the oldest store that finished lately

	begun      uint64        // the latest serial
	finishedAt time.Duration // when a store last finished
	// oldest holds the least serial that finished in the second of finishedAt, and in
	// each of the five before it.
	oldest [6]uint64
}

const noSerial = math.MaxUint64

// init takes the ring's own node, whose serial is zero. It is made to begin at the end
// of time, so that an empty tail has waited for nothing.
func (q *storeQueue) init(ring *jobNode) {
	ring.began = math.MaxInt64
	empty := tail{first: ring, from: 1}
	q.waiting, q.unanswered, q.moving = empty, empty, empty
	for i := range q.oldest {
		q.oldest[i] = noSerial
	}
}

func (q *storeQueue) join(node *jobNode) {
	q.begun++
	node.serial = q.begun
	q.waiting.join(node)
	q.unanswered.join(node)
	q.moving.join(node)
}

// leave is called while node is still in the ring.
func (q *storeQueue) leave(node *jobNode, now time.Duration, withdrawn bool) {
	if !withdrawn {
		q.finish(node, now)
	}
	q.waiting.leave(node)
	q.unanswered.leave(node)
	q.moving.leave(node)
}

func (q *storeQueue) finish(node *jobNode, now time.Duration) {
	now = max(now, q.finishedAt)
	for range min(now/time.Second-q.finishedAt/time.Second, time.Duration(len(q.oldest))) {
		copy(q.oldest[1:], q.oldest[:])
		q.oldest[0] = noSerial
	}
	q.finishedAt, q.oldest[0] = now, min(q.oldest[0], node.serial)
	q.waiting.moveTo(max(q.waiting.from, node.serial))
	q.unanswered.moveTo(q.begun + 1)
	q.moving.moveTo(slices.Min(q.oldest[:]))
}

// secondBegan returns when the second of the waiting stores began.
func (q *storeQueue) secondBegan() time.Duration {
	if q.waiting.stores < 2 {
		return math.MaxInt64
	}
	return q.waiting.first.later.began
}

// A tail is the stores in a lane's ring from some serial on.
type tail struct {
	from   uint64
	first  *jobNode // the ring's own node if there are none
	stores int
	chunks int64
}

func (t *tail) join(node *jobNode) {
	if t.stores == 0 {
		t.first = node
	}
	t.stores, t.chunks = t.stores+1, t.chunks+node.chunks
}

func (t *tail) leave(node *jobNode) {
	if node.serial >= t.from {
		t.stores, t.chunks = t.stores-1, t.chunks-node.chunks
	}
	if t.first == node {
		t.first = node.later
	}
}

// moveTo takes a step for each store that it passes. Only the moving stores' tail goes
// back over stores, and it passes them again no sooner than five seconds later.
func (t *tail) moveTo(from uint64) {
	for t.stores > 0 && t.first.serial < from {
		t.leave(t.first)
	}
	for t.first.earlier.serial >= from {
		t.first = t.first.earlier
		t.stores, t.chunks = t.stores+1, t.chunks+t.first.chunks
	}
	t.from = from
}
