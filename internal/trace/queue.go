package trace

import (
	"cmp"
	"time"
)

// stream is a file of requests, or a session.
type stream interface {
	// next returns a request without its keys.
	next() (request Request, more bool, err error)
	// takeKeys returns the keys of that request. It is called once between calls
	// of next, and the keys are valid until the next call on any stream.
	takeKeys() []uint64
}

type queued struct {
	stream
	head        Request
	sessionName string
	began       time.Duration // of a file's first request; zero for a session
	place       int
}

// queue is a heap of streams, by the time of their next request. At equal times,
// sessions go by their file's name. Of other files, the one that began earlier goes
// first, so that the parts of a log follow one another whatever their names.
type queue []*queued

func (q queue) Len() int      { return len(q) }
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }

func (q queue) Less(i, j int) bool {
	a, b := q[i], q[j]
	if a.head.At != b.head.At {
		return a.head.At < b.head.At
	}
	return cmp.Or(cmp.Compare(a.sessionName, b.sessionName), cmp.Compare(a.began, b.began), cmp.Compare(a.place, b.place)) < 0
}

func (q *queue) Push(item any) { *q = append(*q, item.(*queued)) }

func (q *queue) Pop() any {
	last := len(*q) - 1
	item := (*q)[last]
	(*q)[last], *q = nil, (*q)[:last]
	return item
}
