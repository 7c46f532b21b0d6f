// Package harvest gets the tracker's figures for the window of a run, from the
// target itself or from a Prometheus that scrapes it.
package harvest

import (
	"strconv"
	"time"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/load"
	"github.com/tierstat/tierstat/metrics"
)

// Figures is what the tracker counted in a window. What is unknown is nil.
type Figures struct {
	Start *time.Time `json:"start"`
	End   *time.Time `json:"end"`
	// Restarts is how often the target started afresh in the window.
	Restarts *int `json:"restarts"`

	RequestedChunks    *float64   `json:"requested_chunks"`
	Hits               *float64   `json:"hits"`
	HitRate            *float64   `json:"hit_rate"`
	AllocationFailures *float64   `json:"promotion_allocation_failures"`
	Tiers              []Tier     `json:"tiers"`
	CapacityCurve      []Capacity `json:"capacity_curve"`
}

// Tier is one tier's part of the figures.
type Tier struct {
	Label   string  `json:"tier"`
	Queries float64 `json:"queries"`
	Hits    float64 `json:"hits"`
	// HitShare is the tier's hits over all requested chunks.
	HitShare          *float64 `json:"hit_share"`
	ReadBytes         float64  `json:"read_bytes"`
	WriteBytes        float64  `json:"write_bytes"`
	Promotions        float64  `json:"promotions"`
	PromotionFailures float64  `json:"promotion_failures"`
	CascadeFailures   float64  `json:"cascade_failures"`
	StoresDropped     float64  `json:"stores_dropped"`
	ChunksDropped     float64  `json:"chunks_dropped"`
	PromotedUsed      float64  `json:"promoted_chunks_used"`
	PromotedWasted    float64  `json:"promoted_chunks_wasted"`
	// The means are in milliseconds.
	LookupMean    *float64 `json:"lookup_mean_ms"`
	PromotionMean *float64 `json:"promotion_mean_ms"`
}

// Capacity is the estimated hit rate of an LRU cache of one size.
type Capacity struct {
	Chunks  int64   `json:"chunks"`
	HitRate float64 `json:"hit_rate"`
}

// Known reports whether there are any figures.
func (f Figures) Known() bool { return f.Hits != nil }

// totals is what was counted in a window, whichever way it was read.
type totals struct {
	start, end time.Time
	restarts   int
	tiers      []string
	capacities []int64
	// value sums a counter over the labels that are left out; observed does the
	// same for a histogram.
	value    func(m metrics.Metric, labels ...string) float64
	observed func(m metrics.Metric, tier string) (count, seconds float64)
}

func (t totals) figures() Figures {
	requested, hits := t.value(metrics.RequestedChunks), t.value(metrics.ChunkHits)
	share := func(chunks float64) *float64 {
		if requested == 0 {
			return nil
		}
		return new(min(max(chunks/requested, 0), 1))
	}
	f := Figures{
		Start: new(t.start.UTC()), End: new(t.end.UTC()), Restarts: &t.restarts,
		RequestedChunks: &requested, Hits: &hits, HitRate: share(hits),
		AllocationFailures: new(t.value(metrics.AllocationFailures)),
	}
	for _, tier := range t.tiers {
		promotions, _ := t.observed(metrics.PromotionLatency, tier)
		f.Tiers = append(f.Tiers, Tier{
			Label:             tier,
			Queries:           t.value(metrics.ChunkQueries, tier),
			Hits:              t.value(metrics.ChunkHits, tier),
			HitShare:          share(t.value(metrics.ChunkHits, tier)),
			ReadBytes:         t.value(metrics.ReadBytes, tier),
			WriteBytes:        t.value(metrics.WriteBytes, tier),
			Promotions:        promotions,
			PromotionFailures: t.value(metrics.PromotionFailures, tier),
			CascadeFailures:   t.value(metrics.CascadeFailures, tier),
			StoresDropped:     t.value(metrics.StoresDropped, tier),
			ChunksDropped:     t.value(metrics.ChunksDropped, tier),
			PromotedUsed:      t.value(metrics.PromotedChunks, tier, "used"),
			PromotedWasted:    t.value(metrics.PromotedChunks, tier, "wasted"),
			LookupMean:        mean(t.observed(metrics.LookupSyncDelay, tier)),
			PromotionMean:     mean(t.observed(metrics.PromotionLatency, tier)),
		})
	}
	for _, chunks := range t.capacities {
		if rate := share(requested - t.value(metrics.CapacityMisses, strconv.FormatInt(chunks, 10))); rate != nil {
			f.CapacityCurve = append(f.CapacityCurve, Capacity{chunks, *rate})
		}
	}
	return f
}

func mean(count, seconds float64) *float64 {
	if count == 0 {
		return nil
	}
	return new(load.Milliseconds(time.Duration(seconds / count * float64(time.Second))))
}
