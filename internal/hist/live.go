package hist

import (
	"time"

	"github.com/tierstat/tierstat/internal/wide"
)

// Live is a histogram being written. The zero one is empty. Its owner locks it.
type Live struct {
	counts    *[size]uint64 // made on first use: most tiers never see a retry
	sum       wide.Uint
	exemplars []Exemplar
}

// Observe records d, which is not negative, in its bucket b. The caller finds
// the bucket so that both halves are small enough to inline.
func (l *Live) Observe(b Bucket, d time.Duration) {
	l.add(b, 1)
	l.sum.Add(uint64(d))
}

// ObserveMany records d n times.
func (l *Live) ObserveMany(d time.Duration, n uint64) {
	l.add(BucketOf(d), n)
	l.sum = l.sum.Plus(wide.Product(uint64(d), n))
}

func (l *Live) add(b Bucket, n uint64) {
	if l.counts == nil {
		l.counts = new([size]uint64)
	}
	l.counts[b%size] += n
}

// Keep remembers an observation's trace.
func (l *Live) Keep(e Exemplar) { l.exemplars = withExemplar(l.exemplars, e) }

// DrainInto empties l and returns total with l's observations added.
func (l *Live) DrainInto(total *Frozen) *Frozen {
	if l.counts == nil {
		return total
	}
	// view borrows l's memory, which combine does not keep.
	view := Frozen{counts: l.counts[:], sum: l.sum, exemplars: l.exemplars}
	view.trim()
	if len(view.counts) == 0 {
		return total
	}
	for _, n := range view.counts {
		view.count += n
	}
	total = combine(total, &view)
	clear(view.counts)
	l.sum, l.exemplars = wide.Uint{}, l.exemplars[:0]
	return total
}
