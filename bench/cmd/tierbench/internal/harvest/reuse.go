package harvest

import "github.com/tierstat/tierstat/metrics"

// Reuse says how much of the served prompts came from cache. It is empty if no
// request was reported as served.
type Reuse struct {
	PromptTokens *float64    `json:"prompt_tokens"`
	CachedTokens *float64    `json:"cached_tokens"`
	HitRate      *float64    `json:"hit_rate"`
	ByTier       []TierReuse `json:"hit_rate_by_tier"`
}

// TierReuse is one tier's part of a hit rate.
type TierReuse struct {
	Label        string  `json:"tier"`
	CachedTokens float64 `json:"cached_tokens"`
	HitRate      float64 `json:"hit_rate"`
}

// Class is the reuse of one tenant or route. Its name is users' text.
type Class struct {
	Name string `json:"class"`
	Reuse
}

func reuseOf(stats metrics.ReuseStats) Reuse {
	rate, known := stats.HitRate()
	if !known {
		return Reuse{}
	}
	reuse := Reuse{new(float64(stats.PromptTokens)), new(float64(stats.CachedTokens)), &rate, nil}
	for _, tier := range stats.Tiers {
		if tier.Label == metrics.DeviceLabel && tier.Tokens == 0 {
			continue // most targets have no device
		}
		part, _ := metrics.ReuseStats{PromptTokens: stats.PromptTokens, CachedTokens: tier.Tokens}.HitRate()
		reuse.ByTier = append(reuse.ByTier, TierReuse{tier.Label, float64(tier.Tokens), part})
	}
	return reuse
}
