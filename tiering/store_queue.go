package tiering

import "time"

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

// finish takes a store out of the queue, with all that it overtook. Each store is
// passed once, so this takes constant time on average.
func (q *storeQueue) finish(node *jobNode, now time.Duration, failed bool) {
	for node.queued {
		q.withdraw(q.first)
	}
	q.finished++
	q.finishedAt, q.failed, q.unanswered = max(q.finishedAt, now), failed, nil
}

// withdraw takes out a store that says nothing about the tier, so the wait is
// timed from the next one.
func (q *storeQueue) withdraw(node *jobNode) {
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
