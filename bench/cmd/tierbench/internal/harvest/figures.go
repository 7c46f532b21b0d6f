// Package harvest gets the tracker's figures for the window of a run, from the
// target itself or from a Prometheus that scrapes it.
package harvest

import (
	"time"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/load"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

// Figures is what the tracker counted in a window. What is unknown is nil.
type Figures struct {
	Start *time.Time `json:"start"`
	End   *time.Time `json:"end"`
	// Restarts is how often the target started afresh in the window.
	Restarts *int `json:"restarts"`
	// Incomplete is whether a part of the window is known or feared to be missing.
	Incomplete bool `json:"incomplete,omitempty"`

	Reuse
	Classes  []Class    `json:"classes"`
	Causes   []Cause    `json:"causes"`
	Advice   string     `json:"advice,omitempty"`
	Contents []Contents `json:"contents"`

	RequestedChunks *float64 `json:"requested_chunks"`
	// Hits is the lookups that found their chunk, delivered or not.
	Hits               *float64   `json:"hits"`
	AllocationFailures *float64   `json:"promotion_allocation_failures"`
	Tiers              []Tier     `json:"tiers"`
	CapacityCurve      []Capacity `json:"capacity_curve"`
	// PrimaryChunks is the primary tier's size at the end, or zero.
	PrimaryChunks int64 `json:"primary_chunks,omitempty"`

	// Counted is what these figures were taken from. A stored run does not have it.
	Counted metrics.Snapshot `json:"-"`
}

// Cause is the computed chunks that had one cause.
type Cause struct {
	Name   string  `json:"cause"`
	Chunks float64 `json:"chunks"`
	Share  float64 `json:"share"`
}

// Tier is one tier's lookups and transfers.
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
	// LowerBound is whether a cache of this size had not filled yet.
	LowerBound bool `json:"lower_bound"`
}

// Known reports whether there are any figures.
func (f Figures) Known() bool { return f.Hits != nil }

// totals is what was counted in a window, whichever way it was read.
type totals struct {
	metrics.Snapshot
	restarts int
	// observed stands in for the histograms, of which Prometheus is asked only this much.
	observed func(m metrics.Metric, tier string) (count, seconds float64)
}

func (t totals) figures() Figures {
	f := Figures{
		Start: new(t.Start().UTC()), End: new(t.End().UTC()), Restarts: &t.restarts, Counted: t.Snapshot,
		Reuse: reuseOf(t.Reuse()), Advice: t.Advice(), Contents: t.contents(),
		RequestedChunks: new(float64(t.Requested())), Hits: new(float64(t.Hits())),
		AllocationFailures: new(t.Value(metrics.AllocationFailures)),
	}
	for _, class := range t.Classes() {
		f.Classes = append(f.Classes, Class{class.Class, reuseOf(class)})
	}
	for _, cause := range t.Causes() {
		f.Causes = append(f.Causes, Cause{cause.Cause, float64(cause.Chunks), cause.Share})
	}
	for _, tier := range t.Tiers() {
		f.Tiers = append(f.Tiers, t.tier(tier))
	}
	for _, point := range t.CapacityCurve() {
		f.CapacityCurve = append(f.CapacityCurve, Capacity(point))
	}
	f.PrimaryChunks = t.Tier(tiering.Primary).Usage.CapacityChunks
	return f
}

func (t totals) tier(tier metrics.TierStats) Tier {
	promotions, _ := t.observed(metrics.PromotionLatency, tier.Label)
	return Tier{
		Label:             tier.Label,
		Queries:           float64(tier.Queries),
		Hits:              float64(tier.Hits),
		HitShare:          optional(min(1, float64(tier.Hits)/float64(t.Requested())), t.Requested() > 0),
		ReadBytes:         float64(tier.Promotions.Bytes),
		WriteBytes:        float64(tier.Cascades.Bytes),
		Promotions:        promotions,
		PromotionFailures: float64(tier.Promotions.Failures),
		CascadeFailures:   float64(tier.Cascades.Failures),
		StoresDropped:     float64(tier.StoresDropped),
		ChunksDropped:     float64(tier.ChunksDropped),
		PromotedUsed:      float64(tier.ChunksUsed),
		PromotedWasted:    float64(tier.ChunksWasted),
		LookupMean:        t.mean(metrics.LookupSyncDelay, tier.Label),
		PromotionMean:     t.mean(metrics.PromotionLatency, tier.Label),
	}
}

// mean returns a histogram's mean in milliseconds.
func (t totals) mean(m metrics.Metric, tier string) *float64 {
	count, seconds := t.observed(m, tier)
	return optional(load.Milliseconds(time.Duration(seconds/count*float64(time.Second))), count > 0)
}

func optional(value float64, known bool) *float64 {
	if !known {
		return nil
	}
	return &value
}
