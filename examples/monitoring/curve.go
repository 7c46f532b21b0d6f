package main

import (
	"fmt"
	"strings"

	"github.com/tierstat/tierstat/metrics"
)

// sizeLabel holds the text under a bar of the capacity curve.
const sizeLabel = "size"

const bySize = "by (chunks)"

// enoughSamples is how many sampled chunks put any size's estimate within 5 points.
const enoughSamples = 6000

// A curve names the series of one kind of capacity curve.
type curve struct {
	requests, misses, filled, sampling, size metrics.Metric
	// owner groups engines' series by the cache that the curve describes.
	owner string
}

var (
	engineCurve = curve{metrics.CapacityRequests, metrics.CapacityMisses, metrics.CapacityFilled, metrics.CapacitySampling, metrics.CacheSize,
		"without (tier, class, check)"}
	sharedCurve = curve{metrics.SharedRequests, metrics.SharedMisses, metrics.SharedFilled, metrics.SharedSampling, metrics.SharedCacheSize,
		"by (instance, model_name, fleet, chunks)"}
)

func (s scope) increase(m metrics.Metric) string {
	return fmt.Sprintf("increase(%s[%s])", s.value(m), s.window)
}

func (s scope) last(m metrics.Metric, matchers ...string) string {
	return fmt.Sprintf("last_over_time(%s[%s])", s.series(m, "", matchers...), s.window)
}

// bars is the hit rate at each size, and the real one at today's. Each size has a
// denominator of its own, because engines differ in size, and one may change its size
// at a restart.
func (c curve) bars(s scope) string {
	requests := s.increase(c.requests)
	misses := s.increase(c.misses) + " and " + requests
	enough := fmt.Sprintf("(%s unless %[1]s < %d * %s)", sum(bySize, requests), enoughSamples, worst(bySize, s.last(c.sampling)))
	hitRate := fmt.Sprintf("(1 - %s)", share(sum(bySize, misses), enough))
	return fmt.Sprintf("%s * on (chunks) group_left (%s) (%s) or %s", hitRate, sizeLabel, c.names(s), nameSizes(c.served(s), " (served today)"))
}

// names gives each size the first note that holds for any cache with traffic.
func (c curve) names(s scope) string {
	busy := s.increase(c.requests) + " > 0"
	doubted := sum(c.owner, s.last(metrics.FailedChecks, anyCheck(metrics.CurveChecks()))) + " > 0"
	var names []string
	for _, note := range [][2]string{
		{sum(c.owner, busy) + " and ignoring (chunks) " + doubted, " (does not fit)"},
		{s.last(c.filled) + " == 0 and " + busy, " (lower bound)"},
		{c.today(s), " (today)"},
		{busy, ""},
	} {
		names = append(names, nameSizes(fmt.Sprintf("group %s (%s)", bySize, note[0]), note[1]))
	}
	return strings.Join(names, " or on (chunks) ")
}

// today is 1 for each cache, with its size as the label chunks.
func (c curve) today(s scope) string {
	return fmt.Sprintf(`count_values without () ("chunks", %s)`, sum(c.owner, s.last(c.size)))
}

// served is the real hit rate of the caches of each size. With events alone, it is a
// share of the requested chunks, as the curve is.
func (c curve) served(s scope) string {
	cached := sum(c.owner, s.increase(metrics.CachedTokens))
	whole := fmt.Sprintf("(%s > 0 or %s)", sum(c.owner, s.increase(metrics.PromptTokens)),
		sum(c.owner, s.increase(metrics.RequestedChunks)+" * "+s.last(metrics.ChunkTokens)))
	bySizeToday := func(expr string) string {
		return sum(bySize, fmt.Sprintf("%s * ignoring (chunks) group_left (chunks) %s", expr, c.today(s)))
	}
	return share(bySizeToday("("+cached+" and "+whole+")"), bySizeToday(whole))
}

// trafficBySize is the share of all requested chunks on which each size rests.
func (s scope) trafficBySize() string {
	return nameSizes(shareOfTotal(sum(bySize, s.increase(metrics.CapacityRequests)), s.increase(metrics.RequestedChunks)), "")
}

func nameSizes(expr, suffix string) string {
	return relabel(expr, sizeLabel, "$1"+suffix, "chunks", "(.*)")
}
