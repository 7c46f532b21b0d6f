package ledger

import (
	"strconv"

	"github.com/tierstat/tierstat/internal/capacity"
	"github.com/tierstat/tierstat/internal/contents"
	"github.com/tierstat/tierstat/internal/hist"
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
}

// writer is what Write keeps from one call to the next.
type writer struct {
	causes     contents.Causes
	sizeLabels []string
	points     []capacity.Point
	spareAges  []hist.Live // empty between calls, when they are traded for the table's
}

func (w *writer) init(l *Ledger) {
	w.spareAges = make([]hist.Live, len(l.tiers))
	w.points = make([]capacity.Point, len(l.config.CurveSizes))
	for _, size := range l.config.CurveSizes {
		w.sizeLabels = append(w.sizeLabels, strconv.FormatInt(size, 10))
	}
}

// Write brings the ledger's series up to date in s, which is always the same sheet.
func (l *Ledger) Write(s *Sheet, _ Served) {
	l.writeCurve(s)
	l.writeContents(s)
	for place := range l.tiers {
		if s.named(TierAt(place)) {
			l.writeTier(s, TierAt(place))
		}
	}
}

func (l *Ledger) writeCurve(s *Sheet) {
	w, requested := &l.writer, l.requested.Load()
	if l.curve != nil {
		requested = l.curve.Read(requested, w.points)
	}
	s.Cell(metrics.RequestedChunks, NoTier).Total = wide.From(requested)
	for i, point := range w.points {
		s.Variant(metrics.CapacityRequests, NoTier, w.sizeLabels[i]).Total = wide.From(requested)
		s.Variant(metrics.CapacityMisses, NoTier, w.sizeLabels[i]).Total = wide.From(point.Misses)
		s.Flag(metrics.CapacityFilled, NoTier, w.sizeLabels[i], point.Filled)
	}
}

func (l *Ledger) writeContents(s *Sheet) {
	w := &l.writer
	var sampled contents.Tally
	sampled, w.spareAges = l.contents.Read(w.spareAges)
	for state, chunks := range w.causes.Update(l.computed.Load(), sampled) {
		s.Variant(metrics.ComputedChunks, NoTier, contents.State(state).Cause()).Total = wide.From(chunks + l.known[state].Load())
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
		ages.Histogram = l.writer.spareAges[PlaceOf(tier)].DrainInto(ages.Histogram)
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
