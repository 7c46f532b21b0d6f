// Package contents follows keys through the tiers. It tells why a chunk had to be
// computed, and how old chunks are when they are evicted.
//
// It follows two kinds of key. A sample chosen by hash reaches far back and has no
// bias, but it can miss a few hot prompts altogether. Probes are a few keys of every
// recent computation, so they see each hot prompt. The probes give every computed
// chunk a guess, and the sample says how often each kind of guess is right.
package contents

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tierstat/tierstat/internal/hist"
	"github.com/tierstat/tierstat/internal/sample"
)

// rowBudget is the bytes for rows and their hashes. The index takes at most a quarter more.
const rowBudget = 2 << 20

// sampled is a key of the sample. It also has a time for each tier: that of its
// store, or one of the two values below.
type sampled struct {
	fate
	touched [2]uint32 // when a request last named it; in halves, so that the row has no padding
}

const (
	absent  time.Duration = iota
	dropped               // The tier has evicted it or let it expire.
	// epoch is added to every time, so that none is one of the values above.
	epoch = 1 << 62
)

func (s sampled) held() bool { return s.holders > 0 }

func (s *sampled) lastTouch() time.Duration {
	return time.Duration(s.touched[0]) | time.Duration(s.touched[1])<<32
}

// Table is safe for concurrent use, and its memory grows with the keys that it is
// given, to at most 2.75 MiB. Tiers count from zero at the top.
type Table struct {
	clock   func() time.Duration
	shift   atomic.Uint32
	used    atomic.Bool
	crowded atomic.Bool
	inUse   atomic.Uint32                 // as in present
	filter  atomic.Pointer[sample.Filter] // of the probes; nil while the sample has every key
	_       [128]byte                     // Every core reads the fields above, so they stay off the lock's cache line.

	bypass [Cores]bypass
	moment atomic.Uint32
	_      [128]byte // Every Touch reads it.
	mu     sync.Mutex
	crowd  int
	now    present
	rows   rows[sampled]
	memos  [Cores]memo
	probes *probes
	shared *Shared // nil outside a fleet
	tally  Tally
	tiers  []TierTally
	held   int // as in Tally
}

// TierTally is what the sample shows of one tier.
type TierTally struct {
	// Held is the sampled keys that it holds.
	Held int
	// LargestStore is the most chunks, sampled or not, that one call stored.
	LargestStore int
	// Dropped estimates the evictions and expiries so far. Some were of a chunk that the tier
	// had dropped already, or had not been seen to store.
	Dropped, DroppedAgain, DroppedUnseen uint64
	// Ages holds the ages of the evictions since the last Read.
	Ages hist.Live
}

// NewTable returns a table that remembers at least the last reach distinct keys.
func NewTable(tiers int, reach int64, now func() time.Duration) *Table {
	t := &Table{clock: now, tiers: make([]TierTally, tiers)}
	rowBytes := int(unsafe.Sizeof(row[sampled]{})) + 8*(1+tiers)
	t.rows = rows[sampled]{shift: &t.shift, reach: reach, limit: min(rowBudget/rowBytes, sample.MaxRows), width: tiers, dropping: t.dropping}
	return t
}

func (t *Table) time() time.Duration {
	return epoch + min(max(t.clock(), -epoch+2), math.MaxInt64-epoch)
}

// Coarsen drops the keys outside the sample with this shift.
func (t *Table) Coarsen(shift uint32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if shift > t.Shift() {
		t.rows.thin(shift)
		t.thinned()
	}
}

// Shift returns the sample that Touch needs its keys picked for.
func (t *Table) Shift() uint32 { return t.shift.Load() }

// Used reports whether a tier has ever said anything of a key.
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
	now := t.time()
	t.mu.Lock()
	for _, hash := range keys.All() {
		if i := t.rows.find(hash); i >= 0 {
			t.rows.all[i].of.touched = [2]uint32{uint32(now), uint32(now >> 32)}
		}
	}
	t.mu.Unlock()
}

// Set records that a tier stored keys, or how it lost them.
func (t *Table) Set(tier int, keys []uint64, state State) {
	if !t.Used() {
		t.used.Store(true)
	}
	for was := t.inUse.Load(); state == Held && int(was) <= tier; was = t.inUse.Load() {
		t.inUse.CompareAndSwap(was, uint32(tier+1))
	}
	chunks, filter := len(keys), t.filter.Load()
	if state == Held && chunks >= memoFrom && filter != nil {
		keys = t.followedAmong(keys, new([memoKeys]uint64))
	}
	picks := sample.Pick(keys, t.Shift(), filter, sample.Room(len(keys)))
	if !picks.Any() {
		return
	}
	at := time.Duration(epoch)
	if picks.AnySampled() { // Probes need no time, and the clock is slow to read.
		at = t.time()
	}
	t.lock()
	t.now.inUse = uint16(t.inUse.Load())
	if state == Held {
		t.tiers[tier].LargestStore = max(t.tiers[tier].LargestStore, chunks)
		if tier < upperTiers {
			t.now.moment++
			t.moment.Store(t.now.moment)
		}
	}
	for _, hash := range picks.All() {
		if p := t.probes.find(hash); p != nil {
			p.set(tier, state, &t.now)
		}
		if i := t.follow(hash); i >= 0 {
			t.change(i, tier, state, at)
		}
	}
	t.mu.Unlock()
}

// Clear records that a tier lost all that it held, in the given way.
func (t *Table) Clear(tier int, state State) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range t.rows.len() {
		if t.rows.timesOf(i)[tier] > dropped {
			t.change(i, tier, state, epoch)
		}
	}
	t.probes.clear(tier, state, &t.now)
}

// Read returns the tally of the computed chunks since the last Read, and the keys
// that a sampled one stands for. It fills tiers, whose Ages are empty.
func (t *Table) Read(computed *Tally, tiers []TierTally) (gap float64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.readBypass()
	*computed, t.tally = t.tally, Tally{}
	computed.Held = t.held
	for i := range tiers {
		empty := tiers[i].Ages
		tiers[i], t.tiers[i].Ages = t.tiers[i], empty
	}
	return t.rows.gap()
}

// The methods below need the lock.

// follow returns the row of a key, or -1 if it is outside the sample.
func (t *Table) follow(hash uint64) int {
	if !t.rows.has(hash) {
		return -1
	}
	before := t.Shift()
	i := t.rows.follow(hash)
	if t.Shift() > before {
		t.thinned()
	}
	return i
}

func (t *Table) thinned() {
	t.shared.thin(t.Shift())
	if t.probes == nil {
		t.probes = new(probes)
		t.filter.Store(&t.probes.filter)
	}
}

func (t *Table) change(i, tier int, state State, at time.Duration) {
	key, stored, tally := &t.rows.all[i].of, &t.rows.timesOf(i)[tier], &t.tiers[tier]
	wasHeld, heldAnywhere, next := *stored > dropped, key.held(), absent
	if wasHeld {
		tally.Held--
	}
	switch state {
	case Held:
		tally.Held++
		if next = at; !heldAnywhere && key.awaited {
			t.tally.Met++
		} else if !heldAnywhere && tier < upperTiers {
			t.tally.Arrivals++
		}
	case Evicted, Expired:
		next = dropped
		chunks := uint64(1) << t.Shift()
		if tally.Dropped += chunks; *stored == dropped {
			tally.DroppedAgain += chunks
		} else if *stored == absent {
			tally.DroppedUnseen += chunks
		}
		if wasHeld && state == Evicted {
			age := max(0, at-max(*stored, key.lastTouch()))
			tally.Ages.Start()
			tally.Ages.ObserveMany(hist.BucketOf(age), age, chunks)
		}
	}
	*stored = next
	key.change(tier, state, wasHeld, &t.now)
	if key.held() != heldAnywhere {
		if key.held() {
			t.held++
		} else {
			t.held--
		}
		t.shared.change(t.rows.index.Hashes[i], key.held(), key.loss)
	}
}

// dropping takes a row that is forgotten out of the counts.
func (t *Table) dropping(i int) {
	if !t.rows.all[i].of.held() {
		return
	}
	for tier, stored := range t.rows.timesOf(i) {
		if stored > dropped {
			t.tiers[tier].Held--
		}
	}
	t.held--
	t.shared.change(t.rows.index.Hashes[i], false, Unknown)
}
