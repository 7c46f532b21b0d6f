package tiering

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tierstat/tierstat/internal/recency"
	"github.com/tierstat/tierstat/lookup"
)

// ChunksPromoted reports the chunks that a promotion from tier brought into the
// primary tier. Each then counts once: as used by [MetricsTracker.ChunksUsed],
// or as wasted if it is lost or promoted again first. The tracker remembers
// at most PrimaryChunks of them, and forgets the oldest without counting.
func (t *MetricsTracker) ChunksPromoted(tier int, keys []lookup.Key) {
	if t.on() && t.isSecondary(tier) {
		t.outcomes.promoted(tier, keys)
	}
}

// ChunksUsed reports chunks that a request read from the primary tier.
func (t *MetricsTracker) ChunksUsed(keys []lookup.Key) {
	if t != nil {
		t.outcomes.settle(keys, used)
	}
}

// outcome is a promoted chunk's fate.
type outcome int

const (
	used outcome = iota
	wasted
	outcomeKinds
)

// outcomeBatch is the most keys handled under one hold of the lock.
const outcomeBatch = 256

// outcomes follows promoted chunks until their fate is known.
type outcomes struct {
	limit int
	// waiting is whether pending has any key. Most uses and evictions find none,
	// and so take no lock.
	waiting atomic.Bool

	mu      sync.Mutex
	pending *recency.List          // tagged with their tier; made on first use
	counts  [][outcomeKinds]uint64 // of each tier
}

func (o *outcomes) init(config Config) {
	o.limit = min(config.PrimaryChunks, math.MaxInt32/8)
	o.counts = make([][outcomeKinds]uint64, 1+len(config.Tiers))
}

func (o *outcomes) newList() *recency.List { return recency.New(min(o.limit, outcomeBatch)) }

func (o *outcomes) promoted(tier int, keys []lookup.Key) {
	if o.limit == 0 {
		return
	}
	for batch := range slices.Chunk(keys, outcomeBatch) {
		o.mu.Lock()
		if o.pending == nil {
			o.pending = o.newList()
		}
		for _, key := range batch {
			o.settleOne(key, wasted)
			if o.pending.Len() == o.limit {
				o.pending.DropOldest()
			}
			o.pending.Push(key, uint32(tier))
		}
		o.unlock()
	}
}

func (o *outcomes) settle(keys []lookup.Key, fate outcome) {
	for batch := range slices.Chunk(keys, outcomeBatch) {
		if !o.waiting.Load() {
			return
		}
		o.mu.Lock()
		for _, key := range batch {
			o.settleOne(key, fate)
		}
		o.unlock()
	}
}

// wasteAll trades the list for an empty one, and counts it with no lock held.
func (o *outcomes) wasteAll() {
	if !o.waiting.Load() {
		return
	}
	o.mu.Lock()
	pending := o.pending
	o.pending = o.newList()
	o.unlock()

	lost := make([]uint64, len(o.counts))
	for pending.Len() > 0 {
		lost[pending.DropOldest()]++
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for tier, chunks := range lost {
		o.counts[tier][wasted] += chunks
	}
}

func (o *outcomes) settleOne(key lookup.Key, fate outcome) {
	if tier, waited := o.pending.Take(key); waited {
		o.counts[tier][fate]++
	}
}

func (o *outcomes) unlock() {
	if waiting := o.pending.Len() > 0; waiting != o.waiting.Load() {
		o.waiting.Store(waiting)
	}
	o.mu.Unlock()
}

func (o *outcomes) read(tier int) [outcomeKinds]uint64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.counts[tier]
}
