package main

import (
	"fmt"

	"github.com/tierstat/tierstat/metrics"
)

// sizeLabel holds the text under a bar of the capacity curve.
const sizeLabel = "size"

const bySize = "by (chunks)"

func (s scope) increase(m metrics.Metric) string {
	return fmt.Sprintf("increase(%s[%s])", s.value(m), s.window)
}

// curve is the hit rate at each size. Each size has a denominator of its own,
// because engines differ in size, and one may change its size at a restart. A
// size is a lower bound if it has not filled on an engine that had traffic.
func (s scope) curve() string {
	requests := s.increase(metrics.CapacityRequests)
	misses := s.increase(metrics.CapacityMisses) + " and " + requests
	hitRate := fmt.Sprintf("(1 - %s)", share(sum(bySize, misses), sum(bySize, requests)))
	unfilled := fmt.Sprintf("(last_over_time(%s[%s]) == 0 and %s > 0)", s.value(metrics.CapacityFilled), s.window, requests)
	return nameSizes(hitRate+" and on (chunks) "+unfilled, " (lower bound)") + " or on (chunks) " + nameSizes(hitRate, "")
}

// trafficBySize is the share of all requested chunks on which each size rests.
func (s scope) trafficBySize() string {
	return nameSizes(shareOfTotal(sum(bySize, s.increase(metrics.CapacityRequests)), s.increase(metrics.RequestedChunks)), "")
}

func nameSizes(expr, suffix string) string {
	return fmt.Sprintf(`label_replace(%s, %q, "$1%s", "chunks", "(.*)")`, expr, sizeLabel, suffix)
}
