package tiering

import (
	"github.com/tierstat/tierstat/internal/contents"
	"github.com/tierstat/tierstat/lookup"
)

// Reuse is what a request really got from the cache.
type Reuse struct {
	// Tokens is the length of the prompt.
	Tokens int
	// Device is how many of those were already on the device.
	Device int
	// Tiers is how many tokens were delivered, by the tier where they were found. The
	// primary is Tiers[0], so Config.Tiers[0] is Tiers[1]. It may be short.
	Tiers []int
	// Computed is the prompt's chunks that had to be computed, in order. It is optional,
	// and gives each of them a cause.
	Computed []lookup.Key
	// Class is optional, and names a tenant, an adapter or a route. The first 64
	// get a label each, and later ones share "other".
	Class string
}

// Served reports the request's outcome, from which alone the hit rate comes. Call
// it when the outcome is known, before or after Allocated. If the request has had
// no [Request.Touch], call it before [MetricsTracker.ChunksStored] for the chunks
// that it computed. Only the first call before Finish counts. It keeps no slice.
func (r Request) Served(reuse Reuse) {
	s := r.state
	if s == nil {
		return
	}
	sh, t := s.shard, s.shard.tracker
	sh.mu.Lock()
	if r.finished() || s.served {
		if r.finished() && s.history>>(s.generation-r.generation-1)&1 == 0 {
			sh.served.late++
		}
		sh.mu.Unlock()
		return
	}
	s.served = true
	cached := r.countTokens(t.classes.find(reuse.Class), &reuse)
	s.noteServed(reuse.Tokens, cached, reuse.Computed)
	looked := contents.Never
	if s.touched {
		looked = s.looked
	}
	sh.mu.Unlock()
	if len(reuse.Computed) > 0 {
		t.ledger.ComputedOn(sh.index, reuse.Computed, looked)
	}
}

// countTokens needs the shard's lock. It cuts each count down to the tokens that
// are left, so that no mistake lifts the hit rate above 1.
func (r Request) countTokens(class *class, reuse *Reuse) (cachedTokens int) {
	sh := r.state.shard
	own := class.tokensOf(sh)
	prompt, cached := &own[0], own[1:]
	left := max(0, reuse.Tokens)
	prompt.Add(uint64(left))
	wrong := reuse.Tokens < 0
	for place := range min(1+len(reuse.Tiers), len(cached)) {
		reported := reuse.Device
		if place > 0 {
			reported = reuse.Tiers[place-1]
		}
		tokens := min(max(0, reported), left)
		cached[place].Add(uint64(tokens))
		left, wrong = left-tokens, wrong || tokens != reported
		if r.span != nil {
			r.span.tiers[place].cachedTokens = int64(tokens)
		}
	}
	if wrong {
		sh.tracker.misused(badSize)
	}
	if 1+len(reuse.Tiers) > len(cached) {
		sh.tracker.misused(badTier)
	}
	if r.span != nil {
		r.span.class, r.span.promptTokens = class.label, int64(max(0, reuse.Tokens))
	}
	return max(0, reuse.Tokens) - left
}
