package hist

import (
	"errors"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/tierstat/tierstat/internal/wide"
)

// maxCount is the most that a native histogram's signed deltas can carry.
const maxCount = math.MaxInt64

// Frozen is an immutable histogram. The empty one is nil.
type Frozen struct {
	first     Bucket   // of counts[0]
	counts    []uint64 // neither end is zero
	count     uint64
	sum       wide.Uint
	exemplars []Exemplar
}

// Restore builds a histogram from stored parts: counts[i] observations that
// fell in the bucket of uppers[i].
func Restore(uppers []time.Duration, counts []uint64, sum wide.Uint, exemplars []Exemplar) (*Frozen, error) {
	if len(uppers) != len(counts) {
		return nil, errors.New("bounds and counts differ in length")
	}
	var dense [size]uint64
	f := Frozen{sum: sum}
	for i, n := range counts {
		if uppers[i] < 0 {
			return nil, errors.New("a bound is negative")
		}
		if n > maxCount-f.count {
			return nil, errors.New("the counts add up to more than 2^63-1")
		}
		dense[BucketOf(uppers[i])] += n
		f.count += n
	}
	if f.count == 0 {
		if sum != (wide.Uint{}) || len(exemplars) > 0 {
			return nil, errors.New("it has a sum or exemplars but no observations")
		}
		return nil, nil
	}
	f.counts, f.exemplars = dense[:], exemplars
	f.trim()
	return combine(nil, &f), nil
}

// Count returns the number of observations.
func (f *Frozen) Count() uint64 {
	if f == nil {
		return 0
	}
	return f.count
}

// CountIn returns the observations in the buckets from one up to, but not in, another.
func (f *Frozen) CountIn(from, to Bucket) (count uint64) {
	if f == nil {
		return 0
	}
	if from, to = max(from, f.first), min(to, f.end()); from < to {
		for _, n := range f.counts[from-f.first : to-f.first] {
			count += n
		}
	}
	return count
}

// Sum returns the observations' total, in nanoseconds.
func (f *Frozen) Sum() wide.Uint {
	if f == nil {
		return wide.Uint{}
	}
	return f.sum
}

// Exemplars returns the exemplars, shortest first. The caller does not change them.
func (f *Frozen) Exemplars() []Exemplar {
	if f == nil {
		return nil
	}
	return f.exemplars
}

// Buckets yields the buckets that hold something, in order, with their counts.
func (f *Frozen) Buckets() iter.Seq2[Bucket, uint64] {
	return func(yield func(Bucket, uint64) bool) {
		if f == nil {
			return
		}
		for i, n := range f.counts {
			if n != 0 && !yield(f.first+Bucket(i), n) {
				return
			}
		}
	}
}

// Plus returns the observations of both.
func (f *Frozen) Plus(g *Frozen) *Frozen {
	switch {
	case g == nil:
		return f
	case f == nil:
		return g
	}
	return combine(f, g)
}

// combine returns f, which may be nil, plus g, and shares no memory with g.
func combine(f, g *Frozen) *Frozen {
	if f == nil {
		f = &Frozen{first: g.first}
	} else if g.count > maxCount-f.count {
		return f // The count would overflow, so it stays where it is.
	}
	first := min(f.first, g.first)
	counts := make([]uint64, max(f.end(), g.end())-first)
	copy(counts[f.first-first:], f.counts)
	into := counts[g.first-first:][:len(g.counts)]
	for i, n := range g.counts {
		into[i] += n
	}
	exemplars := slices.Clone(f.exemplars)
	for _, e := range g.exemplars {
		exemplars = withExemplar(exemplars, e)
	}
	return &Frozen{first, counts, f.count + g.count, f.sum.Plus(g.sum), exemplars}
}

// Minus returns what f has observed since it was earlier, and false if earlier
// is not part of f.
func (f *Frozen) Minus(earlier *Frozen) (*Frozen, bool) {
	switch {
	case f == earlier:
		return nil, true
	case earlier == nil:
		return f, true
	case f == nil || earlier.first < f.first || earlier.end() > f.end():
		return nil, false
	}
	sum, ok := f.sum.Minus(earlier.sum)
	if !ok {
		return nil, false
	}
	since := &Frozen{first: f.first, counts: slices.Clone(f.counts), count: f.count - earlier.count, sum: sum}
	from := since.counts[earlier.first-f.first:][:len(earlier.counts)]
	for i, n := range earlier.counts {
		if n > from[i] {
			return nil, false
		}
		from[i] -= n
	}
	if since.count == 0 {
		return nil, true
	}
	since.trim()
	for _, e := range f.exemplars {
		if !slices.Contains(earlier.exemplars, e) {
			since.exemplars = append(since.exemplars, e)
		}
	}
	return since, true
}

func (f *Frozen) end() Bucket { return f.first + Bucket(len(f.counts)) }

// trim drops the empty buckets at both ends. They are most of a Live histogram,
// so it first steps over them by fours.
func (f *Frozen) trim() {
	first, counts := f.first, f.counts
	for n := len(counts); n >= 4 && counts[n-1]|counts[n-2]|counts[n-3]|counts[n-4] == 0; n -= 4 {
		counts = counts[:n-4]
	}
	for len(counts) > 0 && counts[len(counts)-1] == 0 {
		counts = counts[:len(counts)-1]
	}
	for len(counts) > 0 && counts[0] == 0 {
		first, counts = first+1, counts[1:]
	}
	f.first, f.counts = first, counts
}
