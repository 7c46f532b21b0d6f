package kvevents

import (
	"github.com/tierstat/tierstat/kvevents/internal/mirror"
)

// verdict is what the engine's counters say of the events, over recent traffic.
type verdict struct {
	// unseenLoads and fewerLoads are whether the engine loads more, or less, than events show.
	unseenLoads, fewerLoads bool
	// mostlyUnseen is whether such loads are most of what enters the GPU, as on a decode node.
	mostlyUnseen bool
	// noEvents is whether the engine computes, and announces no block.
	noEvents bool

	// The comparison runs from from, which moves on to next once enough has happened since.
	from, next standing
	moved      bool
}

const (
	// The two counts may differ by this share of the prompt tokens.
	toleratedLoads = 0.02
	// enoughTokens is the prompt tokens that a verdict needs.
	enoughTokens = 4096
	// recentFills is how many times the GPU's size in prompt tokens counts as recent traffic.
	recentFills = 32
)

// compare holds the latest reading against the events. The engine counts a request's tokens
// later than it announces its blocks, so the two may differ by all that is on the GPU.
func (o *Observer) compare() {
	a, c := o.account, &o.served.latest
	v, now := &a.verdict, a.standing(o.served.totals)
	if o.batches == 0 || c.Shared {
		return
	}
	if !v.moved {
		v.from = a.overlap.start(o.mirror.JoinedLate())
		v.next = v.from
	}
	held, capacity := o.mirror.Usage(&o.mirror.Tiers()[mirror.GPU])
	inFlight := float64(max(held, capacity)) * float64(a.blockTokens)
	recent := now.minus(v.from)
	switch {
	case recent.lacked() >= max(enoughTokens, 64*float64(a.blockTokens)) && recent.lackedInEvents == 0:
		v.noEvents = true
	case o.tierDoubts() != [tierChecks]bool{}:
		*v = verdict{from: now, next: now, moved: true} // Events are known to be off, so their error says nothing new.
	case recent.prompt >= enoughTokens && recent.lackedInEvents >= recent.lacked()/2:
		// Events that are still being replayed are held against as much of the count.
		unseen := float64(recent.lower)*min(1, recent.lackedInEvents/max(1, recent.lacked())) - recent.loadedInEvents
		tolerated, lag := toleratedLoads*float64(recent.prompt), inFlight
		if v.from == (standing{}) {
			lag = 0 // Nothing was in flight when the engine started.
		}
		v.noEvents, v.unseenLoads, v.fewerLoads = false, unseen > tolerated+lag, -unseen > tolerated+inFlight
		v.mostlyUnseen = v.unseenLoads && unseen > recent.lacked()/2
	}
	if float64(now.prompt-v.next.prompt) >= recentFills*max(inFlight, enoughTokens) {
		v.from, v.next, v.moved = v.next, now, true
	}
}

const tierChecks = mirror.Foreign + 1

// tierDoubts says which states leave the loads from some tier in doubt.
func (o *Observer) tierDoubts() (states [tierChecks]bool) {
	for i := range o.mirror.Tiers() {
		t := &o.mirror.Tiers()[i]
		if state, affectsLoads := o.mirror.State(t); t.Seen && affectsLoads {
			states[state] = true
		}
	}
	return states
}

// writeDoubts gives each check its verdict. Their texts are in package metrics.
func (o *Observer) writeDoubts() {
	sheet, v, tiers := o.account.sheet, &o.account.verdict, o.tierDoubts()
	sheet.Doubt("missed_events", tiers[mirror.Incomplete] || tiers[mirror.AfterReset])
	sheet.Doubt("repeated_stores", tiers[mirror.Contradicted])
	sheet.Doubt("no_removals", tiers[mirror.NeverRemoves])
	sheet.Doubt("unseen_loads", tiers[mirror.Foreign] || v.unseenLoads)
	sheet.Doubt("fewer_loads", v.fewerLoads)
	sheet.Doubt("no_events", v.noEvents)
	sheet.Doubt("write_back", o.mirror.WritesBack())
	sheet.Doubt("few_stores", o.mirror.StoresFew())
	sheet.Doubt("silent_engine", o.batches == 0 && o.served.totals.prompt >= enoughTokens && o.seeds.othersPublish())
	sheet.Doubt("hash_seed", o.seeds.differ(o.mirror.JoinedLate()))
}
