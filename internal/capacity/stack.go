package capacity

import "github.com/tierstat/tierstat/internal/sample"

// anchor is a sampled key, and the number of its request's keys that it stands for.
type anchor struct {
	hash   uint64
	place  uint32
	weight uint32
}

// A stack is the LRU order of one sample, as a log of uses with the latest last.
// A key's depth is the weight of the later uses, and a cache holds the key if it
// is larger than that.
type stack struct {
	shift uint32
	// It follows keys down to the last of its cuts, in at most limit anchors.
	cuts  []int64
	limit int

	index      sample.Index
	weights    weights // of each use; zero once the key has been used again
	prefetched uint64
	total      int64
	deepest    int64 // the largest total so far

	// found[i] is the weight of the uses that a cache of cuts[i] is the smallest
	// to hit. Its last element is those that all missed.
	found []int64
}

func (s *stack) reach() int64 { return s.cuts[len(s.cuts)-1] }

func (s *stack) filled() bool { return s.deepest >= s.reach() }

// missed returns the estimated misses of a cache of cuts[cut].
func (s *stack) missed(cut int) float64 { return float64(total(s.found[cut+1:])) }

// prefetch overlaps the cache misses that looking for these anchors would cause.
func (s *stack) prefetch(anchors []anchor) {
	if len(s.index.Hashes) == 0 {
		return
	}
	loaded := uint64(0)
	for _, a := range anchors {
		loaded += s.index.Prefetch(a.hash)
	}
	s.prefetched = loaded
}

// apply counts calls whose anchors are all in the stack's sample.
func (s *stack) apply(work batch) {
	s.prefetch(work.anchors)
	first := 0
	for _, call := range work.calls {
		anchors := work.anchors[first:call.end]
		if first = call.end; call.request {
			s.use(s.weighed(anchors, call.keys))
		} else {
			s.add(s.weighed(anchors, call.keys))
		}
	}
}

// weighed gives each anchor the keys up to the next. The last also gets the mean gap of
// the sample, which makes up for the keys before the first anchor and for the requests
// that have none.
func (s *stack) weighed(anchors []anchor, keys int) []anchor {
	next := uint32(keys) - 1 + 1<<s.shift
	for i := len(anchors) - 1; i >= 0; i-- {
		anchors[i].weight, next = next-anchors[i].place, anchors[i].place
	}
	return anchors
}

// use counts a request, and makes its keys the most recent, with the first on top.
func (s *stack) use(anchors []anchor) {
	missed := len(s.cuts)
	for _, a := range anchors[min(len(anchors), s.limit):] {
		s.found[missed] += int64(a.weight)
	}
	anchors = anchors[:min(len(anchors), s.limit)]
	first := s.extend(len(anchors))
	row := first + len(anchors)

	// A request hits only its leading keys, so the deepest key so far decides.
	// edge is that key's row, and depth the weight from there to the top.
	cut, edge, depth := 0, first, int64(0)
	for _, a := range anchors {
		row--
		last, slot := s.index.Find(a.hash)
		if last < 0 {
			cut = missed
		} else {
			if last < edge && cut < missed {
				depth += s.weights.between(last+1, edge)
				for cut+8 < missed && depth >= s.cuts[cut+8] {
					cut += 8
				}
				for cut < missed && depth >= s.cuts[cut] {
					cut++
				}
				edge, depth = last, depth+s.weights.at(last)
			}
			s.total -= s.weights.take(last)
		}
		s.found[cut] += int64(a.weight)
		s.put(a, row, slot)
	}
	s.deepest = max(s.deepest, s.total)
}

// add puts the keys that the stack lacks on top, and counts nothing.
func (s *stack) add(anchors []anchor) {
	for i := min(len(anchors), s.limit) - 1; i >= 0; i-- {
		if len(s.index.Hashes) == cap(s.index.Hashes) {
			s.compact(1)
		}
		if last, slot := s.index.Find(anchors[i].hash); last < 0 {
			s.put(anchors[i], s.extend(1), slot)
		}
	}
	s.deepest = max(s.deepest, s.total)
}

func (s *stack) put(a anchor, row int, slot sample.Slot) {
	slot.Set(row)
	s.index.Hashes[row] = a.hash
	s.weights.put(row, a.weight)
	s.total += int64(a.weight)
}

// extend adds n rows to the log, and returns the first.
func (s *stack) extend(n int) (first int) {
	if len(s.index.Hashes)+n > cap(s.index.Hashes) {
		s.compact(n)
	}
	first = len(s.index.Hashes)
	s.index.Hashes = s.index.Hashes[:first+n]
	return first
}

// minRows is the size of a new log.
const minRows = 256

// compact drops the uses that are superseded or out of reach, and leaves room for n more.
func (s *stack) compact(n int) {
	hashes, weights := s.index.Hashes, s.weights.each
	oldest, count := len(hashes), 0
	for s.total = 0; oldest > 0 && s.total < s.reach() && count < s.limit; {
		oldest--
		s.total += int64(weights[oldest])
		count += int(min(weights[oldest], 1))
	}
	kept := 0
	for row := oldest; row < len(hashes); row++ {
		weight := weights[row]
		hashes[kept], weights[kept] = hashes[row], weight
		kept += int(min(weight, 1))
	}
	rows := max(cap(hashes), minRows)
	for rows < 4*(kept+n) && rows < 2*s.limit {
		rows = min(2*rows, 2*s.limit)
	}
	s.index.Hashes = hashes[:kept]
	s.index.Rebuild(rows)
	s.weights.rebuild(kept, rows)
}
