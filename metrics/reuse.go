package metrics

// These two classes have a label whatever else the host names.
const (
	// DefaultClass holds the requests that name no class.
	DefaultClass = "default"
	// OtherClass holds the classes that came after the first 64.
	OtherClass = "other"
)

// ReuseStats says how much of the served prompts came from cache.
type ReuseStats struct {
	// Class is the label of the requests' class, or empty for all of them together.
	Class                      string
	PromptTokens, CachedTokens uint64
	// Tiers splits the cached tokens by where they were found, the device first.
	Tiers []TierTokens
}

// TierTokens is the tokens that were found in one tier.
type TierTokens struct {
	Label  string
	Tokens uint64
}

// HitRate returns cached tokens over prompt tokens, from 0 to 1. It is unknown
// without prompt tokens.
func (r ReuseStats) HitRate() (rate float64, known bool) {
	return share(r.CachedTokens, r.PromptTokens), r.PromptTokens > 0
}

// HitRate returns the share of prompt tokens that were delivered from cache, from
// 0 to 1. It is unknown unless a request in the window was reported as served.
func (s Snapshot) HitRate() (rate float64, known bool) {
	return ReuseStats{PromptTokens: s.count(PromptTokens), CachedTokens: s.count(CachedTokens)}.HitRate()
}

// Reuse returns the tokens of all classes together.
func (s Snapshot) Reuse() ReuseStats { return s.reuse("") }

// Classes returns the tokens of each class that had any, in the order of their labels.
func (s Snapshot) Classes() []ReuseStats {
	var classes []ReuseStats
	for id, prompt := range s.of(PromptTokens) {
		if prompt.Total.Uint64() > 0 {
			classes = append(classes, s.reuse(id.Variant))
		}
	}
	return classes
}

func (s Snapshot) reuse(class string) ReuseStats {
	r := ReuseStats{Class: class, PromptTokens: s.count(PromptTokens)}
	if class != "" {
		r.PromptTokens = s.count(PromptTokens, class)
	}
	for id, cell := range s.of(CachedTokens) {
		if class != "" && id.Variant != class {
			continue
		}
		if n := len(r.Tiers); n == 0 || r.Tiers[n-1].Label != id.Tier {
			r.Tiers = append(r.Tiers, TierTokens{Label: id.Tier})
		}
		r.Tiers[len(r.Tiers)-1].Tokens += cell.Total.Uint64()
		r.CachedTokens += cell.Total.Uint64()
	}
	return r
}

// Hits returns the lookups that were hits, in all tiers together. A hit is a
// tier's promise; [Snapshot.HitRate] counts what was delivered.
func (s Snapshot) Hits() uint64 { return s.count(ChunkHits) }

// WastedShare is [TierStats.WastedShare] over all tiers.
func (s Snapshot) WastedShare() float64 {
	outcomes := map[string]uint64{}
	for id, cell := range s.of(PromotedChunks) {
		outcomes[id.Variant] += cell.Total.Uint64()
	}
	return TierStats{ChunksUsed: outcomes["used"], ChunksWasted: outcomes["wasted"]}.WastedShare()
}

// share is capped at 1, because a decoded snapshot can hold any figures.
func share(part, whole uint64) float64 {
	if whole == 0 {
		return 0
	}
	return min(1, float64(part)/float64(whole))
}
