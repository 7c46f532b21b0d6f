package metrics

import (
	"fmt"

	"github.com/tierstat/tierstat/internal/view"
)

// hostChecks hold a host's calls against each other.
func hostChecks() []check {
	says := func(text string) func(Snapshot) string { return func(Snapshot) string { return text } }
	return []check{
		{name: "late", hostBug: true, undermines: everyRemedy, text: says(
			"Many calls of Served come after their request's Finish and count nothing, so the hit rate and the causes lack those requests: call Served before Finish.")},
		{name: "tokens", hostBug: true, undermines: everyRemedy, spoilsCurve: true, text: says(
			"The tokens given to Served do not fit its computed chunks and the keys given to Touch: count Reuse in tokens, with the primary tier in Tiers[0], " +
				"put only the chunks that missed in Computed, and give Touch the whole prompt in one call.")},
		{name: "keys", hostBug: true, undermines: everyRemedy, spoilsCurve: true, text: says(
			"The computed chunks are not the ones that were touched or stored, and so all seem new: give Touch, Reuse.Computed and ChunksStored the same key for a chunk.")},
		{name: "order", hostBug: true, undermines: everyRemedy, spoilsCurve: true, text: says(
			"Many chunks were stored before their own request looked for them, and so seem unused: call Touch, or else Served, before ChunksStored, " +
				"and use hashes of the prefix as keys, not the numbers of slots.")},
		{name: "usage", hostBug: true, undermines: []string{space}, text: Snapshot.usageDoubt},
		{name: "contents", hostBug: true, undermines: everyRemedy, text: Snapshot.contentsDoubt},
		{name: "curve", undermines: []string{space}, spoilsCurve: true, text: Snapshot.curveDoubt},
	}
}

func (s Snapshot) usageDoubt() string {
	seen := "A tier's capacity is many times the one in its Config"
	for _, label := range s.tierLabels() {
		if fullness, _ := s.tier(label).Fullness(); fullness > 1.1 {
			seen = "The usage of " + tierName(label) + " is " + view.Percent(fullness) + " of its capacity"
		}
	}
	return seen + ": give SetUsage chunks or bytes, not tokens, and the same unit for what is held and what fits."
}

func (s Snapshot) contentsDoubt() string {
	imbalance := func(label string) float64 {
		t := s.tier(label)
		return max(float64(t.Stored), float64(t.Evicted+t.Expired)) - min(float64(t.Stored), float64(t.Evicted+t.Expired+uint64(t.Usage.CapacityChunks))) - float64(t.Usage.CapacityChunks)
	}
	seen := "A tier's stores and losses do not add up to what it can hold"
	if label := s.tierWithMost(imbalance); label != "" {
		t := s.tier(label)
		seen = fmt.Sprintf("The stores and losses of %s do not add up, with %s stored and %s evicted or expired", tierName(label), view.Count(t.Stored), view.Count(t.Evicted+t.Expired))
	}
	return seen + ": call ChunksLost once for each chunk that leaves, with its own tier and the key that ChunksStored had."
}

func (s Snapshot) curveDoubt() string {
	seen := "The capacity curve does not fit this cache"
	e := s.evidence()
	// The check covers recent traffic, so a longer window's figures may not show why it fails.
	if all := s.Value(IdealChunks); all > 0 && e.computed > 0 {
		if ideal, served := s.Value(IdealChunks, "hit")/all, 1-e.computed/e.chunks; max(ideal-served, served-ideal) > 0.04 {
			seen += fmt.Sprintf(", as it gives %s at today's size where %s hit", view.Percent(ideal), view.Percent(served))
		}
	}
	if s.watched() {
		return seen + ": the engine's eviction or write policy is not plain LRU, or a tier holds chunks that its events do not show."
	}
	return seen + ": either it is not LRU, or Touch is misplaced; call Touch once, with all of the prompt's hashes, when the request leaves the queue and is looked up."
}
