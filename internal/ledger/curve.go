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

	requested      uint64
	points, before []capacity.Point // of each depth, at this read and at the last
	// cleared is the curve's estimate of what clears have cost, as far as it is counted.
	cleared float64
}

func (w *curveWriter) init(curve *capacity.Curve, sizes []int64, series curveSeries) {
	if w.curve, w.series = curve, series; curve == nil {
		return
	}
	depths := curve.Depths()
	w.labels, w.points, w.before = make([]string, len(depths)), make([]capacity.Point, len(depths)), make([]capacity.Point, len(depths))
	for _, size := range sizes {
		w.labels[slices.Index(depths, size)] = strconv.FormatInt(size, 10)
	}
}

// write takes the requested chunks so far that did not come to the curve.
func (w *curveWriter) write(s *Sheet, skipped uint64, today extent) {
	if w.curve == nil {
		w.requested = skipped
		return
	}
	w.points, w.before = w.before, w.points
	requested, cleared := w.curve.Read(skipped, w.points)
	for i, label := range w.labels {
		if label != "" {
			s.Variant(w.series.requests, NoTier, label).Total = wide.From(requested)
			s.Variant(w.series.misses, NoTier, label).Total = wide.From(w.points[i].Misses)
			s.Variant(w.series.sampling, NoTier, label).Gauge = w.points[i].Gap
			s.Flag(w.series.filled, NoTier, label, w.points[i].Filled)
		}
	}
	s.GaugeIf(today.known && today.bounded, w.series.size, NoTier, float64(today.largest))
	if size, covered := w.place(today); covered {
		w.writeIdeal(s, size, requested-w.requested, cleared)
	} else {
		w.cleared = cleared
	}
	w.requested = requested
}

// place returns today's size, if the curve knows what a cache of that size would do.
func (w *curveWriter) place(today extent) (size int64, covered bool) {
	depths := w.curve.Depths()
	if size = today.largest; !today.bounded {
		size = math.MaxInt64
	}
	// Until the largest size has filled, every larger one does the same.
	return size, today.known && size >= depths[0] && (size <= depths[len(depths)-1] || !w.points[len(depths)-1].Filled)
}

func (w *curveWriter) writeIdeal(s *Sheet, size int64, requested uint64, clearedSoFar float64) {
	estimate := capacity.Interpolate(w.curve.Depths(), size, func(i int) float64 { return float64(w.points[i].Misses - w.before[i].Misses) })
	misses := min(uint64(math.Round(estimate)), requested)
	cleared := min(uint64(max(0, math.Round(clearedSoFar-w.cleared))), misses)
	w.cleared += float64(cleared)
	s.Variant(w.series.ideal, NoTier, "hit").Total.Add(requested - misses)
	s.Variant(w.series.ideal, NoTier, "cleared").Total.Add(cleared)
	s.Variant(w.series.ideal, NoTier, "missed").Total.Add(misses - cleared)
}
