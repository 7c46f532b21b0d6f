package simulate

import (
	"math"

	"github.com/tierstat/tierstat/internal/reuse"
)

// Outcome is what one arrangement of caches hit.
type Outcome struct {
	// Tiers has the tokens that each tier served, and no tier above it had.
	Tiers []int64
	// Minutes is the bottom tier's traffic, in order, for the minutes that had requests.
	Minutes []Minute

	curve reuse.Curve
	// scale is how many engines' room one cache has.
	scale int64
	// most is the distinct blocks of the cache that met the most, and mostStored
	// those that its bottom tier took.
	most, mostStored int64
	config           Config
}

// Hits returns the tokens that are hit if each engine has one cache of so many blocks.
func (o Outcome) Hits(blocks int64) int64 { return o.curve.Hits(scaled(blocks, o.scale)) }

// Smallest returns the least blocks for each engine that hit so many tokens.
func (o Outcome) Smallest(tokens int64) int64 {
	return (o.curve.Smallest(tokens) + o.scale - 1) / o.scale
}

// Room returns the largest size for each engine at which some cache was filled.
// A larger one could hit more on a longer trace.
func (o Outcome) Room() int64 {
	if o.config.filtersCurve() {
		return o.mostStored / o.scale
	}
	return o.most / o.scale
}

// Filled reports whether some engine filled its tier of that index.
func (o Outcome) Filled(tier int) bool {
	if o.config.filters(tier) {
		return o.config.reach(tier) <= o.mostStored/o.scale
	}
	return o.config.reach(tier) <= o.most/o.scale
}

// scaled multiplies a size, which need be no larger than any stack can grow.
func scaled(blocks, by int64) int64 { return min(blocks, math.MaxInt32) * by }

// engine is the order of recency of what one engine was asked for. Stack i has the
// blocks that were asked for more than i times. A block is asked for at least as often
// as the one after it, so those are the front of each request: what stack i-1 matched.
type engine []reuse.Stack

func (e engine) seen() *reuse.Stack { return &e[0] }

// visit is what a request found in an engine.
type visit struct {
	// seen is for the caches that take every block, and stored for one behind the filter.
	seen, stored finding
	// before and after are the engine's distinct blocks.
	before, after int64
}

// finding is how many blocks a stack was given, and where it had them.
type finding struct {
	blocks  int
	matches []reuse.Match
}

func (e engine) serve(keys []uint64, tag uint32) (v visit) {
	v.before = int64(e.seen().Blocks())
	v.seen = finding{len(keys), e.seen().Add(keys, tag)}
	v.after, v.stored = int64(e.seen().Blocks()), v.seen
	for i := 1; i < len(e); i++ {
		keys = keys[:reuse.Within(v.stored.matches, math.MaxInt32)]
		v.stored = finding{len(keys), e[i].Add(keys, tag)}
	}
	return v
}

// arrangement is engines whose hits are counted together.
type arrangement struct {
	config  Config
	engines []engine
	tally   reuse.Tally
	tiers   []*tiers
}

// newArrangement has an outcome for each scale, with caches so many times as large as the config's.
func newArrangement(config Config, engines int, scales ...int) *arrangement {
	a := &arrangement{config: config}
	for range engines {
		a.engines = append(a.engines, make(engine, config.StoreAfter))
	}
	for _, scale := range scales {
		a.tiers = append(a.tiers, newTiers(&a.config, int64(scale)))
	}
	return a
}

// serve returns where the engine had the request's blocks.
func (a *arrangement) serve(engine int, r Request, tag uint32) []reuse.Match {
	v := a.engines[engine].serve(r.Keys, tag)
	if a.config.filtersCurve() {
		a.count(v.stored.matches)
	} else {
		a.count(v.seen.matches)
	}
	if len(a.config.Tiers) > 0 {
		for _, t := range a.tiers {
			t.count(&v, r.At)
		}
	}
	return v.seen.matches
}

// count gives each matched block the tokens that it adds to the hit of the blocks before it.
func (a *arrangement) count(matches []reuse.Match) {
	c, before := &a.config, 0
	for _, m := range matches {
		if c.BlockTokens%c.StateEvery == 0 {
			a.tally.Add(m.Depth, m.Blocks, c.BlockTokens)
			continue
		}
		// Only a block that completes a saved state adds anything.
		for tokens := c.usable(before); tokens < c.usable(before+m.Blocks); {
			blocks := c.blocksOf(tokens + c.StateEvery)
			a.tally.Add(m.Depth+blocks-before-1, 1, c.usable(blocks)-tokens)
			tokens = c.usable(blocks)
		}
		before += m.Blocks
	}
}

func (a *arrangement) outcomes() (all []Outcome) {
	o := Outcome{curve: a.tally.Curve(), config: a.config}
	for _, e := range a.engines {
		o.most, o.mostStored = max(o.most, int64(e.seen().Blocks())), max(o.mostStored, int64(e[len(e)-1].Blocks()))
	}
	for _, t := range a.tiers {
		o.scale, o.Tiers, o.Minutes = t.scale, t.tokens, t.sortedMinutes()
		all = append(all, o)
	}
	return all
}
