package ledger

import (
	"math"

	"github.com/tierstat/tierstat/internal/contents"
	"github.com/tierstat/tierstat/internal/wide"
	"github.com/tierstat/tierstat/metrics"
)

// Served is what requests really got since the start, as the ledger's owner knows it.
// The curve is held against it.
type Served struct {
	// Requests is those whose outcome is known, and Chunks what they requested.
	Requests, Chunks uint64
	// The chunks that came from cache are at least HitsLow and at most HitsHigh.
	HitsLow, HitsHigh uint64
	// Troubles counts failed jobs, dropped stores and the like, which keep a cache from its best.
	Troubles uint64
	// Unsized is whether a tier serves chunks although the ledger knows nothing of it.
	Unsized bool
	// OtherKeys is whether the computed chunks are known not to be the requested ones.
	OtherKeys bool
	// Apart is whether the curve is that of a tier which the engine lacks, so that no size on it is today's cache.
	Apart bool
	// Offsets apply to the series, and not to the figures above.
	Offsets Offsets
}

// writer is what Write keeps from one call to the next.
type writer struct {
	curve  curveWriter
	causes *contents.Causes
	tally  contents.Tally
	tiers  []contents.TierTally
	gap    float64 // the keys that one in the sample of contents stands for
	checks checks
	fresh  uint64 // the computed chunks that the series call new
}

func (w *writer) init(l *Ledger) {
	w.causes, w.tiers = contents.NewCauses(), make([]contents.TierTally, len(l.tiers))
	w.checks.strays = make([]Ratio, len(l.tiers))
	w.curve.init(l.curve, l.config.CurveSizes, ownCurve)
}

// Write brings the ledger's series up to date in s, which is always the same sheet.
func (l *Ledger) Write(s *Sheet, served Served) {
	w := &l.writer
	w.gap = l.contents.Read(&w.tally, w.tiers)
	w.causes.Add(&w.tally, w.gap, l.contents.SharedGap())
	l.writeCauses(s, served.Offsets)
	if served.Offsets != l.lastOffsets() {
		offsets := served.Offsets
		l.offsets.Store(&offsets)
	}
	for place := range l.tiers {
		l.tiers[place].held.Store(int64(float64(w.tiers[place].Held) * w.gap))
		if s.named(TierAt(place)) {
			l.writeTier(s, TierAt(place))
		}
	}
	today := l.today(s)
	today.apart = served.Apart
	var skipped uint64
	for i := range l.cores {
		skipped += l.cores[i].skipped.Load()
	}
	w.curve.write(s, skipped, served.Offsets, today)
	s.Cell(metrics.RequestedChunks, NoTier).Total = wide.From(w.curve.shown)
	s.GaugeIf(l.member.Load().hasCompany(), metrics.FleetEngines, NoTier, 1)
	l.check(s, served, today)
}

func (l *Ledger) lastOffsets() Offsets {
	if offsets := l.offsets.Load(); offsets != nil {
		return *offsets
	}
	return Offsets{}
}

// extent is where an engine stands on its curve.
type extent struct {
	// Tiers that copy what they pass up act as one cache of the largest's size. Tiers
	// that do not add up to total.
	largest, total int64
	// known is whether every tier has shown its size, and bounded whether none can grow.
	known, bounded bool
	apart          bool // as in Served
}

func (l *Ledger) today(s *Sheet) extent {
	e := extent{known: true, bounded: true}
	for place := range l.tiers {
		tier := TierAt(place)
		if !s.named(tier) || tier <= Primary && !l.Has(tier) {
			continue
		}
		chunks, bounded := l.tiers[place].size(l.config.ChunkBytes)
		e.largest, e.total = max(e.largest, chunks), e.total+min(chunks, math.MaxInt64-e.total)
		e.known, e.bounded = e.known && l.Has(tier), e.bounded && bounded
	}
	e.known = e.known && e.largest > 0
	if !l.config.Mirrored && l.tiersAreExclusive() {
		e.largest = e.total
	}
	return e
}

// tiersAreExclusive reports whether several tiers hold chunks, and hardly any hold the same one.
// A lowest tier that skips stores holds few copies too, but that is a finding and not its design.
func (l *Ledger) tiersAreExclusive() bool {
	all, most := 0, 0
	for _, t := range l.writer.tiers {
		all, most = all+t.Held, max(most, t.Held)
	}
	own := &l.writer.causes.Own
	return own[contents.Skipped] <= own[contents.Evicted] && all-most >= enoughSamples && 10*(all-l.writer.tally.Held) < all-most
}

func (l *Ledger) writeCauses(s *Sheet, offsets Offsets) {
	var counts [contents.States]uint64
	for state, chunks := range l.writer.causes.Counts {
		counts[state] = chunks + l.known[state].Load()
	}
	s.Variant(metrics.UnstoredChunks, NoTier, contents.Skipped.Cause()).Total = wide.From(counts[contents.Skipped])
	s.Variant(metrics.UnstoredChunks, NoTier, contents.NeverStored.Cause()).Total = wide.From(counts[contents.NeverStored])
	counts[contents.Evicted] += counts[contents.Skipped]
	counts[contents.Unknown] += counts[contents.NeverStored] + counts[contents.Raced]
	l.writer.fresh = offset(counts[contents.Unknown], offsets.New, l.writer.fresh)
	counts[contents.Unknown] = l.writer.fresh
	for state := range contents.Elsewhere + 1 {
		s.Variant(metrics.ComputedChunks, NoTier, state.Cause()).Total = wide.From(counts[state])
	}
}

func (l *Ledger) writeTier(s *Sheet, tier int) {
	t := &l.tiers[PlaceOf(tier)]
	stored := t.chunks[contents.Held].Load()
	s.Cell(metrics.StoredChunks, tier).Total = wide.From(stored)
	s.Cell(metrics.Clears, tier).Total = wide.From(t.clears.Load())
	for state := contents.Evicted; state <= contents.Failed; state++ {
		s.Variant(metrics.LostChunks, tier, state.Cause()).Total = wide.From(t.chunks[state].Load())
	}
	if stored > 0 {
		ages := s.Cell(metrics.EvictionAge, tier)
		ages.Histogram = l.writer.tiers[PlaceOf(tier)].Ages.DrainInto(ages.Histogram)
	}

	u, reported := t.readUsage()
	if !reported {
		return
	}
	chunkBytes := l.config.ChunkBytes
	chunks, bytes := inBothUnits(u.Chunks, u.Bytes, chunkBytes)
	chunksKnown, bytesKnown := u.units(chunkBytes)
	s.GaugeIf(chunksKnown, metrics.TierChunks, tier, chunks)
	s.GaugeIf(bytesKnown, metrics.TierBytes, tier, bytes)
	chunks, bytes = inBothUnits(u.CapacityChunks, u.CapacityBytes, chunkBytes)
	s.GaugeIf(chunks > 0, metrics.TierCapacityChunks, tier, chunks)
	s.GaugeIf(bytes > 0, metrics.TierCapacityBytes, tier, bytes)
}
