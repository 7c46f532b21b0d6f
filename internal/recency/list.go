// Package recency is a list of keys in order of arrival, with a hash index. It has
// no pointers and reuses its nodes, so it neither allocates nor slows the
// garbage collector once it has grown.
package recency

import (
	"math/bits"
	"math/rand/v2"
)

// entry is the place of a key in a List.
type entry uint32

// none stands for no node.
const none entry = 0

type node struct {
	key          uint64
	newer, older entry
	sibling      entry // the next with the same hash, or the next free node
	tag          uint32
}

// List holds distinct keys, each with a tag for its owner's use. Its owner
// locks it and bounds it.
type List struct {
	nodes   []node // a ring through nodes[none]: its older is the newest key
	buckets []entry
	free    entry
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

// Take removes key and returns its tag, if the list has it.
func (l *List) Take(key uint64) (tag uint32, found bool) {
	from := l.bucket(key)
	for *from != none && l.nodes[*from].key != key {
		from = &l.nodes[*from].sibling
	}
	e := *from
	if e == none {
		return 0, false
	}
	l.unlink(e)
	n := &l.nodes[e]
	*from = n.sibling
	n.sibling, l.free = l.free, e
	l.len--
	return n.tag, true
}

// DropOldest removes the key that was pushed first, and returns its tag. The list is not empty.
func (l *List) DropOldest() (tag uint32) {
	tag, _ = l.Take(l.nodes[l.nodes[none].newer].key)
	return tag
}

// Push adds key, which is not in the list, as the newest.
func (l *List) Push(key uint64, tag uint32) {
	if l.len*bucketsPerKey >= len(l.buckets) {
		l.reindex(2 * l.len)
	}
	e := l.free
	if e == none {
		e = entry(len(l.nodes))
		l.nodes = append(l.nodes, node{})
	}
	l.free = l.nodes[e].sibling
	l.len++
	l.index(e, key)
	l.nodes[e].tag = tag
	l.link(e)
}

func (l *List) bucket(key uint64) *entry {
	hi, lo := bits.Mul64(key^l.seed, 0x9e3779b97f4a7c15)
	return &l.buckets[(hi^lo)*0x9e3779b97f4a7c15>>(l.shift%64)]
}

func (l *List) index(e entry, key uint64) {
	bucket, n := l.bucket(key), &l.nodes[e]
	n.key, n.sibling, *bucket = key, *bucket, e
}

func (l *List) reindex(size int) {
	log := bits.Len(uint(max(size, 1)*bucketsPerKey - 1))
	l.buckets, l.shift = make([]entry, 1<<log), uint8(64-log)
	for e := l.nodes[none].newer; e != none; e = l.nodes[e].newer {
		l.index(e, l.nodes[e].key)
	}
}

func (l *List) link(e entry) {
	nodes := l.nodes
	newest := nodes[none].older
	nodes[e].older, nodes[e].newer = newest, none
	nodes[newest].newer, nodes[none].older = e, e
}

func (l *List) unlink(e entry) {
	nodes := l.nodes
	newer, older := nodes[e].newer, nodes[e].older
	nodes[newer].older, nodes[older].newer = older, newer
}
