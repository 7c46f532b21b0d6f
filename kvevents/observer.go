package kvevents

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tierstat/tierstat/tiering"
)

// ErrLimit is in the error for a batch that was counted, but took the observer past a limit.
var ErrLimit = errors.New("past a limit")

// Observer follows one engine, or one rank of a data-parallel engine. It is
// safe for concurrent use, and starts no goroutine.
type Observer struct {
	config Config

	mu      sync.Mutex
	tracker *tiering.MetricsTracker // nil until the first batch, whose time it starts at
	now     time.Time               // of the latest batch
	tiers   []*tier                 // the device, the primary tier, then the others as they appear
	device  *tier
	primary *tier
	layout  layout
	// joinedLate is whether tiers may hold blocks from batches that were not seen.
	joinedLate bool
	// computedAfterWipe counts blocks whose cause was known too late to tell the tracker.
	computedAfterWipe uint64
	departed          departed
	counters          Counters

	// These keep their memory from batch to batch.
	batch     Batch
	run       run
	changed   []uint64                   // the blocks to tell the tracker about
	offloaded []uint64                   // the ends of this batch's chunks, for deduceUnseenBlocks
	loaded    [1 + maxSecondaryTiers]int // tokens, by tier
}

// layout is what has been learned about how the engine arranges its cache.
type layout struct {
	group group
	// blockTokens is the size of a block on the GPU, or 0 while it is unknown.
	blockTokens int
	// sized is whether this run of the engine has stored a block on the GPU.
	sized bool
}

// NewObserver returns an observer for an engine whose tiers are empty. Call
// [Observer.Missed] first if the engine has published batches already.
func NewObserver(config Config) (*Observer, error) {
	if err := config.validate(); err != nil {
		return nil, fmt.Errorf("kvevents: %w", err)
	}
	o := &Observer{config: config.withDefaults(), device: &tier{number: tiering.Device}, primary: &tier{number: tiering.Primary}}
	o.tiers = []*tier{o.device, o.primary}
	// The real tracker is made later, when an error could not be returned.
	if _, err := o.newTracker(1); err != nil {
		return nil, fmt.Errorf("kvevents: the sizes of the curve: %w", err)
	}
	return o, nil
}

func (o *Observer) newTracker(blockBytes int64) (*tiering.MetricsTracker, error) {
	return tiering.NewMetricsTracker(tiering.Config{
		// A tracker's tiers are fixed, so it gets spares, which Stats names or leaves out.
		Tiers:       slices.Repeat([]tiering.Tier{{Type: spareType}}, maxSecondaryTiers),
		ChunkBytes:  max(1, blockBytes),
		CurveChunks: o.config.curve(blockBytes),
		Now:         func() time.Time { return o.now },
	})
}

// Feed counts one msgpack batch, and keeps no part of it. Unless the error is
// an [ErrLimit], a batch that returns one has changed nothing.
func (o *Observer) Feed(payload []byte) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.batch.Decode(payload); err != nil {
		return err
	}
	return o.observe(&o.batch)
}

// Observe is [Observer.Feed] for a batch that is decoded already. Its only errors are [ErrLimit].
func (o *Observer) Observe(b *Batch) error {
	if b == nil || b.time.IsZero() {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.observe(b)
}

// Missed reports that batches were lost before the next one. Any block may have
// left in them, so only blocks that are stored from now on count as held, and
// the figures are incomplete until the tiers have turned over.
func (o *Observer) Missed() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.missed()
}

// Restarted reports that the next batch comes from a new run of the engine. Its
// memory is empty; later events show whether its other tiers are.
func (o *Observer) Restarted() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.tracker == nil {
		return
	}
	o.cleared()
	o.wiped(o.primary)
	// The engine may have been restarted to change its sizes.
	*o.device = tier{number: tiering.Device, seen: o.device.seen}
	*o.primary = tier{number: tiering.Primary, seen: o.primary.seen}
	o.layout, o.joinedLate = layout{blockTokens: o.layout.blockTokens}, false
}

func (o *Observer) observe(b *Batch) (err error) {
	o.now = b.time
	o.learnLayout(b)
	o.departed.forgetOldest()
	var tiers [maxBatchMedia]*tier
	for i := range b.events {
		e := &b.events[i]
		if e.action == cleared {
			o.finishRun()
			o.cleared()
			continue
		}
		if !o.layout.group.follows(e) {
			continue
		}
		if tiers[e.medium] == nil {
			if tiers[e.medium] = o.tierOf(b.media[e.medium]); tiers[e.medium] == nil {
				err = errTooManyTiers
				continue
			}
		}
		o.extendRun(e, tiers[e.medium], b.hashesOf(e))
	}
	o.finishRun()
	o.judgeSilence()
	o.deduceUnseenBlocks()
	return errors.Join(err, o.limitBlocks())
}

var errTooManyTiers = fmt.Errorf("kvevents: %w: only the first %d media besides the GPU and the CPU are counted", ErrLimit, maxSecondaryTiers)

// learnLayout reads the batch's group and block size, and makes a tracker that suits them.
func (o *Observer) learnLayout(b *Batch) {
	if o.layout.group.choose(b) {
		// All that was counted was another group's, so counting begins again.
		for _, t := range o.tiers {
			*t = tier{number: t.number, medium: t.medium, incomplete: o.joinedLate}
		}
		o.tracker, o.layout.sized = nil, false
	}
	tokens := 0
	for i := range b.events {
		if e := &b.events[i]; int(e.blockTokens) > tokens && e.action == stored && o.layout.group.follows(e) && onDevice(b.media[e.medium]) {
			tokens = int(e.blockTokens)
		}
	}
	sized := o.layout.sized
	o.layout.sized = sized || tokens > 0
	// SGLang gives the length of a last, partial page as its block size.
	if sized || tokens == 0 {
		tokens = max(tokens, o.layout.blockTokens)
	}
	// Counts of blocks cannot go on after a restart that changed their size.
	resized := !sized && o.layout.blockTokens > 0 && tokens != o.layout.blockTokens
	before := o.blockBytes()
	o.layout.blockTokens = tokens
	if o.tracker == nil || resized || o.blockBytes() != before {
		o.tracker, _ = o.newTracker(o.blockBytes()) // NewObserver has tried the config
		o.computedAfterWipe = 0
	}
}

// blockBytes is 0 while it is unknown.
func (o *Observer) blockBytes() int64 { return o.config.TokenBytes * int64(o.layout.blockTokens) }

func (o *Observer) limitBlocks() (err error) {
	for {
		total, largest := 0, o.device
		for _, t := range o.tiers {
			if total += t.remembered(); t.remembered() > largest.remembered() {
				largest = t
			}
		}
		if total <= o.config.MaxBlocks {
			return err
		}
		largest.doubt()
		largest.doubted = table{}
		err = fmt.Errorf("kvevents: %w: the engine holds more than %d blocks, so tier %s is forgotten and its figures are incomplete",
			ErrLimit, o.config.MaxBlocks, largest.label())
	}
}

// BlockTokens returns the size of the engine's blocks, or 0 while it is unknown.
func (o *Observer) BlockTokens() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.layout.blockTokens
}

// Notes returns sentences that say how to read the observer's figures.
func (o *Observer) Notes() []string { return nil }
