package contents

import (
	"sync"
	"sync/atomic"

	"github.com/tierstat/tierstat/internal/sample"
)

// Shared knows, for a sample of the keys, how many of a fleet's tables hold each.
// Its sample is never finer than a member's, so a member follows every key in it.
// It is safe for concurrent use, and its memory grows to at most 1 MiB.
// A member takes this lock inside its own.
type Shared struct {
	shift atomic.Uint32
	_     [128]byte // Every core reads shift, so it stays off the lock's cache line.

	mu   sync.Mutex
	rows rows[holding]
}

type holding struct {
	holders uint32
	loss    State // how the last holder lost it
}

func (h holding) held() bool { return h.holders > 0 }

// NewShared returns a sample with no members.
func NewShared() *Shared {
	s := new(Shared)
	s.rows = rows[holding]{shift: &s.shift, limit: sample.MaxRows / 2}
	return s
}

// Join makes the table a member of a fleet, or of none if shared is nil. In the fleet
// that it leaves, its chunks count as cleared.
func (t *Table) Join(shared *Shared) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tellShared(false)
	t.shared = shared
	t.shared.thin(t.Shift())
	t.tellShared(true)
}

func (t *Table) tellShared(joins bool) {
	s := t.shared
	if s == nil {
		return
	}
	reach := min(t.rows.reach, 1<<40) // The sum over any fleet then fits.
	if !joins {
		reach = -reach
	}
	s.mu.Lock()
	s.rows.reach += reach
	s.mu.Unlock()
	for i, hash := range t.rows.index.Hashes {
		if t.rows.all[i].of.held() {
			s.change(hash, joins, Cleared)
		}
	}
}

// SharedGap returns the keys that one in the fleet's sample stands for, or zero outside a fleet.
func (t *Table) SharedGap() float64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.shared == nil {
		return 0
	}
	return t.shared.rows.gap()
}

// The methods below do nothing outside a fleet, where s is nil.

func (s *Shared) thin(shift uint32) {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.rows.thin(shift)
	}
}

// change records that a member now holds a key, or how it lost it.
func (s *Shared) change(hash uint64, holds bool, loss State) {
	if s == nil || !s.rows.has(hash) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	i := s.rows.follow(hash)
	switch {
	case i < 0:
	case holds:
		s.rows.all[i].of.holders++
	default:
		key := &s.rows.all[i].of
		key.holders, key.loss = max(key.holders, 1)-1, loss
	}
}

// cause returns a key's cause in the fleet, given its cause in one member and whether
// that member holds it. gap is zero if the key is outside the sample.
func (s *Shared) cause(hash uint64, own State, holds bool) (cause State, gap float64) {
	if s == nil || !s.rows.has(hash) {
		return own, 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var key holding
	if i := s.rows.find(hash); i >= 0 {
		key = s.rows.all[i].of
	}
	switch {
	case own == Held:
	case key.holders > 1, key.holders == 1 && !holds:
		own = Elsewhere
	case own.Cause() == Unknown.Cause() && key.loss != Unknown:
		own = key.loss
	}
	return own, s.rows.gap()
}
