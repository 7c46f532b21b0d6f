package simulate

import (
	"cmp"
	"slices"
	"time"

	"github.com/tierstat/tierstat/internal/reuse"
)

// Minute is the traffic of a bottom tier, summed over the engines.
type Minute struct {
	// Start counts from the first request.
	Start time.Duration
	// Loads counts the requests that read anything.
	Loads, ReadBlocks, WrittenBlocks int64
}

// filters reports whether a tier takes only blocks that were used before.
func (c *Config) filters(tier int) bool { return c.StoreAfter > 1 && tier == len(c.Tiers)-1 }

func (c *Config) filtersCurve() bool { return c.StoreAfter > 1 && len(c.Tiers) == 0 }

// reach returns the depth in its stack at which a tier ends. A tier with copies begins
// at the top, and an exclusive one where the tier above it ends.
func (c *Config) reach(tier int) int64 {
	if tier > 0 && c.Exclusive && !c.filters(tier) {
		return c.reach(tier-1) + c.Tiers[tier]
	}
	return c.Tiers[tier]
}

// tiers counts what each tier serves, and what the bottom one moves.
type tiers struct {
	config *Config
	scale  int64
	reach  []int64
	tokens []int64
	// minutes is a map because times may leap, or run backwards.
	minutes map[time.Duration]*Minute
	current *Minute
}

func newTiers(config *Config, scale int64) *tiers {
	t := &tiers{config: config, scale: scale, tokens: make([]int64, len(config.Tiers)), minutes: map[time.Duration]*Minute{}}
	for tier := range config.Tiers {
		t.reach = append(t.reach, scaled(config.reach(tier), scale))
	}
	return t
}

func (t *tiers) count(v *visit, at time.Duration) {
	c, bottom := t.config, len(t.reach)-1
	// held is the leading blocks that a tier has, above those that the tiers over it have,
	// and hit those that any of them has.
	var held, above, hit int
	for tier, reach := range t.reach {
		matches := v.seen.matches
		if c.filters(tier) {
			matches = v.stored.matches
		}
		held = reuse.Within(matches, reach)
		above, hit = hit, max(hit, held)
		t.tokens[tier] += c.usable(hit) - c.usable(above)
	}

	minute := t.minute(at)
	if c.usable(hit) > c.usable(above) {
		minute.Loads++
		minute.ReadBlocks += int64(c.blocksOf(c.usable(hit)) - above)
	}
	switch {
	case c.filters(bottom):
		minute.WrittenBlocks += int64(v.stored.blocks - held)
	case c.Exclusive && bottom > 0:
		// What entered the tiers above pushes as much out of them, once they are full.
		room := t.reach[bottom-1]
		minute.WrittenBlocks += int64(v.seen.blocks-above) - (min(v.after, room) - min(v.before, room))
	default:
		minute.WrittenBlocks += int64(v.seen.blocks - hit)
	}
}

func (t *tiers) minute(at time.Duration) *Minute {
	if start := at.Truncate(time.Minute); t.current == nil || t.current.Start != start {
		if t.current = t.minutes[start]; t.current == nil {
			t.current = &Minute{Start: start}
			t.minutes[start] = t.current
		}
	}
	return t.current
}

func (t *tiers) sortedMinutes() (all []Minute) {
	for _, minute := range t.minutes {
		all = append(all, *minute)
	}
	slices.SortFunc(all, func(a, b Minute) int { return cmp.Compare(a.Start, b.Start) })
	return all
}
