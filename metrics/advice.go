package metrics

import (
	"fmt"
	"strings"

	"github.com/tierstat/tierstat/internal/view"
)

func (e evidence) sentence(l lead) string {
	rate := "the hit rate"
	if e.Value(PromptTokens) == 0 {
		rate = "the share of the requested chunks that hit"
	}
	return fmt.Sprintf("%s, so %s would add %s %s to %s.", e.about(l.chunks, l.seen), l.change, l.bound, strings.TrimPrefix(view.Points(e.inTokens(l.gain)), "+"), rate)
}

func (e evidence) about(chunks float64, seen string) string {
	if share := chunks / e.computed; share < 0.995 {
		return fmt.Sprintf("About %.0f%% of the computed chunks %s", 100*share, seen)
	}
	return "Nearly all of the computed chunks " + seen
}

// Advice returns one sentence: the doubt that matters most, or else the first finding,
// or else what the figures cannot see. It is empty if the host reports neither what it
// serves nor what it stores.
func (s Snapshot) Advice() string {
	if doubts := s.Doubts(); len(doubts) > 0 {
		return doubts[0].Text
	}
	e := s.evidence()
	if leads := e.leads(); len(leads) > 0 {
		return e.sentence(leads[0])
	}
	rate, known := s.HitRate()
	contentsKnown := s.has(EvictionAge) || s.count(LostChunks) > 0
	switch {
	case !known && e.computed == 0 && !contentsKnown:
		return ""
	case known && e.computed == 0 && rate == 1:
		return "Nothing would help: every token came from cache."
	case known && e.computed == 0 && s.has(EngineKind):
		return "Why the rest was computed is unknown, as that needs the engine's KV events."
	case known && e.computed == 0:
		return "Why the rest was computed is unknown, as that needs the keys of computed chunks."
	case e.computed == 0 && s.Requested() >= enoughToAdvise && !s.watched():
		return "What was served, and why the rest was not, is unknown, as that needs a call of Served for each request."
	case e.computed < enoughToAdvise:
		return "It is too early to tell what would help: few chunks have been computed."
	case !contentsKnown:
		return "Why chunks were computed is unknown, as no tier has reported what it stores."
	}
	return e.withoutFinding()
}

// notable is a share of the computed chunks that calls for a word, although it backs no finding.
const notable = 0.1

func (e evidence) withoutFinding() string {
	fresh := e.caused("new")
	for _, cause := range e.Causes() {
		switch chunks := float64(cause.Chunks); {
		case cause.Cause == "new" || cause.Share < notable:
		case e.inTokens(chunks/e.chunks) < worthAdvising:
			return "No change would add a point to the hit rate, as few chunks are computed again."
		case cause.Cause == "unused":
			return e.about(chunks, "sat unused in a tier, so look for failed or slow loads, a primary tier with no room, or gaps in prefixes.")
		case cause.Cause == "evicted" && (len(e.curve(ownCurve)) == 0 || !e.has(CacheSize)):
			return e.about(chunks, "had been evicted, so more space may help; how much takes the capacity curve, each tier's size, and enough traffic.")
		default:
			return e.about(chunks, "count as "+view.Printable(cause.Cause)+", but by the capacity curve no single change would win a point back.")
		}
	}
	if e.Value(FleetEngines) > 0 {
		return e.about(fresh, "were new to the fleet, which can hide text that changes early in the prompt, such as a time stamp.")
	}
	return e.about(fresh, "were new to this engine, which can hide text that changes early in the prompt, and prefixes that went to other engines.")
}
