package tiering

import "time"

// slowStore is how long a store must take for the ones behind it to be stragglers.
const slowStore = time.Second

// storeQueue follows the stores that began after the newest one that has finished.
// They are the tail of the lane's ring, and the lane's lock guards it. Older stores
// were overtaken: they still pin chunks, but say nothing about the wait.
type storeQueue struct {
	first      *jobNode // valid while length > 0
	length     int
	finished   int           // stores so far; it may wrap around
	finishedAt time.Duration // when a store last finished
	failed     bool          // whether that store failed
	// unanswered is the oldest store begun since then, or nil.
	unanswered *jobNode
	// stragglers counts the overtaken stores that began after the newest slow one
	// that has finished. They come just before the queue in the ring.
	stragglers int
	pace       int // stores finished per second while the latest slow one was in flight
}

func (q *storeQueue) join(node *jobNode) {
	node.queued, node.finishedBefore = true, q.finished
	if q.length++; q.length == 1 {
		q.first = node
	}
	if q.unanswered == nil {
		q.unanswered = node
	}
}

// finish takes a store out of the queue, with all that it overtook. Each loop
// passes a store once, so this takes constant time on average.
func (q *storeQueue) finish(node *jobNode, now time.Duration, failed bool) {
	for node.queued && q.first != node {
		overtaken := q.first
		q.withdraw(overtaken)
		overtaken.straggling = true
		q.stragglers++
	}
	q.withdraw(node)
	if took := now - node.began; took >= slowStore {
		q.pace = int(float64(q.finished-node.finishedBefore) / took.Seconds())
		for node.earlier.straggling {
			node = node.earlier
			q.withdraw(node)
		}
	}
	q.finished++
	q.finishedAt, q.failed, q.unanswered = max(q.finishedAt, now), failed, nil
}

// withdraw stops counting a store, so the wait is timed from the next one.
func (q *storeQueue) withdraw(node *jobNode) {
	if node.straggling {
		node.straggling = false
		q.stragglers--
	}
	if node.queued {
		node.queued = false
		q.length--
	}
	if q.first == node {
		q.first = node.later
	}
	if q.unanswered == node {
		if q.unanswered = node.later; !node.later.queued {
			q.unanswered = nil
		}
	}
}
