package ledger

import (
	"math"
	"slices"
	"sort"

	"github.com/tierstat/tierstat/internal/capacity"
	"github.com/tierstat/tierstat/internal/contents"
)

// curveCheck holds the curve at today's size against what was really served.
type curveCheck struct {
	start   standing // at the last verdict
	points  []capacity.Point
	failing bool
}

// standing is the totals that the check compares.
type standing struct {
	Served
	today     extent
	requested uint64
	clears    uint64
	// setbacks is the clears, and the losses that were not evictions.
	setbacks uint64
	// explained is the computed chunks that a faultless LRU cache might have hit.
	computed, explained float64
}

const (
	enoughRequests, enoughChunks = 200, 2000
	// A real cache differs from the model by this many points without being another kind of cache.
	toleratedGap = 0.04
	// A verdict waits until sampling can move the two rates apart by no more than this.
	worstNoise = 0.06
	// Pinned chunks and sampling make a cache act as one this much smaller or larger.
	sizeSlack = 0.05
	// Aborted requests excuse no larger a gap, because the curve is then too far off to use.
	mostForAborts = 0.1
)

func (l *Ledger) standing(served Served, today extent) standing {
	now := standing{Served: served, today: today, requested: l.writer.curve.requested, clears: l.clears.Load()}
	for place := range l.tiers {
		t := &l.tiers[place]
		now.setbacks += t.clears.Load() + t.chunks[contents.Expired].Load() + t.chunks[contents.Refused].Load() + t.chunks[contents.Failed].Load()
	}
	for cause, chunks := range l.writer.causes.Own {
		chunks += float64(l.known[cause].Load())
		if now.computed += chunks; cause != int(contents.Unknown) && cause != int(contents.Evicted) {
			now.explained += chunks
		}
	}
	return now
}

func (c *curveCheck) fails(l *Ledger, served Served, today extent) bool {
	w := &l.writer
	if c.points == nil {
		c.points = make([]capacity.Point, len(w.curve.points))
	}
	now, start := l.standing(served, today), c.start
	chunks, requested := float64(now.Chunks)-float64(start.Chunks), float64(now.requested-start.requested)
	if now.Requests-start.Requests < enoughRequests || min(chunks, requested) < enoughChunks {
		return c.failing
	}
	// The size may have changed on the way.
	smallest, largest := float64(today.largest), float64(max(today.total, start.today.total))
	if start.today.largest > 0 {
		smallest = min(smallest, float64(start.today.largest))
	}
	depths := l.curve.Depths()
	below := sort.Search(len(depths), func(i int) bool { return float64(depths[i]) > smallest*(1-sizeSlack) }) - 1
	above := slices.IndexFunc(depths, func(depth int64) bool { return float64(depth) >= largest*(1+sizeSlack) })
	// If all keys so far fit in the cache, it has no reason to miss one twice. Slots' numbers are such keys.
	if next := slices.IndexFunc(depths, func(depth int64) bool { return float64(depth) > smallest*(1+sizeSlack) }); next >= 0 && now.clears == start.clears {
		if point := w.curve.points[next]; float64(point.Keys) <= smallest+3*math.Sqrt(smallest*point.Gap) && !point.Filled {
			below = next
		}
	}
	least, noise := c.hitRate(w.curve.points, below, requested)

	// Where the causes are unknown, any trouble may explain any shortfall.
	missed, explained := 1-(float64(now.HitsHigh)-float64(start.HitsHigh))/chunks, 0.0
	if computed := now.computed - start.computed; computed > 0 && l.contents.Used() {
		explained = missed * (now.explained - start.explained) / computed
		lump := (w.gap - 1) / chunks
		noise = math.Hypot(noise, 3*math.Sqrt(lump*(explained+lump)))
	} else if now.Troubles+now.setbacks > start.Troubles+start.setbacks {
		explained = missed
	}
	if noise > worstNoise {
		return c.failing
	}
	// The curve takes an aborted request's chunks as stored, and some of them come back.
	aborted := min(max(0, 1-chunks/requested)*missed, mostForAborts)
	c.failing = least > 1-missed+explained+aborted+math.Hypot(noise, toleratedGap)

	if above >= 0 && c.knowsAllContents(l, now, above) {
		most, noise := c.hitRate(w.curve.points, above, requested)
		c.failing = c.failing || (float64(now.HitsLow)-float64(start.HitsLow))/chunks > most+aborted+math.Hypot(noise, toleratedGap)
	}
	c.start = now
	copy(c.points, w.curve.points)
	return c.failing
}

// knowsAllContents reports whether the real cache can have held nothing that the curve's
// lacked. A lower tier can keep chunks from before the start, or through a clear.
func (c *curveCheck) knowsAllContents(l *Ledger, now standing, depth int) bool {
	startedEmpty := now.clears == 0 && !l.config.Mirrored && l.config.Secondaries == 0
	return now.today.known && now.today.bounded && !now.Unsized && now.clears == c.start.clears && (startedEmpty || c.points[depth].Filled)
}

// hitRate returns the curve's rate at one depth since the last verdict, and how far it may be off.
func (c *curveCheck) hitRate(points []capacity.Point, depth int, requested float64) (rate, noise float64) {
	var ladder capacity.Noise
	for i, point := range points[:depth+1] {
		misses := float64(point.Misses - c.points[i].Misses)
		rate, noise = 1-misses/requested, ladder.Next(requested, misses, point.Gap)
	}
	return rate, noise
}
