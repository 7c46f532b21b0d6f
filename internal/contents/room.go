package contents

import "github.com/tierstat/tierstat/internal/sample"

const (
	minRows = 256
	// rowBudget is the bytes for rows and their hashes. The index takes at most a quarter more.
	rowBudget = 2 << 20
	// heldReach is how many times further the sample may stretch, so that it keeps
	// what a very large tier holds. A host that never reports a loss ends up there.
	heldReach = 64
	// ageClasses is how finely rows are told apart by age.
	ageClasses = 64
)

// makeRoom grows the full table, halves its sample, or forgets a quarter of it.
func (t *Table) makeRoom() {
	rows, maxRows := len(t.index.Hashes), min(rowBudget/8/(1+t.width), sample.MaxRows)
	if rows < maxRows {
		rows = min(max(2*rows, minRows), maxRows)
		t.marks = append(make([]mark, 0, rows*t.width), t.marks...)[:rows*t.width]
		t.index.Rebuild(rows)
		t.used.Store(true)
		return
	}
	held := 0
	for i := range rows {
		if t.row(i).cause() == Held {
			held++
		}
	}
	// After a quarter has gone, at most a quarter is kept for being held, and the
	// other half is the most recent.
	crowded, reached := held > rows/4, int64(rows/2)<<t.Shift()
	if t.Shift() < sample.MaxShift && (reached < t.reach || crowded && reached/heldReach < t.reach) {
		limit := sample.Limit(t.shift.Add(1))
		t.keep(func(i int) bool { return t.index.Hashes[i] <= limit })
	} else {
		t.forgetOldest(rows/4, !crowded)
	}
}

func (t *Table) forgetOldest(count int, spareHeld bool) {
	rows := len(t.index.Hashes)
	classOf := func(i int) int {
		r := t.row(i)
		if spareHeld && r.cause() == Held {
			return 0
		}
		return 1 + int(min((t.inserted-r[recentField])*ageClasses/2/mark(rows), ageClasses-1))
	}
	var quota [1 + ageClasses]int
	for i := range rows {
		quota[classOf(i)]++
	}
	for class := ageClasses; class >= 0; class-- {
		quota[class] = min(quota[class], count)
		count -= quota[class]
	}
	t.keep(func(i int) bool {
		left := &quota[classOf(i)]
		*left--
		return *left < 0
	})
}

func (t *Table) keep(wanted func(i int) bool) {
	hashes, kept := t.index.Hashes, 0
	for i, hash := range hashes {
		if wanted(i) {
			hashes[kept] = hash
			copy(t.row(kept), t.row(i))
			kept++
		}
	}
	t.index.Hashes = hashes[:kept]
	t.index.Rebuild(cap(hashes))
}
