package kvevents

import (
	"fmt"
	"sync"
	"time"

	"github.com/tierstat/tierstat/kvevents/internal/mirror"
)

// ErrLimit is in the error for a batch that was counted, but took the observer past a limit.
var ErrLimit = mirror.ErrLimit

// Observer follows one engine, or one rank of a data-parallel engine. It is
// safe for concurrent use, and starts no goroutine.
type Observer struct {
	// joining is held while the observer joins or leaves a fleet. It comes before the fleet's lock, and that before mu.
	joining sync.Mutex

	mu      sync.Mutex
	config  Config
	batch   Batch // for Feed
	mirror  *mirror.Mirror
	account *account // nil until the first batch or counters
	// closed are the accounts that have yet to leave the fleet, which they cannot do under mu.
	closed  []*account
	served  served
	seeds   seeds
	batches uint64
	// firstBatch and latestBatch are by the engine's clock.
	firstBatch, latestBatch time.Time
}

// NewObserver returns an observer for an engine whose tiers are empty. Call
// [Observer.Missed] first if the engine has published batches already.
func NewObserver(config Config) (*Observer, error) {
	if err := config.validate(); err != nil {
		return nil, fmt.Errorf("kvevents: %w", err)
	}
	o := &Observer{config: config.withDefaults()}
	o.mirror = mirror.New((*listener)(o), o.config.MaxBlocks)
	o.seeds.join(config.Fleet)
	return o, nil
}

// Feed counts one msgpack batch, and keeps no part of it. Unless the error is an
// [ErrLimit], a batch that returns one could not be read, and counts as [Observer.Missed].
func (o *Observer) Feed(payload []byte) error {
	o.mu.Lock()
	defer o.unlock()
	if err := o.batch.Decode(payload); err != nil {
		o.mirror.Missed()
		return err
	}
	return o.observe(&o.batch)
}

// Observe is [Observer.Feed] for a batch that is decoded already. Its only errors are [ErrLimit].
func (o *Observer) Observe(b *Batch) error {
	if b == nil || b.Time().IsZero() {
		return nil
	}
	o.mu.Lock()
	defer o.unlock()
	return o.observe(b)
}

func (o *Observer) observe(b *Batch) error {
	if o.batches++; o.batches == 1 {
		o.firstBatch = b.Time()
	}
	if o.latestBatch = b.Time(); o.account == nil {
		o.openAccount(0, b.Time())
	}
	err := o.mirror.Apply(&b.decoded)
	o.seeds.compare(&b.decoded, o.mirror.Group)
	if err != nil {
		return fmt.Errorf("kvevents: %w", err)
	}
	return nil
}

// Missed reports that batches were lost before the next one. Any block may have
// left in them, so only blocks that are stored from now on count as held, and
// the figures are in doubt until the tiers have turned over.
func (o *Observer) Missed() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.mirror.Missed()
}

// Restarted reports that the next batch comes from a new run of the engine. Its
// GPU and RAM are empty, and its storage is taken to be as it was.
func (o *Observer) Restarted() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.batches > 0 {
		o.mirror.Restarted()
		o.seeds.restart()
	}
}

// BlockTokens returns the size of the engine's blocks, or 0 while it is unknown.
func (o *Observer) BlockTokens() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.account == nil {
		return 0
	}
	return o.account.blockTokens
}
