package kvcache

import (
	"container/heap"

	"github.com/tierstat/tierstat/lookup"
)

// recency says how lately a chunk was asked for; higher is later. Each request
// gets a range of its own, and its first chunk gets the highest. A prompt is
// then evicted from its end, so what remains of it is still a prefix.
type recency uint64

// place is a chunk's place in an evictionOrder.
type place struct {
	key  lookup.Key
	used recency
	// queued is false while the chunk may not be evicted.
	queued bool
	index  int     // in the heap
	filed  recency // what used was when the heap last placed it
}

// touch never makes a chunk older, as a request that was overtaken would. It
// leaves the heap alone, because most chunks are used again before it matters.
func (p *place) touch(used recency) { p.used = max(p.used, used) }

// evictionOrder is a heap with the least recently used chunk on top. A list
// would not do: a chunk joins when its transfer ends, long after it was used.
type evictionOrder []*place

func (o *evictionOrder) add(p *place) { heap.Push(o, p) }

func (o *evictionOrder) remove(p *place) {
	if p.queued {
		heap.Remove(o, p.index)
	}
}

func (o *evictionOrder) oldest() *place {
	for top := (*o)[0]; top.filed != top.used; top = (*o)[0] {
		top.filed = top.used
		heap.Fix(o, 0)
	}
	return (*o)[0]
}

func (o *evictionOrder) removeOldest() lookup.Key {
	o.oldest()
	return heap.Pop(o).(*place).key
}

// The other methods are for container/heap.

func (o *evictionOrder) Len() int           { return len(*o) }
func (o *evictionOrder) Less(i, j int) bool { return (*o)[i].filed < (*o)[j].filed }

func (o *evictionOrder) Swap(i, j int) {
	places := *o
	places[i], places[j] = places[j], places[i]
	places[i].index, places[j].index = i, j
}

func (o *evictionOrder) Push(added any) {
	p := added.(*place)
	p.queued, p.index, p.filed = true, len(*o), p.used
	*o = append(*o, p)
}

func (o *evictionOrder) Pop() any {
	last := len(*o) - 1
	p := (*o)[last]
	(*o)[last], *o = nil, (*o)[:last]
	p.queued = false
	return p
}
