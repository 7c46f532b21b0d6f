// Package reuse works out exactly what a prefix cache of every size would hit,
// in one pass. Its model is the capacity curve's: a request hits its leading
// cached blocks, and then its blocks become the most recent, the first one last.
package reuse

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
	keys    []uint64
	runs    []run
	lengths prefixSums
	heads   headIndex
	blocks  int
	// steps tells how many more hits there were at each depth than just above it.
	steps counts
}

// run is the part of Stack.keys from start up to end.
type run struct{ start, end uint32 }

// Blocks returns the number of distinct blocks so far.
func (s *Stack) Blocks() int { return s.blocks }

// Add counts a request, given as the keys of its whole blocks. Each key must
// stand for its block and all blocks before it. Add keeps no slice.
func (s *Stack) Add(keys []uint64) {
	if len(keys) == 0 {
		return
	}
	if len(s.keys)+len(keys) > cap(s.keys) || len(s.runs) == cap(s.runs) {
		s.compact(len(keys))
	}
	// Runs are met from newest to oldest, so what was taken lay above the next run.
	// It still counts towards that run's depth, as s.blocks does not change yet.
	taken := 0
	for taken < len(keys) {
		index, found := s.heads.remove(keys[taken], s.headOf)
		if !found {
			break
		}
		r := &s.runs[index]
		same := commonLength(s.keys[r.start:r.end], keys[taken:])
		s.countHits(s.blocks-s.lengths.through(index), same)
		s.lengths.add(index, -same)
		if r.start += uint32(same); r.start < r.end {
			s.heads.insert(s.keys[r.start], index)
		}
		taken += same
	}
	s.blocks += len(keys) - taken
	s.push(keys)
}

func (s *Stack) headOf(index int) uint64 { return s.keys[s.runs[index].start] }

func commonLength(a, b []uint64) (length int) {
	for length < len(a) && length < len(b) && a[length] == b[length] {
		length++
	}
	return length
}

// countHits counts one hit at each of count depths, from depth down.
func (s *Stack) countHits(depth, count int) {
	s.steps.grow(depth + count + 1)
	*s.steps.at(depth)++
	*s.steps.at(depth + count)--
}

// push puts a run on top of the stack.
func (s *Stack) push(keys []uint64) {
	s.heads.insert(keys[0], len(s.runs))
	s.runs = append(s.runs, run{uint32(len(s.keys)), uint32(len(s.keys) + len(keys))})
	s.keys = append(s.keys, keys...)
	s.lengths.push(len(keys))
}

// compact drops what the runs have lost, and makes room for a request of extra
// keys. The room for keys and for runs both grow with what stays, so the cost of
// compacting is constant per key.
func (s *Stack) compact(extra int) {
	keys, runs, live := s.keys, s.runs, 0
	for _, r := range runs {
		if r.start < r.end {
			runs[live] = r
			live++
		}
	}
	s.keys, s.runs = emptied(keys, s.blocks+extra), emptied(runs, live+s.blocks/64)
	s.lengths = emptied(s.lengths, live+s.blocks/64)
	s.heads.reset(cap(s.runs))
	for _, r := range runs[:live] {
		s.push(keys[r.start:r.end])
	}
}

// emptied returns an empty slice with room for well over needed items. It is the
// same array if that is large enough.
func emptied[S ~[]E, E any](old S, needed int) S {
	if needed += 1024; cap(old) >= needed+needed/4 {
		return old[:0]
	}
	return make(S, 0, needed+needed*3/4)
}
