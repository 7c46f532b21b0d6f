// Package reuse works out exactly what a prefix cache of every size would hit,
// in one pass. Its model is the capacity curve's: a request hits its leading
// cached blocks, and then its blocks become the most recent, the first one last.
package reuse

import (
	"math/bits"
	"sort"
)

// MaxBlocks is the most distinct blocks that a Stack may be given.
const MaxBlocks = 1 << 29

// Stack is the order of recency of all blocks seen. A cache of n blocks holds the
// top n, so one pass serves every size. The zero value is empty.
//
// A key names its whole prefix, so a request can take only the front of what an
// earlier request left on the stack. What remains of each request is therefore
// one run of neighbours, and the work of ranking is done per run, not per block.
type Stack struct {
	// keys holds the runs from oldest to newest. The front that a run has lost stays
	// there until the next compaction.
	keys    paged[uint64]
	runs    paged[run]
	lengths prefixSums
	// buckets is a chained hash table that finds a run by its first key. It takes
	// 8 bytes a run, where a Go map would take up to 40.
	buckets paged[link]
	blocks  int
	matches []Match
}

// Match is neighbouring blocks of a request that were on the stack.
type Match struct {
	// Depth is how many blocks lay above the first of them.
	Depth, Blocks int
	// Tag is that of the request that used them last.
	Tag uint32
}

// Within returns how many of the matched blocks a cache of that size held.
func Within(matches []Match, size int64) (blocks int) {
	for _, m := range matches {
		blocks += int(min(max(size-int64(m.Depth), 0), int64(m.Blocks)))
	}
	return blocks
}

// run is the part of Stack.keys from start up to end.
type run struct {
	start, end int32
	next       link // in its bucket
	tag        uint32
}

// link is the index of a run plus one, or zero at the end of a chain.
type link int32

// Blocks returns the number of distinct blocks so far.
func (s *Stack) Blocks() int { return s.blocks }

// Add puts a request on top, given as the keys of its whole blocks. Each key must
// stand for its block and all blocks before it. Add returns where the leading blocks
// were, from the first on. It keeps no slice, and its next call overwrites the result.
func (s *Stack) Add(keys []uint64, tag uint32) []Match {
	if s.matches = s.matches[:0]; len(keys) == 0 {
		return nil
	}
	if s.keys.length > s.blocks+s.blocks/2+pageLength || s.runs.length >= s.buckets.length {
		s.compact()
	}
	// Runs are met from newest to oldest, so what was taken lay above the next run.
	// It still counts towards that run's depth, as s.blocks does not change yet.
	taken := 0
	for taken < len(keys) {
		from := s.find(keys[taken])
		if *from == 0 {
			break
		}
		index := int(*from - 1)
		r := s.runs.at(index)
		*from = r.next
		same := s.commonLength(*r, keys[taken:])
		s.matches = append(s.matches, Match{s.blocks - s.lengths.through(index), same, r.tag})
		s.lengths.add(index, -same)
		if r.start += int32(same); r.start < r.end {
			s.link(index)
		}
		taken += same
	}
	s.blocks += len(keys) - taken
	s.keys.pushAll(keys)
	s.pushRun(len(keys), tag)
	return s.matches
}

// Holds returns how many leading blocks of a request are on the stack, and changes nothing.
func (s *Stack) Holds(keys []uint64) (blocks int) {
	for s.blocks > 0 && blocks < len(keys) {
		from := s.find(keys[blocks])
		if *from == 0 {
			break
		}
		blocks += s.commonLength(*s.runs.at(int(*from - 1)), keys[blocks:])
	}
	return blocks
}

func (s *Stack) commonLength(r run, keys []uint64) int {
	// A key names all the blocks before it, so keys agree up to a point and differ from there on.
	most := min(len(keys), int(r.end-r.start))
	if *s.keys.at(int(r.start) + most - 1) == keys[most-1] {
		return most
	}
	return sort.Search(most, func(i int) bool { return *s.keys.at(int(r.start) + i) != keys[i] })
}

// pushRun makes a run of the last so many keys.
func (s *Stack) pushRun(length int, tag uint32) {
	s.runs.push(run{start: int32(s.keys.length - length), end: int32(s.keys.length), tag: tag})
	s.lengths.push(length)
	s.link(s.runs.length - 1)
}

// compact drops what the runs have lost, in place, and makes room in the buckets.
// Both reasons for it recur only after growth by a share, so its cost per key is
// constant.
func (s *Stack) compact() {
	if s.runs.length >= s.buckets.length {
		s.buckets.extend(s.runs.length + s.runs.length/2 + pageLength)
	}
	for _, page := range s.buckets.pages {
		clear(page[:])
	}
	count := s.runs.length
	s.keys.length, s.runs.length, s.lengths.nodes.length = 0, 0, 0
	for index := range count {
		r := *s.runs.at(index)
		for at := int(r.start); at < int(r.end); {
			span := s.keys.span(at, int(r.end))
			s.keys.pushAll(span)
			at += len(span)
		}
		if r.start < r.end {
			s.pushRun(int(r.end-r.start), r.tag)
		}
	}
}

func (s *Stack) bucket(key uint64) *link {
	const goldenRatio = 0x9e3779b97f4a7c15
	index, _ := bits.Mul64(key*goldenRatio, uint64(s.buckets.length))
	return s.buckets.at(int(index))
}

func (s *Stack) link(index int) {
	r := s.runs.at(index)
	bucket := s.bucket(*s.keys.at(int(r.start)))
	r.next, *bucket = *bucket, link(index+1)
}

// find returns the link to the run that starts with key, or else the end of its bucket.
func (s *Stack) find(key uint64) *link {
	from := s.bucket(key)
	for *from != 0 {
		r := s.runs.at(int(*from - 1))
		if *s.keys.at(int(r.start)) == key {
			break
		}
		from = &r.next
	}
	return from
}
