package harvest

import (
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

// Contents is how full a tier is at the end of a window, and the chunks that it
// gained and lost. What the host does not report is nil.
type Contents struct {
	Label           string   `json:"tier"`
	Fullness        *float64 `json:"fullness"`
	Stored          *float64 `json:"stored"`
	Evicted         *float64 `json:"evicted"`
	Expired         *float64 `json:"expired"`
	Refused         *float64 `json:"refused"`
	Failed          *float64 `json:"failed"`
	Clears          *float64 `json:"clears"`
	EvictionAgeMean *float64 `json:"eviction_age_mean_ms"`
}

// FullnessOf returns the share of a tier that is in use.
func FullnessOf(s metrics.Snapshot, label string) (share float64, known bool) {
	for _, tier := range withDevice(s) {
		if tier.Label == label {
			return tier.Fullness()
		}
	}
	return 0, false
}

func withDevice(s metrics.Snapshot) []metrics.TierStats {
	return append([]metrics.TierStats{s.Tier(tiering.Device)}, s.Tiers()...)
}

// contents leaves out the tiers of which nothing is known.
func (t totals) contents() (all []Contents) {
	for _, tier := range withDevice(t.Snapshot) {
		// A host that makes none of these calls has zeros too.
		reported := max(tier.Stored, tier.Evicted, tier.Expired, tier.Refused, tier.Failed, tier.Clears) > 0
		count := func(n uint64) *float64 { return optional(float64(n), reported) }
		c := Contents{
			Label: tier.Label, Fullness: optional(tier.Fullness()), Stored: count(tier.Stored), Clears: count(tier.Clears),
			Evicted: count(tier.Evicted), Expired: count(tier.Expired), Refused: count(tier.Refused), Failed: count(tier.Failed),
			EvictionAgeMean: t.mean(metrics.EvictionAge, tier.Label),
		}
		if c.Fullness != nil || c.Stored != nil {
			all = append(all, c)
		}
	}
	return all
}
