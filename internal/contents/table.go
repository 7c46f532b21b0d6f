// Package contents follows a sample of the keys through the tiers. It tells why
// a chunk had to be computed, and how old chunks are when they are evicted.
//
// It begins by following every key. When its table is full, it halves the sample
// until that reaches far enough back, and from then on forgets the oldest keys.
package contents

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tierstat/tierstat/internal/hist"
	"github.com/tierstat/tierstat/internal/sample"
)

// State is what one tier last did with a key. It is also the cause of computing that key.
type State uint8

// The states.
const (
	Unknown State = iota
	Evicted
	Expired
	Refused
	Failed
	Cleared
	Held
	States
)

// Cause returns the label of the chunks that were computed in this state.
func (s State) Cause() string {
	return [States]string{Unknown: "new", Evicted: "evicted", Expired: "expired", Refused: "refused", Failed: "failed", Cleared: "cleared", Held: "unused"}[s]
}

// A mark is a time with a State in its lowest bits.
type mark int64

const stateBits = 7

func markOf(at time.Duration, state State) mark { return mark(at)&^stateBits | mark(state) }

func (m mark) state() State { return State(m & stateBits) }

func (m mark) time() time.Duration { return time.Duration(m &^ stateBits) }

// A row is these fields, and then a mark for each tier from the top down.
type row []mark

const (
	touchedField = iota // when a request last named the key
	recentField         // Table.inserted at the last call that named the key
	// arrivalField is for a key that no tier held until an upper one stored it. It
	// has that store's Moment, and the key's cause before it.
	arrivalField
	computedField // the times that it was computed
	tierFields
)

// cause is Held if any tier holds the key, or else how the deepest tier lost it.
func (r row) cause() (cause State) {
	for _, m := range r[tierFields:] {
		if state := m.state(); state != Unknown && cause != Held {
			cause = state
		}
	}
	return cause
}

// causeFor ignores a store that came after the request looked. That is the request's
// own work, or that of another which computed the same chunk at the same time.
func (r row) causeFor(looked Moment) State {
	cause, arrival := r.cause(), r[arrivalField]
	if cause == Held && Moment(arrival.time()) > looked {
		return arrival.state()
	}
	return cause
}

// A Moment orders a request's look at the cache among the stores.
type Moment int64

// Never is later than every store.
const Never Moment = math.MaxInt64

// upperTiers are the device and the primary tier, where computed chunks land.
const upperTiers = 2

// Table is the sample. It is safe for concurrent use, and its memory grows with
// the keys that it is given, to at most 2.5 MiB. Tiers count from zero at the top.
type Table struct {
	now   func() time.Duration
	reach int64
	width int           // of a row
	shift atomic.Uint32 // it only rises
	used  atomic.Bool
	_     [128]byte // Every core reads the fields above, so they stay off the lock's cache line.

	moment   atomic.Int64
	mu       sync.Mutex
	index    sample.Index
	marks    []mark
	inserted mark
	ages     []hist.Live // of each tier
	computed Tally
}

// NewTable returns a table that remembers at least the last reach distinct keys.
func NewTable(tiers int, reach int64, now func() time.Duration) *Table {
	return &Table{now: now, reach: reach, width: tierFields + tiers, ages: make([]hist.Live, tiers)}
}

// Shift returns the sample that the table needs its keys picked for.
func (t *Table) Shift() uint32 { return t.shift.Load() }

// Used reports whether the table has ever held a key.
func (t *Table) Used() bool { return t.used.Load() }

// Moment returns the present.
func (t *Table) Moment() Moment { return Moment(t.moment.Load()) }

// Touch records that a request named keys. It narrows them to the table's sample.
func (t *Table) Touch(keys *sample.Picks) {
	if !t.Used() {
		return
	}
	if keys.Narrow(t.Shift()); !keys.Any() {
		return
	}
	now := markOf(t.now(), Unknown)
	t.mu.Lock()
	for _, hash := range keys.All() {
		if r := t.find(hash); r != nil {
			r[touchedField] = now
		}
	}
	t.mu.Unlock()
}

// Set records that a tier stored keys, or how it lost them. It narrows them to the table's sample.
func (t *Table) Set(tier int, keys *sample.Picks, state State) {
	if keys.Narrow(t.Shift()); !keys.Any() {
		return
	}
	now := markOf(t.now(), state)
	t.mu.Lock()
	var moment mark
	if state == Held && tier < upperTiers {
		moment = mark(t.moment.Add(stateBits + 1))
	}
	for _, hash := range keys.All() {
		r := t.find(hash)
		if r == nil {
			if r = t.insert(hash); r == nil {
				continue
			}
		}
		if last := r[tierFields+tier]; state == Evicted && last.state() == Held {
			age := max(0, now.time()-max(last, r[touchedField]).time())
			t.ages[tier].Start()
			t.ages[tier].ObserveMany(hist.BucketOf(age), age, 1<<t.Shift())
		}
		if state == Held {
			if cause := r.cause(); cause != Held {
				r[arrivalField] = moment | mark(cause)
			}
		}
		r[tierFields+tier] = now
	}
	t.mu.Unlock()
}

// Clear records that a tier lost all that it held.
func (t *Table) Clear(tier int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := tierFields + tier; i < len(t.index.Hashes)*t.width; i += t.width {
		if t.marks[i].state() == Held {
			t.marks[i] = mark(Cleared)
		}
	}
}

// Compute records that keys had to be computed for a request that looked at the given
// moment. A caller that picked none skips the call, and tells Causes of those keys instead.
func (t *Table) Compute(keys *sample.Picks, looked Moment) {
	t.mu.Lock()
	shift := t.Shift()
	t.computed.chunks += uint64(keys.Len())
	for _, hash := range keys.All() {
		if hash > sample.Limit(shift) {
			continue
		}
		cause, before := Unknown, mark(0)
		if r := t.find(hash); r != nil {
			cause, before = r.causeFor(looked), r[computedField]
			r[computedField]++
		}
		t.computed.add(cause, float64(int64(1)<<shift), float64(before))
	}
	t.mu.Unlock()
}

// Read returns the causes so far, and trades empty histograms of eviction ages for its own.
func (t *Table) Read(empty []hist.Live) (computed Tally, ages []hist.Live) {
	t.mu.Lock()
	defer t.mu.Unlock()
	ages, t.ages = t.ages, empty
	t.computed.gap = float64(int64(1) << t.Shift())
	return t.computed, ages
}

// The methods below need the lock.

func (t *Table) row(i int) row { return t.marks[i*t.width:][:t.width] }

// find returns the key's row, which it marks as recent, or nil.
func (t *Table) find(hash uint64) row {
	if hash > sample.Limit(t.Shift()) || t.marks == nil {
		return nil
	}
	i, _ := t.index.Find(hash)
	if i < 0 {
		return nil
	}
	r := t.row(i)
	r[recentField] = t.inserted
	return r
}

// insert returns a row for a new key, or nil if the key is not in the sample.
func (t *Table) insert(hash uint64) row {
	for len(t.index.Hashes) == cap(t.index.Hashes) {
		t.makeRoom()
	}
	if hash > sample.Limit(t.Shift()) {
		return nil
	}
	i := len(t.index.Hashes)
	_, slot := t.index.Find(hash)
	slot.Set(i)
	t.index.Hashes = append(t.index.Hashes, hash)
	t.inserted++
	r := t.row(i)
	clear(r)
	r[touchedField], r[recentField] = math.MinInt64, t.inserted
	return r
}
