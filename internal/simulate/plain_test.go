package simulate_test

import (
	"slices"
	"time"

	"github.com/tierstat/tierstat/internal/simulate"
)

// This file is the manual's rules, played block by block on one size at a time.

// list is a cache's blocks, from most to least recent.
type list []uint64

func (l *list) remove(keys []uint64) {
	*l = slices.DeleteFunc(*l, func(key uint64) bool { return slices.Contains(keys, key) })
}

// put makes keys the most recent, and returns what no longer fits.
func (l *list) put(keys []uint64, size int64) (evicted []uint64) {
	l.remove(keys)
	all := slices.Concat(keys, *l)
	kept := min(len(all), int(size))
	*l = all[:kept:kept]
	return all[kept:]
}

func leading(keys []uint64, has func(uint64) bool) (blocks int) {
	for blocks < len(keys) && has(keys[blocks]) {
		blocks++
	}
	return blocks
}

func saved(c simulate.Config, blocks int) (tokens int64) {
	for step := max(c.StateEvery, 1); tokens+step <= int64(blocks)*c.BlockTokens; {
		tokens += step
	}
	return tokens
}

type plainEngine struct {
	tiers []list
	uses  map[uint64]int
}

// plainOutcome is the tokens that each tier served, and the bottom tier's minutes.
type plainOutcome struct {
	tiers   []int64
	minutes []simulate.Minute
}

func (e *plainEngine) serve(c simulate.Config, keys []uint64, tokens []int64, minute *simulate.Minute) {
	bottom := len(c.Tiers) - 1
	var above, hit int
	for tier := range c.Tiers {
		above, hit = hit, leading(keys, func(key uint64) bool { return slices.Contains(slices.Concat(e.tiers[:tier+1]...), key) })
		tokens[tier] += saved(c, hit) - saved(c, above)
	}
	if saved(c, hit) > saved(c, above) {
		minute.Loads++
		for block := above; int64(block)*c.BlockTokens < saved(c, hit); block++ {
			minute.ReadBlocks++
		}
	}
	for _, key := range keys {
		e.uses[key]++
	}
	arriving := keys
	for tier, size := range c.Tiers {
		written := len(keys) - hit
		switch {
		case tier == bottom && c.StoreAfter > 1:
			often := slices.DeleteFunc(slices.Clone(keys), func(key uint64) bool { return e.uses[key] < c.StoreAfter })
			written = len(slices.DeleteFunc(slices.Clone(often), func(key uint64) bool { return slices.Contains(e.tiers[tier], key) }))
			e.tiers[tier].put(often, size)
		case tier > 0 && c.Exclusive:
			written = len(arriving)
			e.tiers[tier].remove(keys)
			arriving = e.tiers[tier].put(arriving, size)
		default:
			arriving = e.tiers[tier].put(keys, size)
		}
		if tier == bottom {
			minute.WrittenBlocks += int64(written)
		}
	}
}

// play sends each request to the engine that route names.
func play(c simulate.Config, requests []simulate.Request, route []int) plainOutcome {
	o, engines := plainOutcome{tiers: make([]int64, len(c.Tiers))}, map[int]*plainEngine{}
	generated := uint64(1 << 40)
	for n, r := range requests {
		if engines[route[n]] == nil {
			engines[route[n]] = &plainEngine{make([]list, len(c.Tiers)), map[uint64]int{}}
		}
		keys := slices.Clone(r.Keys)
		for c.CacheOutput && int64(len(keys)+1)*c.BlockTokens <= int64(r.Tokens+r.OutputTokens) {
			generated++
			keys = append(keys, generated)
		}
		if start := r.At / time.Minute * time.Minute; n == 0 || o.minutes[len(o.minutes)-1].Start != start {
			o.minutes = append(o.minutes, simulate.Minute{Start: start})
		}
		engines[route[n]].serve(c, keys, o.tiers, &o.minutes[len(o.minutes)-1])
	}
	return o
}

// routeByPrefix returns each request's engine, and each engine's prompt tokens.
func routeByPrefix(requests []simulate.Request, engines int) (route, loads []int) {
	type copyOf struct {
		key    uint64
		engine int
	}
	last, seen, total := map[uint64]int{}, map[copyOf]bool{}, 0
	loads = make([]int, engines)
	for _, r := range requests {
		total += r.Tokens
		engine := slices.Index(loads, slices.Min(loads))
		if known := leading(r.Keys, func(key uint64) bool { _, met := last[key]; return met }); known > 0 {
			key := r.Keys[known-1]
			if !seen[copyOf{key, engine}] && 4*engines*(loads[last[key]]+r.Tokens) <= 5*total {
				engine = last[key]
			}
		}
		for _, key := range r.Keys {
			last[key], seen[copyOf{key, engine}] = engine, true
		}
		route, loads[engine] = append(route, engine), loads[engine]+r.Tokens
	}
	return route, loads
}

// expiring returns what a cache that never fills hits with a time to live.
func expiring(c simulate.Config, requests []simulate.Request, lifetime time.Duration) (tokens int64) {
	used := map[uint64]time.Duration{}
	for _, r := range requests {
		tokens += saved(c, leading(r.Keys, func(key uint64) bool { at, met := used[key]; return met && r.At-at <= lifetime }))
		for _, key := range r.Keys {
			used[key] = r.At
		}
	}
	return tokens
}
