package tiering

import (
	"sync/atomic"

	"github.com/tierstat/tierstat/internal/contents"
	"github.com/tierstat/tierstat/internal/sample"
	"github.com/tierstat/tierstat/lookup"
)

// Loss is why a tier does not have a chunk that was meant for it.
type Loss uint8

const (
	// Evicted means that the tier dropped the chunk to make room.
	Evicted Loss = iota + 1
	// Expired means that its time to live ran out.
	Expired
	// Refused means that its store was not admitted, or found no room.
	Refused
	// Failed means that its store failed, or that the stored copy was damaged.
	Failed
)

var lossStates = [...]contents.State{Evicted: contents.Evicted, Expired: contents.Expired, Refused: contents.Refused, Failed: contents.Failed}

// flow counts the chunks that entered one tier, under Held, and those that it lost.
type flow struct {
	chunks [contents.States]atomic.Uint64
	clears atomic.Uint64
	_      cacheLine
}

// flowOf returns the counts of a tier or of the device, or nil if there is none.
func (t *MetricsTracker) flowOf(tier int) *flow {
	if !t.on() || !t.isPlace(tier) {
		return nil
	}
	return &t.flows[placeOf(tier)]
}

// ChunksStored reports chunks that a tier or the [Device] now holds, whether they
// were computed, promoted or cascaded. On the device or the primary tier, it also
// tells the capacity curve of keys that no request has named, such as those of
// generated text. It keeps no slice.
func (t *MetricsTracker) ChunksStored(tier int, keys []lookup.Key) {
	f := t.flowOf(tier)
	if f == nil || len(keys) == 0 {
		return
	}
	f.chunks[contents.Held].Add(uint64(len(keys)))
	shift, toCurve := t.contents.Shift(), t.curve != nil && tier <= Primary
	if toCurve {
		shift = min(shift, t.curve.Shift())
	}
	picks := sample.Pick(keys, shift, sample.Room(len(keys)))
	if !picks.Any() {
		return
	}
	if toCurve {
		t.curve.Add(&picks)
	}
	t.contents.Set(placeOf(tier), &picks, contents.Held)
}

// ChunksLost reports chunks that left a tier or the [Device], or never got into
// it. It keeps no slice.
func (t *MetricsTracker) ChunksLost(tier int, keys []lookup.Key, why Loss) {
	if t.on() && (why == 0 || int(why) >= len(lossStates)) {
		t.misused(badResult)
		return
	}
	f := t.flowOf(tier)
	if f == nil || len(keys) == 0 {
		return
	}
	f.chunks[lossStates[why]].Add(uint64(len(keys)))
	if tier == Primary {
		t.outcomes.settle(keys, wasted)
	}
	if picks := sample.Pick(keys, t.contents.Shift(), sample.Room(len(keys))); picks.Any() {
		t.contents.Set(placeOf(tier), &picks, lossStates[why])
	}
}

// ChunksEvicted is [MetricsTracker.ChunksLost] for the primary tier and [Evicted].
func (t *MetricsTracker) ChunksEvicted(keys []lookup.Key) { t.ChunksLost(Primary, keys, Evicted) }

// TierCleared reports that a tier or the [Device] lost all that it held. Clearing
// the primary tier also empties the caches of the capacity curve.
func (t *MetricsTracker) TierCleared(tier int) {
	f := t.flowOf(tier)
	if f == nil {
		return
	}
	f.clears.Add(1)
	t.contents.Clear(placeOf(tier))
	if tier == Primary {
		t.outcomes.wasteAll()
		if t.curve != nil {
			t.curve.Clear()
		}
	}
}
