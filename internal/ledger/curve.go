package ledger

import (
	"math"
	"slices"
	"strconv"

	"github.com/tierstat/tierstat/internal/capacity"
	"github.com/tierstat/tierstat/internal/wide"
	"github.com/tierstat/tierstat/metrics"
)

// curveSeries names the series of one curve.
type curveSeries struct{ requests, misses, filled, sampling, size, ideal metrics.Metric }

var (
	ownCurve = curveSeries{
		metrics.CapacityRequests, metrics.CapacityMisses, metrics.CapacityFilled, metrics.CapacitySampling, metrics.CacheSize, metrics.IdealChunks,
	}
	sharedCurve = curveSeries{
		metrics.SharedRequests, metrics.SharedMisses, metrics.SharedFilled, metrics.SharedSampling, metrics.SharedCacheSize, metrics.SharedIdealChunks,
	}
)

// curveWriter writes a curve's series, and what a cache of today's size would have done.
type curveWriter struct {
	curve  *capacity.Curve // nil if there is none
	series curveSeries
	labels []string // of each depth; empty for those that are not one of the sizes

	// requested and points, of each depth, are the curve's own counts at the last read.
	requested uint64
	points    []capacity.Point
	// shown and misses are those with the offsets, as the series have them. before is misses at the read before.
	shown          uint64
	misses, before []uint64
	// cleared is the curve's estimate of what clears have cost, as far as it is counted.
	cleared float64
}

func (w *curveWriter) init(curve *capacity.Curve, sizes []int64, series curveSeries) {
	if w.curve, w.series = curve, series; curve == nil {
		return
	}
	depths := curve.Depths()
	w.labels, w.points = make([]string, len(depths)), make([]capacity.Point, len(depths))
	w.misses, w.before = make([]uint64, len(depths)), make([]uint64, len(depths))
	for _, size := range sizes {
		w.labels[slices.Index(depths, size)] = strconv.FormatInt(size, 10)
	}
}

// Offsets correct the counts of an owner that sees other keys than those of the prompts.
// They are totals since the start, and may fall; the series then wait, as they never do.
type Offsets struct {
	// They are added to the requested chunks, to the misses at every size, and to the computed chunks that are new.
	Requests, Misses, New int64
}

// plus adds sign times p.
func (o Offsets) plus(sign int64, p Offsets) Offsets {
	return Offsets{o.Requests + sign*p.Requests, o.Misses + sign*p.Misses, o.New + sign*p.New}
}

// offset returns count plus by, but no less than floor.
func offset(count uint64, by int64, floor uint64) uint64 {
	if by < 0 && uint64(-by) > count {
		return floor
	}
	return max(count+uint64(by), floor)
}

// write takes the requested chunks so far that did not come to the curve.
func (w *curveWriter) write(s *Sheet, skipped uint64, offsets Offsets, today extent) {
	if w.curve == nil {
		w.requested, w.shown = skipped, offset(skipped, offsets.Requests, w.shown)
		return
	}
	var cleared float64
	w.requested, cleared = w.curve.Read(skipped, w.points)
	added := offset(w.requested, offsets.Requests, w.shown) - w.shown
	w.shown, w.misses, w.before = w.shown+added, w.before, w.misses
	for i, label := range w.labels {
		w.misses[i] = min(offset(w.points[i].Misses, offsets.Misses, w.before[i]), w.before[i]+added)
		if label != "" {
			s.Variant(w.series.requests, NoTier, label).Total = wide.From(w.shown)
			s.Variant(w.series.misses, NoTier, label).Total = wide.From(w.misses[i])
			s.Variant(w.series.sampling, NoTier, label).Gauge = w.points[i].Gap
			s.Flag(w.series.filled, NoTier, label, w.points[i].Filled)
		}
	}
	s.GaugeIf(today.known && today.bounded, w.series.size, NoTier, float64(today.largest))
	if size, covered := w.place(today); covered {
		w.writeIdeal(s, size, added, cleared)
	} else {
		w.cleared = cleared
	}
}

// place returns today's size, if the curve knows what a cache of that size would do.
func (w *curveWriter) place(today extent) (size int64, covered bool) {
	depths := w.curve.Depths()
	if size = today.largest; !today.bounded {
		size = math.MaxInt64
	}
	// Until the largest size has filled, every larger one does the same.
	return size, today.known && !today.apart && size >= depths[0] && (size <= depths[len(depths)-1] || !w.points[len(depths)-1].Filled)
}

func (w *curveWriter) writeIdeal(s *Sheet, size int64, requested uint64, clearedSoFar float64) {
	estimate := capacity.Interpolate(w.curve.Depths(), size, func(i int) float64 { return float64(w.misses[i] - w.before[i]) })
	misses := min(uint64(math.Round(estimate)), requested)
	cleared := min(uint64(max(0, math.Round(clearedSoFar-w.cleared))), misses)
	w.cleared += float64(cleared)
	s.Variant(w.series.ideal, NoTier, "hit").Total.Add(requested - misses)
	s.Variant(w.series.ideal, NoTier, "cleared").Total.Add(cleared)
	s.Variant(w.series.ideal, NoTier, "missed").Total.Add(misses - cleared)
}
