package metrics

import (
	"strconv"
	"strings"

	"github.com/tierstat/tierstat/internal/view"
)

// causeLooks are in the order of a split, which ends with what no cache could have had.
var causeLooks = []view.Part{
	{Name: "elsewhere", Color: view.Yellow, Note: "another engine held them"},
	{Name: "evicted", Color: view.Orange, Note: "pushed out to make room"},
	{Name: "unused", Color: view.Purple, Note: "held by a tier, but not delivered"},
	{Name: "expired", Color: view.Olive, Note: "their time to live ran out"},
	{Name: "refused", Color: view.Pink, Note: "a tier did not take them"},
	{Name: "failed", Color: view.Red, Note: "lost when a tier failed"},
	{Name: "cleared", Color: view.Brown, Note: "lost when a tier was cleared"},
	{Name: "new", Color: view.Grey, Note: "not seen in a cache before"},
}

func (v shown) TierColor(label string) view.Color {
	number, _, _ := strings.Cut(label, ":")
	tier, err := strconv.ParseUint(number, 10, 16)
	if err != nil {
		return view.Navy
	}
	return []view.Color{view.Blue, view.Sky, view.Teal, view.Navy}[tier%4]
}

// wanted returns the tokens that a split divides. Events alone show no prompts, and
// so it is then the tokens that were loaded or computed. An engine that counts its own
// tokens, and was not read in this time, leaves them unknown.
func (v shown) wanted() (tokens float64, prompts bool) {
	if tokens := v.s.Value(PromptTokens); tokens > 0 {
		return max(tokens, v.s.Value(CachedTokens)), true
	}
	if chunk := v.s.Value(ChunkTokens); chunk > 0 && !v.s.has(PromptTokens) {
		return v.s.Value(CachedTokens) + chunk*v.s.Value(ComputedChunks), false
	}
	return 0, false
}

func (v shown) Headline() view.Fact {
	if rate, known := v.s.HitRate(); known {
		return view.Fact{Name: "Hit rate", Value: view.Percent(rate), Note: "of " + view.Counted(v.s.count(PromptTokens), "prompt token")}
	}
	if tokens, _ := v.wanted(); tokens > 0 {
		return view.Fact{
			Name: "Loaded from cache", Value: view.AtLeast(v.s.Value(Incomplete) > 0, view.Percent(v.s.Value(CachedTokens)/tokens)),
			Note: "of " + view.Number(tokens) + " tokens that the GPU lacked, as inferred from events",
		}
	}
	return view.Fact{Name: "Hit rate", Value: "unknown", Note: "no served tokens were reported"}
}

func (v shown) Split() view.Split {
	tokens, prompts := v.wanted()
	if !(tokens > 0) {
		return view.Split{}
	}
	split := view.Split{Title: "Where the prompt tokens went", Note: "The causes are estimated from a sample."}
	if !prompts {
		split.Title, split.Note = "Where the tokens that the GPU lacked came from", "Events do not show hits on the GPU. The causes are estimated from a sample."
	}
	if len(v.s.failedChecks()) > 0 {
		split.Note += " The doubts above apply here too."
	}
	served := view.Group{Name: "Served from cache"}
	for _, tier := range v.s.Reuse().Tiers {
		if tier.Tokens > 0 {
			served.Parts = append(served.Parts, view.Part{
				Name: tier.Label, Note: view.Counted(tier.Tokens, "token"), Share: float64(tier.Tokens) / tokens,
				Color: v.TierColor(tier.Label), LowerBound: !prompts && v.s.Value(Incomplete, tier.Label) > 0,
			})
		}
	}
	split.Groups = []view.Group{served, {Name: "Computed", Parts: v.causeParts(1 - v.s.Value(CachedTokens)/tokens)}}
	return split
}

const roundingError = 1e-9

// causeParts divides the share of tokens that were computed, as the findings do.
func (v shown) causeParts(computed float64) (parts []view.Part) {
	chunks := v.s.Value(ComputedChunks)
	if chunks == 0 || !v.s.has(EvictionAge) && v.s.count(StoredChunks)+v.s.count(LostChunks) == 0 {
		if computed > 0 {
			parts = append(parts, view.Part{Name: "cause unknown", Color: view.Grey, Share: computed})
		}
		return parts
	}
	e := v.s.evidence()
	inChunks := computed
	if _, prompts := v.wanted(); prompts {
		inChunks = min(computed, e.inTokens(chunks/e.chunks))
	}
	for _, part := range causeLooks {
		if part.Share, part.Avoidable = inChunks*e.caused(part.Name)/chunks, part.Name != "new"; part.Share > 0 {
			parts = append(parts, part)
		}
	}
	if rest := computed - inChunks; rest > roundingError {
		parts = append(parts, view.Part{Name: "other", Color: view.Pale, Share: rest, Note: "such as a prompt's end that fills no chunk"})
	}
	return parts
}
