package contents

import (
	"sync/atomic"
	"time"

	"github.com/tierstat/tierstat/internal/sample"
)

const (
	minRows = 256
	// heldReach is how many times further the sample may stretch, so that it keeps
	// what a very large tier holds. A host that never reports a loss ends up there.
	heldReach = 64
	// ageClasses is how finely rows are told apart by age.
	ageClasses = 64
)

// rows holds a row for each key of a sample chosen by hash. It begins with every key.
// When it is full it halves the sample until that reaches far enough back, and from
// then on forgets the oldest keys. Its owner locks it.
type rows[R interface{ held() bool }] struct {
	shift *atomic.Uint32 // It only rises, and is read with no lock held.
	// reach is how many distinct keys back it must remember, and limit the most rows.
	reach int64
	limit int
	// dropping, if it is set, is told of each row before it goes.
	dropping func(i int)

	index    sample.Index
	all      []row[R]
	times    []time.Duration // width for each row
	width    int
	inserted uint32
}

type row[R any] struct {
	of     R
	recent uint32 // rows.inserted at the last call that named the key
}

func (r *rows[R]) has(hash uint64) bool { return hash <= sample.Limit(r.shift.Load()) }

// gap returns the keys that a sampled one stands for.
func (r *rows[R]) gap() float64 { return float64(int64(1) << r.shift.Load()) }

func (r *rows[R]) len() int { return len(r.index.Hashes) }

func (r *rows[R]) timesOf(i int) []time.Duration { return r.times[i*r.width:][:r.width] }

// find returns the row of a key, which it marks as recent, or -1.
func (r *rows[R]) find(hash uint64) int {
	if r.all == nil {
		return -1
	}
	i, _ := r.index.Find(hash)
	if i >= 0 {
		r.all[i].recent = r.inserted
	}
	return i
}

// follow is find, but adds a row for a new key. It returns -1 for a key outside the sample.
func (r *rows[R]) follow(hash uint64) int {
	for r.has(hash) && r.len() == cap(r.index.Hashes) {
		r.makeRoom()
	}
	if !r.has(hash) {
		return -1
	}
	i, slot := r.index.Find(hash)
	if i < 0 {
		i = r.len()
		slot.Set(i)
		r.index.Hashes, r.all[i] = append(r.index.Hashes, hash), row[R]{}
		clear(r.timesOf(i))
		r.inserted++
	}
	r.all[i].recent = r.inserted
	return i
}

// makeRoom grows the full table, halves its sample, or forgets a quarter of it.
func (r *rows[R]) makeRoom() {
	n := r.len()
	if n < r.limit {
		n = min(max(2*n, minRows), r.limit)
		r.all = append(make([]row[R], 0, n), r.all...)[:n]
		r.times = append(make([]time.Duration, 0, n*r.width), r.times...)[:n*r.width]
		r.index.Rebuild(n)
		return
	}
	held := 0
	for i := range n {
		if r.all[i].of.held() {
			held++
		}
	}
	// Once a quarter has gone and at most a quarter is kept for being held, the
	// other half is the most recent keys. That half decides how far back it reaches.
	shift := r.shift.Load()
	crowded, reached := held > n/4, int64(n/2)<<shift
	if shift < sample.MaxShift && (reached < r.reach || crowded && reached/heldReach < r.reach) {
		r.thin(shift + 1)
	} else {
		r.forgetOldest(n/4, !crowded)
	}
}

// thin drops the keys outside the sample with this shift.
func (r *rows[R]) thin(shift uint32) {
	if shift > r.shift.Load() {
		r.shift.Store(shift)
		r.keep(func(i int) bool { return r.has(r.index.Hashes[i]) })
	}
}

func (r *rows[R]) forgetOldest(count int, spareHeld bool) {
	n := r.len()
	classOf := func(i int) int {
		if spareHeld && r.all[i].of.held() {
			return 0
		}
		return 1 + int(min(uint64(r.inserted-r.all[i].recent)*ageClasses/2/uint64(n), ageClasses-1))
	}
	var quota [1 + ageClasses]int
	for i := range n {
		quota[classOf(i)]++
	}
	for class := ageClasses; class >= 0; class-- {
		quota[class] = min(quota[class], count)
		count -= quota[class]
	}
	r.keep(func(i int) bool {
		left := &quota[classOf(i)]
		*left--
		return *left < 0
	})
}

func (r *rows[R]) keep(wanted func(i int) bool) {
	if r.all == nil {
		return
	}
	hashes, kept := r.index.Hashes, 0
	for i, hash := range hashes {
		if wanted(i) {
			hashes[kept], r.all[kept] = hash, r.all[i]
			copy(r.timesOf(kept), r.timesOf(i))
			kept++
		} else if r.dropping != nil {
			r.dropping(i)
		}
	}
	r.index.Hashes = hashes[:kept]
	r.index.Rebuild(cap(hashes))
}
