// Package ledger follows what one engine's tiers hold and what its requests want.
// From that it writes the series of contents, causes and the capacity curve, and
// checks them against each other. The tracker and the observer of events both count here.
package ledger

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/tierstat/tierstat/internal/capacity"
	"github.com/tierstat/tierstat/internal/contents"
	"github.com/tierstat/tierstat/internal/sample"
)

// Tiers are numbered from the top, and secondary ones from 1.
const (
	Device  = -1
	Primary = 0
)

// PlaceOf counts the device and the tiers from zero.
func PlaceOf(tier int) int { return tier - Device }

// TierAt is the inverse of [PlaceOf].
func TierAt(place int) int { return place + Device }

// Config describes an engine.
type Config struct {
	// Secondaries is the most secondary tiers that it can have.
	Secondaries int
	// DeviceChunks and PrimaryChunks are capacities, or zero if they are unknown.
	DeviceChunks, PrimaryChunks int64
	// ChunkBytes is zero if it is unknown.
	ChunkBytes int64
	// CurveSizes ascend. There is no curve without them.
	CurveSizes []int64
	// Mirrored is whether the owner knows each tier's contents exactly, so that they need no check.
	Mirrored bool
	// MinShift starts the samples at one key in 2^MinShift. It suits chunks that are
	// so small that neighbours nearly always share a fate.
	MinShift uint32
	// Now is the clock of eviction ages. It is called with no lock held.
	Now func() time.Duration
}

// unsizedReach is how many keys back the causes reach if no size is known.
const unsizedReach = 1 << 22

// causeReach returns how many distinct keys the sample of causes must remember.
func (c Config) causeReach() int64 {
	sizes := slices.Concat(c.CurveSizes, capacity.Sizes(max(c.DeviceChunks, c.PrimaryChunks)))
	if len(sizes) == 0 {
		return unsizedReach
	}
	return slices.Max(sizes)
}

// Ledger is safe for concurrent use, except that only one Write runs at a time.
// It keeps no slice that it is given, and trusts its caller for tier numbers.
type Ledger struct {
	config   Config
	curve    *capacity.Curve // nil if it has no size
	contents *contents.Table
	tiers    []tier                 // by place
	member   atomic.Pointer[member] // nil outside a fleet
	left     atomic.Pointer[member] // the membership that ended last
	_        [128]byte              // Every core reads the fields above.

	cores   [contents.Cores]core
	named   [64]atomic.Uint64              // see lately
	known   [contents.States]atomic.Uint64 // of ComputedFor
	clears  atomic.Uint64                  // of the curve
	offsets atomic.Pointer[Offsets]        // of the last Write, or nil

	writer writer
}

// core is what one core counts by itself.
type core struct {
	skipped atomic.Uint64 // the requested chunks that did not come to the curve
	_       [120]byte
}

// New returns a ledger of empty tiers.
func New(config Config) *Ledger {
	places := PlaceOf(config.Secondaries) + 1
	l := &Ledger{config: config, tiers: make([]tier, places), contents: contents.NewTable(places, config.causeReach(), config.Now)}
	if len(config.CurveSizes) > 0 {
		l.curve = capacity.NewCurve(config.CurveSizes)
		l.curve.Coarsen(config.MinShift)
	}
	l.contents.Coarsen(config.MinShift)
	l.tiers[PlaceOf(Device)].configured, l.tiers[PlaceOf(Primary)].configured = config.DeviceChunks, config.PrimaryChunks
	l.writer.init(l)
	return l
}

// Moment returns the present, for [Ledger.Computed].
func (l *Ledger) Moment() contents.Moment { return l.contents.Moment() }

// Requested counts a request for keys, which name their prefixes and are in order.
func (l *Ledger) Requested(keys []uint64) { l.RequestedOn(0, keys) }

// RequestedOn is [Ledger.Requested] for callers that run at the same time, each with its own number as core.
func (l *Ledger) RequestedOn(core int, keys []uint64) {
	skipped := &l.cores[core%contents.Cores].skipped
	m := l.member.Load()
	shared := m.curve()
	if l.curve == nil && shared == nil && !l.contents.Used() {
		skipped.Add(uint64(len(keys)))
		return
	}
	picks := sample.Pick(keys, min(l.touchShift(), shiftOf(l.curve), shiftOf(shared)), nil, sample.Room(len(keys)))
	if l.curve != nil && picks.Any() {
		l.curve.Use(&picks)
	} else {
		skipped.Add(uint64(len(keys)))
	}
	if shared != nil {
		if picks.Narrow(min(l.touchShift(), shared.Shift())); picks.Any() {
			shared.Use(&picks)
		} else {
			m.skipped.Add(uint64(len(keys)))
		}
	}
	l.contents.Touch(&picks)
}

func (l *Ledger) touchShift() uint32 {
	if !l.contents.Used() {
		return sample.MaxShift
	}
	return l.contents.Shift()
}

func shiftOf(curve *capacity.Curve) uint32 {
	if curve == nil {
		return sample.MaxShift
	}
	return curve.Shift()
}

// Computed gives a cause to each of the keys that a request had to compute. Stores
// since the request looked do not count as held; contents.Never counts them all.
func (l *Ledger) Computed(keys []uint64, looked contents.Moment) { l.ComputedOn(0, keys, looked) }

// ComputedOn is to [Ledger.Computed] what RequestedOn is to Requested.
func (l *Ledger) ComputedOn(core int, keys []uint64, looked contents.Moment) {
	if len(keys) == 0 {
		return
	}
	if slot, mark := l.lately(keys); slot != nil && looked != contents.Never {
		slot.Store(mark)
	}
	l.contents.Compute(core, keys, looked)
}

// lately returns where a slice of keys is noted if a request has just named and computed it.
// It returns nil for so few keys that the curve is unlikely to sample one.
func (l *Ledger) lately(keys []uint64) (slot *atomic.Uint64, mark uint64) {
	if len(keys)>>shiftOf(l.curve) == 0 {
		return nil, 0
	}
	mark = sample.Hash(keys[0] + sample.Hash(keys[len(keys)-1]+uint64(len(keys))))
	return &l.named[mark>>32%uint64(len(l.named))], mark
}

// ComputedFor counts computed chunks whose cause the caller knows.
func (l *Ledger) ComputedFor(cause contents.State, chunks uint64) { l.known[cause].Add(chunks) }

// Stored records chunks that entered a tier.
func (l *Ledger) Stored(tier int, keys []uint64) { l.Changed(tier, keys, contents.Held) }

// Changed records that a tier now holds chunks, or how it lost them.
func (l *Ledger) Changed(tier int, keys []uint64, state contents.State) {
	l.tiers[PlaceOf(tier)].chunks[state].Add(uint64(len(keys)))
	l.contents.Set(PlaceOf(tier), keys, state)
}

// Produced is [Ledger.Stored] for chunks that no request may have named, such as
// those of generated text. The curve's caches get them too.
func (l *Ledger) Produced(tier int, keys []uint64) {
	if len(keys) == 0 {
		return
	}
	// Most stores are of what a request computed, and the curve has those keys already.
	if slot, mark := l.lately(keys); slot == nil || slot.Load() != mark {
		l.AddToCurve(keys)
	}
	l.Stored(tier, keys)
}

// AddToCurve puts keys into the curve's caches that lack them, and counts no request.
func (l *Ledger) AddToCurve(keys []uint64) {
	shared := l.member.Load().curve()
	if l.curve == nil && shared == nil {
		return
	}
	picks := sample.Pick(keys, min(shiftOf(l.curve), shiftOf(shared)), nil, sample.Room(len(keys)))
	if l.curve != nil && picks.Any() {
		l.curve.Add(&picks)
	}
	if shared != nil {
		if picks.Narrow(shared.Shift()); picks.Any() {
			shared.Add(&picks)
		}
	}
}

// Cleared records that a tier lost all that it held.
func (l *Ledger) Cleared(tier int) {
	l.tiers[PlaceOf(tier)].clear()
	l.contents.Clear(PlaceOf(tier), contents.Cleared)
}

// Forget records that nothing is known any more of what a tier holds. It counts no clear.
func (l *Ledger) Forget(tier int) { l.contents.Clear(PlaceOf(tier), contents.Unknown) }

// ClearCurve empties the cache of every size. A fleet's shared cache is not cleared.
func (l *Ledger) ClearCurve() {
	if l.curve == nil {
		return
	}
	var today int64
	for place := range l.tiers {
		chunks, _ := l.tiers[place].size(l.config.ChunkBytes)
		today = max(today, chunks)
	}
	l.clears.Add(1)
	l.curve.Clear(today)
}
