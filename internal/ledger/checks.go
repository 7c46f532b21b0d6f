package ledger

import (
	"math"

	"github.com/tierstat/tierstat/internal/contents"
)

// A Ratio is a check that fails while too many of some events are bad. It judges the
// events since its last verdict, once there are enough. The zero Ratio passes.
type Ratio struct {
	bad, all uint64 // at the last verdict
	fails    bool
}

// Fails takes the totals so far, and returns the verdict that stands.
func (r *Ratio) Fails(bad, all, enough uint64, tolerated float64) bool {
	if all-r.all >= enough {
		*r = Ratio{bad, all, float64(bad)-float64(r.bad) > tolerated*float64(all-r.all)}
	}
	return r.fails
}

// checks holds the host's calls against each other.
type checks struct {
	seen        contents.Evidence // since the last verdict on order and keys
	order, keys bool
	strays      []Ratio // of each place
	curve       curveCheck
}

const (
	// enoughSamples is the sampled keys that a verdict needs, and enoughCalls the requests.
	enoughSamples, enoughCalls = 64, 50
	toleratedEarly             = 0.3
	toleratedStrays            = 0.25
)

func (l *Ledger) check(s *Sheet, served Served, today extent) {
	w, c := &l.writer, &l.writer.checks
	s.Doubt("curve", l.curve != nil && !today.apart && c.curve.fails(l, served, today))
	if l.config.Mirrored {
		return
	}
	c.seen.Add(&w.tally.Evidence)
	if seen := &c.seen; seen.Calls >= enoughCalls && seen.Samples >= enoughSamples {
		// Generated text arrives early too, but its host still computes chunks that are new.
		c.order = float64(seen.Early) > toleratedEarly*float64(seen.Samples) && seen.Fresh < seen.Early/50+1
		c.keys = seen.Arrivals >= seen.Samples/2 && seen.Met < seen.Samples/50
		*seen = contents.Evidence{}
	}
	s.Doubt("order", c.order)
	s.Doubt("keys", c.keys || served.OtherKeys)

	var unbalanced, overfull bool
	for place := range l.tiers {
		t, sampled := &l.tiers[place], &w.tiers[place]
		bad := sampled.DroppedAgain
		// An upper tier may have been full at the start. A lower one may also be shared with other engines.
		if TierAt(place) <= Primary {
			size, _ := t.size(l.config.ChunkBytes)
			bad += sampled.DroppedUnseen - min(sampled.DroppedUnseen, uint64(size)+uint64(size/4))
		}
		// A host may report what a tier loses and not what it stores.
		strays := c.strays[place].Fails(bad, sampled.Dropped, enoughSamples*uint64(w.gap), toleratedStrays) && t.chunks[contents.Held].Load() > 0
		unbalanced = unbalanced || strays || t.holdsTooMuch(sampled, w.gap)
		overfull = overfull || t.usageIsImpossible()
	}
	s.Doubt("contents", unbalanced)
	s.Doubt("usage", overfull)
}

// holdsTooMuch reports whether the tier's stores less its losses are more than it can hold.
func (t *tier) holdsTooMuch(sampled *contents.TierTally, gap float64) bool {
	limit := float64(t.capacity(0))
	if u, _ := t.readUsage(); limit == 0 {
		limit = 2 * float64(u.Chunks) // The usage may be a little behind.
	}
	// A host may report a store a moment before the evictions that made room for it.
	slack := max(limit/4, float64(sampled.LargestStore), enoughSamples) + 5*math.Sqrt(limit*(gap-1)) + 5*(gap-1)
	return limit > 0 && float64(sampled.Held)*gap > limit+slack
}

// usageIsImpossible reports whether the usage is well past the capacity, or the capacity
// many times the configured one.
func (t *tier) usageIsImpossible() bool {
	u, _ := t.readUsage()
	past := func(figure, limit int64, times float64) bool {
		return limit > 0 && float64(figure) > times*float64(limit)
	}
	return past(u.Chunks, u.CapacityChunks, 1.5) || past(u.Bytes, u.CapacityBytes, 1.5) || past(u.CapacityChunks, t.configured, 7.5)
}
