package reuse

import (
	"math/bits"
	"math/rand/v2"
)

// headIndex finds a run by its first key. It is a chained hash table that holds
// no keys, only numbers of runs: 8 bytes a run, where a Go map would take up to 40.
// The numbers count from 1, so that 0 ends a chain.
type headIndex struct {
	buckets []uint32
	// next is the following run in the chain of each run.
	next       []uint32
	multiplier uint64
}

// reset empties the index, and makes room for so many runs.
func (h *headIndex) reset(runs int) {
	if len(h.next) != runs {
		*h = headIndex{buckets: make([]uint32, runs), next: make([]uint32, runs), multiplier: rand.Uint64() | 1}
	}
	clear(h.buckets)
}

func (h *headIndex) bucket(key uint64) *uint32 {
	index, _ := bits.Mul64(key*h.multiplier, uint64(len(h.buckets)))
	return &h.buckets[index]
}

func (h *headIndex) insert(key uint64, run int) {
	bucket := h.bucket(key)
	h.next[run], *bucket = *bucket, uint32(run+1)
}

func (h *headIndex) remove(key uint64, headOf func(run int) uint64) (run int, found bool) {
	for link := h.bucket(key); *link != 0; link = &h.next[run] {
		if run = int(*link - 1); headOf(run) == key {
			*link = h.next[run]
			return run, true
		}
	}
	return 0, false
}
