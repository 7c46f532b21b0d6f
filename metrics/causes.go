package metrics

import (
	"cmp"
	"fmt"
	"slices"
)

// CauseShare is the computed chunks that had one cause. It is an estimate.
type CauseShare struct {
	// Cause is one of the variants of [ComputedChunks], such as "evicted".
	Cause  string
	Chunks uint64
	// Share is its part of all computed chunks, from 0 to 1.
	Share float64
}

// Causes says why chunks had to be computed, the most frequent cause first. It
// leaves out the causes that no chunk had.
func (s Snapshot) Causes() []CauseShare {
	var causes []CauseShare
	computed := s.count(ComputedChunks)
	for id, cell := range s.of(ComputedChunks) {
		if chunks := cell.Total.Uint64(); chunks > 0 {
			causes = append(causes, CauseShare{id.Variant, chunks, share(chunks, computed)})
		}
	}
	slices.SortStableFunc(causes, func(a, b CauseShare) int { return cmp.Compare(b.Chunks, a.Chunks) })
	return causes
}

const (
	// With fewer computed chunks than this, a single request can decide the shares.
	enoughToAdvise = 100
	// A smaller share than this is within the error of the estimate.
	worthAdvising = 0.02
)

// remedies finish the sentence "12% of the computed chunks …".
var remedies = map[string]string{
	"evicted": "had been evicted, so more space would help",
	"expired": "had expired, so a longer time to live would help",
	"refused": "had been refused by a tier, so more write bandwidth or free space there would help",
	"failed":  "were lost when a tier failed, so mending that tier would help",
	"cleared": "were lost when a tier was cleared, so fewer resets would help",
	"unused":  "sat unused in a tier, so look for failed or slow loads, a primary tier with no room, or gaps in prefixes",
}

// Advice returns one sentence on the largest avoidable cause of computing, and
// on what would help. It is empty if the host reports neither what it serves nor
// what it stores.
func (s Snapshot) Advice() string {
	rate, known := s.HitRate()
	computed, contentsKnown := s.count(ComputedChunks), s.has(EvictionAge) || s.count(LostChunks) > 0
	switch {
	case !known && computed == 0 && !contentsKnown:
		return ""
	case known && computed == 0 && rate == 1:
		return "Nothing would help: every token came from cache."
	case known && computed == 0:
		return "Why the rest was computed is unknown, as that needs the keys of computed chunks."
	case computed < enoughToAdvise:
		return "It is too early to tell what would help: few chunks have been computed."
	case s.Value(Incomplete, "0:primary") > 0:
		return "It is too early to tell what would help: chunks that seem computed may have been loaded unseen."
	case !contentsKnown:
		return "Why chunks were computed is unknown, as no tier has reported what it stores."
	}
	for _, cause := range s.Causes() {
		remedy, avoidable := remedies[cause.Cause]
		if !avoidable || cause.Share < worthAdvising {
			continue
		}
		switch failed, noRoom := s.count(PromotionFailures), s.count(AllocationFailures); {
		case cause.Cause == "evicted":
			remedy += s.whatSpaceWouldBuy()
		case cause.Cause == "unused" && noRoom > failed:
			remedy = "sat unused in a tier while promotions found no room, so a larger primary tier would help"
		case cause.Cause == "unused" && failed > 0:
			remedy = "sat unused in a tier while loads failed, so mending that tier would help"
		}
		return fmt.Sprintf("About %.0f%% of the computed chunks %s.", 100*cause.Share, remedy)
	}
	return fmt.Sprintf("Nothing would help so far: about %.0f%% of the computed chunks were new.", 100*share(s.count(ComputedChunks, "new"), computed))
}

// whatSpaceWouldBuy names the smallest size above today's largest tier that gets
// nine tenths of what the curve has left to give.
func (s Snapshot) whatSpaceWouldBuy() string {
	largestTier, today := 0.0, 1-share(s.count(ComputedChunks), s.Requested())
	for _, capacity := range s.of(TierCapacityChunks) {
		largestTier = max(largestTier, capacity.Gauge)
	}
	curve := s.CapacityCurve()
	for _, point := range curve {
		if float64(point.Chunks) <= largestTier {
			today = max(today, point.HitRate)
		} else if best := curve[len(curve)-1].HitRate; best > today && point.HitRate >= today+0.9*(best-today) {
			size, bound := chunksText(point.Chunks), "about"
			if bytes := s.sizeInBytes(point.Chunks); bytes != blank {
				size += " (" + bytes + ")"
			}
			if point.LowerBound {
				bound = "at least"
			}
			return fmt.Sprintf(": a cache of %s would hit %s %s of the requested chunks", size, bound, percent(point.HitRate))
		}
	}
	return ""
}
