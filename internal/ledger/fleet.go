package ledger

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tierstat/tierstat/internal/capacity"
	"github.com/tierstat/tierstat/internal/contents"
	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/metrics"
)

// Fleet is the ledgers of engines that serve one model. It is safe for concurrent use.
type Fleet struct {
	contents *contents.Shared
	curve    atomic.Pointer[capacity.Curve] // nil until its sizes are known
	engines  atomic.Int64
	// Extra is for a kind of member that needs more state in common.
	Extra sync.Map

	// reading is held while members are asked for their figures, and so comes before their locks.
	reading sync.Mutex
	sheet   *Sheet
	writer  curveWriter
	retired metrics.Snapshot // the counts of the members that left

	mu      sync.Mutex
	sizes   []int64 // nil until a member suggests them
	members []*member
	// These are of the members that left.
	skipped uint64
	offsets Offsets
}

// member is a ledger's place in a fleet.
type member struct {
	fleet  *Fleet
	ledger *Ledger
	source metrics.Source
	// joined is the ledger's offsets from before the shared curve got its keys.
	joined Offsets
	// counted is what the fleet has among its retired counts already.
	counted metrics.Snapshot
	skipped atomic.Uint64 // the requested chunks that did not come to the shared curve
	_       [128]byte
}

func (m *member) curve() *capacity.Curve {
	if m == nil {
		return nil
	}
	return m.fleet.curve.Load()
}

func (m *member) offsets() Offsets { return m.ledger.lastOffsets().plus(-1, m.joined) }

func (m *member) hasCompany() bool { return m != nil && m.fleet.engines.Load() > 1 }

// NewFleet takes the ascending sizes of the shared cache's curve. Nil leaves them to
// the first member that has a curve.
func NewFleet(sizes []int64) *Fleet {
	f := &Fleet{contents: contents.NewShared(), sheet: NewSheet(nil)}
	f.setSizes(sizes)
	return f
}

// Made reports whether f came from NewFleet.
func (f *Fleet) Made() bool { return f != nil && f.sheet != nil }

func (f *Fleet) setSizes(sizes []int64) {
	if f.sizes = sizes; len(sizes) > 0 {
		f.curve.Store(capacity.NewLeanCurve(sizes))
	}
}

// sharedSizes suggests sizes for a fleet of up to a few hundred such engines.
func (c Config) sharedSizes() []int64 {
	own := max(c.DeviceChunks, c.PrimaryChunks)
	sizes := slices.DeleteFunc(slices.Clone(c.CurveSizes), func(size int64) bool { return size <= own })
	if len(sizes) == 0 {
		if sizes = capacity.Sizes(own); len(sizes) == 0 {
			return nil
		}
	}
	for range 4 {
		if largest := sizes[len(sizes)-1]; largest <= math.MaxInt64/2 {
			sizes = append(sizes, 2*largest)
		}
	}
	return sizes
}

// Join makes the ledger a member of f, with source as its figures. If it is a member of
// another fleet, it takes its counts away from that one. Calls of Join and Leave on one
// ledger must not overlap. The caller may hold a lock that source takes.
func (l *Ledger) Join(f *Fleet, source metrics.Source) {
	old := l.member.Load()
	if old != nil && old.fleet == f {
		return
	}
	if old != nil {
		old.fleet.remove(old)
	}
	m := &member{fleet: f, ledger: l, source: source, joined: l.lastOffsets()}
	if left := l.left.Load(); left != nil && left.fleet == f {
		m.counted = left.counted
	}
	f.mu.Lock()
	if f.sizes == nil {
		f.setSizes(l.config.sharedSizes())
	}
	f.members = append(f.members, m)
	f.engines.Add(1)
	f.mu.Unlock()
	if curve := m.curve(); curve != nil {
		curve.Coarsen(l.config.MinShift)
	}
	l.contents.Join(f.contents)
	l.member.Store(m)
}

// Leave takes the ledger out of its fleet, which keeps its counts. The caller holds no
// lock that the ledger's source takes.
func (l *Ledger) Leave() {
	m := l.member.Swap(nil)
	if m == nil {
		return
	}
	l.contents.Join(nil)
	f := m.fleet
	f.reading.Lock()
	defer f.reading.Unlock()
	total := m.source.Stats()
	f.retire(total.Minus(m.counted))
	f.remove(m)
	l.left.Store(&member{fleet: f, counted: total})
}

func (f *Fleet) remove(m *member) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.members = slices.DeleteFunc(slices.Clone(f.members), func(other *member) bool { return other == m })
	f.skipped, f.offsets = f.skipped+m.skipped.Load(), f.offsets.plus(1, m.offsets())
	f.engines.Add(-1)
}

// maxRetiredSeries bounds what members with ever new labels leave behind.
const maxRetiredSeries = 4096

// retire keeps the counters and histograms of a member that has left.
func (f *Fleet) retire(counts metrics.Snapshot) {
	kept := series.Set(f.retired).IDs()
	f.retired = metrics.Sum(f.retired, metrics.Snapshot(series.Set(counts).Map(func(id series.ID) (series.ID, bool) {
		row := metrics.Metric(id.Metric).Describe()
		_, known := slices.BinarySearchFunc(kept, id, series.Compare)
		if !known && len(kept) >= maxRetiredSeries && row.Label == "class" {
			id.Variant = metrics.OtherClass
			known = len(kept) < 2*maxRetiredSeries
		}
		return id, row.Kind != metrics.KindGauge && (known || len(kept) < maxRetiredSeries)
	})))
}

// Stats returns the members added up, with the shared cache's curve.
func (f *Fleet) Stats() metrics.Snapshot {
	f.reading.Lock()
	defer f.reading.Unlock()
	f.mu.Lock()
	members, skipped, offsets, sizes := f.members, f.skipped, f.offsets, f.sizes
	f.mu.Unlock()

	sum, today := f.retired, extent{known: len(members) > 0, bounded: true}
	for some := range slices.Chunk(members, 64) { // Few snapshots are alive at once.
		parts := []metrics.Snapshot{sum}
		for _, m := range some {
			stats := m.source.Stats().Minus(m.counted)
			// A member that has not filled yet acts as an endless cache, and so does the pool.
			size, bounded := stats.CacheChunks()
			today.largest, today.bounded = today.largest+min(size, math.MaxInt64-today.largest), today.bounded && bounded
			today.known = today.known && (bounded || stats.Value(metrics.IdealChunks) > 0 || stats.Requested() == 0)
			parts, skipped, offsets = append(parts, stats), skipped+m.skipped.Load(), offsets.plus(1, m.offsets())
		}
		sum = metrics.Sum(parts...)
	}
	if f.writer.curve == nil && len(sizes) > 0 {
		f.writer.init(f.curve.Load(), sizes, sharedCurve)
	}
	f.writer.write(f.sheet, skipped, offsets, today)
	return metrics.Sum(sum, f.sheet.Snapshot(sum.Start(), sum.End()))
}
