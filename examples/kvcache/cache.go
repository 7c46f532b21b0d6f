// Package kvcache is a small two-tier KV cache that records through tierstat:
// an LRU of chunks in RAM above a bounded folder of files. It is meant to be
// read and copied.
//
// Start with ServePrompt in request.go, which shows a request's calls to the
// tracker in order. Lookups are in scan.go, transfers in promotion.go and
// cascade.go, and each tier reports its own contents in ram.go and slots.go.
package kvcache

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/tiering"
)

// DiskTier is the disk's number in the tracker. Its label is "1:fs".
const DiskTier = 1

// ErrClosed is the error for a request to a closed cache.
var ErrClosed = errors.New("kvcache: closed")

// Cache is safe for concurrent use.
type Cache struct {
	config  Config
	tracker *tiering.MetricsTracker
	disk    *disk // nil without a disk tier, and so is poller
	poller  *jobs.Poller[*transfer]

	// mu is never held during I/O, or while chunks are computed or checked.
	mu       sync.Mutex
	ram      *ram
	latest   recency   // the highest that any chunk has
	arrivals []arrival // within Config.TTL
	tally    Tally
	open     int           // jobs in flight
	drained  chan struct{} // closed when open returns to zero
	overdue  int           // open promotions that a request gave up waiting for
	closed   bool
}

// Tally is what the cache has counted for itself, without the tracker. When
// the cache is idle the two agree.
type Tally struct {
	Requests, RequestedChunks        uint64
	PromptTokens                     uint64
	PrimaryTokens, DiskTokens        uint64
	PrimaryQueries, PrimaryHits      uint64
	DiskQueries, DiskHits            uint64
	ReadBytes, WrittenBytes          uint64
	Promotions, PromotionFailures    uint64
	Cascades, CascadeFailures        uint64
	AllocationFailures               uint64
	DroppedStores, DroppedChunks     uint64
	PromotedUsed, PromotedWasted     uint64
	AbandonedRetries, UncachedChunks uint64
}

// Open makes an empty cache, and a folder of its own if it has a disk tier. It
// also removes the folders that killed processes left in Config.Dir.
func Open(config Config) (*Cache, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	c := &Cache{config: config}
	var err error
	if c.tracker, err = tiering.NewMetricsTracker(config.tracker()); err != nil {
		return nil, err
	}
	c.ram = newRAM(config.PrimaryChunks, c.tracker)
	removeAbandoned(config.Dir)
	if config.DiskChunks == 0 {
		return c, nil
	}
	if c.disk, err = openDisk(config, c.tracker); err != nil {
		return nil, err
	}
	// disk.poll waits for news by itself, so rounds need no pause between them.
	// A back end that charges for each call wants the poller's defaults.
	c.poller, err = jobs.NewPoller(c.disk.poll, jobs.Config{
		MinInterval: time.Nanosecond,
		MaxInterval: time.Millisecond,
		JobTimeout:  config.JobTimeout,
	})
	if err != nil {
		return nil, errors.Join(err, c.disk.close())
	}
	return c, nil
}

// Tracker returns the cache's tracker, to read or export.
func (c *Cache) Tracker() *tiering.MetricsTracker { return c.tracker }

// Tally returns the cache's own counts since Open.
func (c *Cache) Tally() Tally {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tally
}

// Holds returns how many leading keys are in RAM or on disk. It records nothing.
func (c *Cache) Holds(keys []lookup.Key) (chunks int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for chunks < len(keys) && (c.ram.chunks[keys[chunks]] != nil || c.disk != nil && c.disk.slots.holds(keys[chunks])) {
		chunks++
	}
	return chunks
}

// SetFault makes the disk behave as fault says from now on, or until the next
// step of Config.Faults. It does nothing without a disk tier.
func (c *Cache) SetFault(fault Fault) {
	if c.disk != nil {
		c.disk.faults.set(fault)
	}
}

// Clear empties both tiers, as an engine does when its weights change. Chunks
// that a request or a job is using stay.
func (c *Cache) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tally.PromotedWasted += c.ram.clear()
	if c.disk != nil {
		c.disk.slots.clear()
	}
}

// Drain waits until no job is in flight, or ctx ends.
func (c *Cache) Drain(ctx context.Context) error {
	c.mu.Lock()
	open, drained := c.open, c.drained
	c.mu.Unlock()
	if open == 0 {
		return nil
	}
	select {
	case <-drained:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close fails the jobs in flight and removes the files that the cache made. It
// returns even if the disk hangs, and is safe to repeat.
func (c *Cache) Close() error {
	c.mu.Lock()
	again := c.closed
	c.closed = true
	c.mu.Unlock()
	if again || c.disk == nil {
		return nil
	}
	c.poller.Close()
	return c.disk.close()
}
