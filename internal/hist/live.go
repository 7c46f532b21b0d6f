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

// Start gives l its memory, if it has none. It comes before an observation.
// These steps are separate so that each inlines, and so that callers can find the
// bucket before they lock.
func (l *Live) Start() {
	if !l.Started() {
		l.counts = new([size]uint64)
	}
}

// Started reports whether l has its memory.
func (l *Live) Started() bool { return l.counts != nil }

// Observe records d, which is not negative, in its bucket b.
func (l *Live) Observe(b Bucket, d time.Duration) {
	l.counts[b%size]++
	l.sum.Add(uint64(d))
}

// ObserveMany is n calls to Observe.
func (l *Live) ObserveMany(b Bucket, d time.Duration, n uint64) {
	l.counts[b%size] += n
	l.sum.AddProduct(n, uint64(d))
}

// ObserveAll records each duration, none of which is negative.
func (l *Live) ObserveAll(all []time.Duration) {
	counts, sum := l.counts, l.sum
	for _, d := range all {
		counts[BucketOf(d)%size]++
		sum.Add(uint64(d))
	}
	l.sum = sum
}

// Keep remembers an observation's trace.
func (l *Live) Keep(e Exemplar) { l.exemplars = withExemplar(l.exemplars, e) }

// DrainInto empties l and returns total with l's observations added.
func (l *Live) DrainInto(total *Frozen) *Frozen {
	if !l.Started() {
		return total
	}
	// view borrows l's memory, which combine does not keep.
	view := Frozen{counts: l.counts[:], sum: l.sum, exemplars: l.exemplars}
	view.trim()
	if len(view.counts) == 0 {
		return total
	}
	view.count = view.CountIn(0, size)
	total = combine(total, &view)
	clear(view.counts)
	l.sum, l.exemplars = wide.Uint{}, l.exemplars[:0]
	return total
}
