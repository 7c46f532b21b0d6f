// Package recency is a list of keys in order of use, with a hash index. It has
// no pointers and reuses its nodes, so it neither allocates nor slows the
// garbage collector once it has grown.
package recency

import (
	"math/bits"
	"math/rand/v2"
)

// Entry is the place of a key in a List.
type Entry uint32

// None stands for no entry.
const None Entry = 0

type node struct {
	key          uint64
	newer, older Entry
	sibling      Entry // the next with the same hash, or the next free node
	tag          uint32
}

// List holds distinct keys, each with a tag for its owner's use. Its owner
// locks it and bounds it.
type List struct {
	nodes   []node // a ring through nodes[None]: its older is the newest key
	buckets []Entry
	free    Entry
	len     int
	shift   uint8
	seed    uint64 // random, so that no prompt can be chosen to collide
}

// bucketsPerKey keeps most chains empty, which spares mispredicted branches.
const bucketsPerKey = 4

// New returns a list that holds size keys before it allocates again.
func New(size int) *List {
	l := &List{nodes: make([]node, 1, size+1), seed: rand.Uint64()}
	l.reindex(size)
	return l
}

// Len returns the number of keys.
func (l *List) Len() int { return l.len }

// Find returns key's entry, or None.
func (l *List) Find(key uint64) Entry {
	e := *l.bucket(key)
	for e != None && l.nodes[e].key != key {
		e = l.nodes[e].sibling
	}
	return e
}

// Oldest returns the entry that was used longest ago, or None.
func (l *List) Oldest() Entry { return l.nodes[None].newer }

// Newer returns the entry that was used next after e, or None.
func (l *List) Newer(e Entry) Entry { return l.nodes[e].newer }

// Tag returns e's tag.
func (l *List) Tag(e Entry) *uint32 { return &l.nodes[e].tag }

// Push adds key, which is not in the list, as the newest, with a zero tag.
func (l *List) Push(key uint64) Entry {
	if l.len*bucketsPerKey >= len(l.buckets) {
		l.reindex(2 * l.len)
	}
	e := l.free
	if e == None {
		e = Entry(len(l.nodes))
		l.nodes = append(l.nodes, node{})
	}
	l.free = l.nodes[e].sibling
	l.len++
	l.index(e, key)
	l.nodes[e].tag = 0
	l.link(e)
	return e
}

// Remove takes e out of the list.
func (l *List) Remove(e Entry) {
	l.unlink(e)
	n := &l.nodes[e]
	from := l.bucket(n.key)
	for *from != e {
		from = &l.nodes[*from].sibling
	}
	*from = n.sibling
	n.sibling, l.free = l.free, e
	l.len--
}

func (l *List) bucket(key uint64) *Entry {
	hi, lo := bits.Mul64(key^l.seed, 0x9e3779b97f4a7c15)
	return &l.buckets[(hi^lo)*0x9e3779b97f4a7c15>>(l.shift%64)]
}

func (l *List) index(e Entry, key uint64) {
	bucket, n := l.bucket(key), &l.nodes[e]
	n.key, n.sibling, *bucket = key, *bucket, e
}

func (l *List) reindex(size int) {
	log := bits.Len(uint(max(size, 1)*bucketsPerKey - 1))
	l.buckets, l.shift = make([]Entry, 1<<log), uint8(64-log)
	for e := l.Oldest(); e != None; e = l.Newer(e) {
		l.index(e, l.nodes[e].key)
	}
}

func (l *List) link(e Entry) {
	nodes := l.nodes
	newest := nodes[None].older
	nodes[e].older, nodes[e].newer = newest, None
	nodes[newest].newer, nodes[None].older = e, e
}

func (l *List) unlink(e Entry) {
	nodes := l.nodes
	newer, older := nodes[e].newer, nodes[e].older
	nodes[newer].older, nodes[older].newer = older, newer
}
