package kvcache

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/tiering"
)

// Outcome says where a request's chunks came from.
type Outcome struct {
	// Chunks is the number of distinct keys.
	Chunks int `json:"chunks"`
	// PrimaryHits and DiskHits are what the prefix scan found.
	PrimaryHits int `json:"primary_hits"`
	DiskHits    int `json:"disk_hits"`
	// Computed is the chunks after the prefix, and the disk hits that did not
	// arrive in time.
	Computed int `json:"computed"`
}

// request is one call of Serve.
type request struct {
	*Cache
	ctx    context.Context
	record tiering.Request
}

// Serve gets a prompt's chunks into RAM. It finds the longest cached prefix of
// keys, promotes the part of it that is on disk, computes the rest and cascades
// that to disk. A key that repeats counts once.
//
// Trouble with the disk only makes it compute more. It fails if ctx ends, the
// cache is closed, or a chunk in RAM has changed.
func (c *Cache) Serve(ctx context.Context, keys []lookup.Key) (Outcome, error) {
	keys = distinct(keys)
	if err := c.accept(ctx, len(keys)); err != nil {
		return Outcome{}, err
	}
	r := request{Cache: c, ctx: ctx, record: c.tracker.NewRequest(ctx)}
	defer r.record.Finish()
	r.record.Touch(keys)

	inRAM, onDisk := r.scan(keys)
	r.record.Allocated()
	outcome := Outcome{Chunks: len(keys), PrimaryHits: len(inRAM), DiskHits: len(onDisk)}
	if err := r.use(inRAM); err != nil {
		return outcome, err
	}
	lost, err := r.promote(onDisk)
	if err != nil {
		return outcome, err
	}
	missing := slices.Concat(lost, keys[len(inRAM)+len(onDisk):])
	outcome.Computed = len(missing)
	r.store(missing)
	return outcome, ctx.Err()
}

func (c *Cache) accept(ctx context.Context, chunks int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	c.tally.Requests++
	c.tally.RequestedChunks += uint64(chunks)
	return nil
}

// scan finds the cached prefix of keys, and pins the part that is in RAM.
func (r request) scan(keys []lookup.Key) (inRAM []*chunk, onDisk []lookup.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, key := range keys {
		found, result := r.askRAM(key)
		switch {
		case result == lookup.Hit:
			inRAM = append(inRAM, found)
			if r.disk != nil {
				r.disk.slots.touch(key) // or the hottest chunks would age out of the disk
			}
		case result == lookup.Miss && r.disk != nil && r.askDisk(key) == lookup.Hit:
			onDisk = append(onDisk, key)
		default:
			return inRAM, onDisk
		}
	}
	return inRAM, onDisk
}

// askRAM pins the chunk on a hit. If another request is bringing the chunk in,
// it lets go of r.mu to wait for that, and asks again.
func (r request) askRAM(key lookup.Key) (*chunk, lookup.Result) {
	retried := false
	for patient := true; ; {
		start := r.startClock()
		found := r.ram.chunks[key]
		result := lookup.Hit
		switch {
		case found == nil:
			result = lookup.Miss
		case found.arriving != nil && found.promoted:
			result, retried = lookup.Retry, true // the promotion may yet fail
		case found.arriving != nil:
			result = lookup.HitPending
		}
		r.record.Lookup(tiering.Primary, key, result, elapsed(start))

		switch {
		case result == lookup.Hit:
			r.ram.pin(found)
			r.tally.PrimaryHits++
			fallthrough
		case result == lookup.Miss:
			r.tally.PrimaryQueries++
			return found, result
		case !patient || result == lookup.Retry && r.overdue > 0:
			if retried {
				r.tally.AbandonedRetries++
			}
			return nil, result
		}
		arriving := found.arriving
		r.mu.Unlock()
		patient = r.await(arriving, r.config.Patience)
		r.mu.Lock()
	}
}

// askDisk answers Retry while the disk is overdue with a promotion, and the
// scan does not wait for it: one slow read must not hold up every request.
func (r request) askDisk(key lookup.Key) lookup.Result {
	start := r.startClock()
	result := lookup.Miss
	if r.disk.slots.touch(key) {
		result = lookup.Hit
		if r.overdue > 0 {
			result = lookup.Retry
		}
	}
	r.record.Lookup(DiskTier, key, result, elapsed(start))

	switch result {
	case lookup.Retry:
		r.tally.AbandonedRetries++
		if r.ram.pinnedFull() {
			r.allocationFailed() // a disk that answered would not have helped
		}
	case lookup.Hit:
		r.tally.DiskHits++
		fallthrough
	default:
		r.tally.DiskQueries++
	}
	return result
}

// startClock skips the clock for a request that the tracker will not time.
func (r request) startClock() time.Time {
	if r.record.Timed() {
		return time.Now()
	}
	return time.Time{}
}

func elapsed(start time.Time) time.Duration {
	if start.IsZero() {
		return 0
	}
	return time.Since(start)
}

// use stands in for the model reading chunks: it checks them, then unpins them.
func (r request) use(chunks []*chunk) error {
	damaged := slices.IndexFunc(chunks, func(c *chunk) bool { return !c.content.intact() })

	r.mu.Lock()
	defer r.mu.Unlock()
	r.tracker.ChunksUsed(keysOf(chunks))
	for _, c := range chunks {
		if c.promoted {
			c.promoted = false
			r.tally.PromotedUsed++
		}
	}
	r.ram.unpin(chunks)
	if damaged >= 0 {
		return fmt.Errorf("kvcache: chunk %d changed in RAM", chunks[damaged].key)
	}
	return nil
}

// promote brings keys up from the disk and uses them, as many at a time as RAM
// has room for. It returns those that it could not get.
func (r request) promote(keys []lookup.Key) (lost []lookup.Key, err error) {
	for len(keys) > 0 && r.ctx.Err() == nil {
		r.mu.Lock()
		b, rest := r.reserve(keys)
		for _, c := range b.chunks {
			c.promoted = true
		}
		r.ram.pin(b.chunks...) // the reservation's pin is the job's; this one is ours
		if len(b.chunks) == 0 && len(rest) > 0 {
			r.allocationFailed()
		}
		r.mu.Unlock()
		if len(b.chunks) == 0 {
			return rest, nil
		}

		landed := r.awaitPromotion(r.startPromotion(b))
		err := r.use(b.chunks[:landed])
		if err != nil || landed < len(b.chunks) {
			r.release(b.chunks[landed:])
			return append(keysOf(b.chunks[landed:]), rest...), err
		}
		keys = rest
	}
	return keys, nil
}

// awaitPromotion returns how many chunks came in time. A promotion that is
// late goes on without the request, for later ones to use.
func (r request) awaitPromotion(p *promotion) (landed int) {
	if !r.awaitJob(p.handle, r.patience(p.batch)) && r.ctx.Err() != nil {
		p.handle.Cancel()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !p.finished {
		p.late = true
		r.overdue++
	}
	return p.landed
}

// store computes keys and cascades them, as many at a time as RAM has room for.
func (r request) store(keys []lookup.Key) {
	const (
		// With more jobs than this in flight a request gives its cascade a head
		// start, so that a flat-out load does not outrun a healthy disk.
		busyJobs  = 16
		headStart = 50 * time.Millisecond
	)
	for len(keys) > 0 && r.ctx.Err() == nil {
		r.mu.Lock()
		b, rest := r.reserve(keys)
		busy := r.open > busyJobs
		if len(b.chunks) == 0 { // no room: the rest is computed and not kept
			r.tally.UncachedChunks += uint64(len(rest))
			rest = nil
		}
		r.mu.Unlock()

		contents := r.prefill(keys[:len(keys)-len(rest)], b.chunks)
		r.mu.Lock()
		r.ram.settle(b, contents)
		r.mu.Unlock()
		r.release(b.chunks[len(contents):])

		switch cascade := r.startCascade(b.chunks[:len(contents)]); {
		case cascade == nil:
		case len(rest) > 0: // which needs the room that this cascade pins
			r.awaitJob(cascade, r.patience(b))
		case busy || r.config.Synchronous:
			r.awaitJob(cascade, headStart)
		}
		keys = rest
	}
}

// prefill computes keys until the request is cancelled, and returns the contents
// of the reserved ones. The others take their time too, or a cache with no room
// would be the fastest.
func (r request) prefill(keys []lookup.Key, reserved []*chunk) []content {
	contents := make([]content, 0, len(reserved))
	for _, key := range keys {
		if r.ctx.Err() != nil {
			break
		}
		computed := compute(key, r.config.ChunkBytes)
		if next := len(contents); next < len(reserved) && reserved[next].key == key {
			contents = append(contents, computed)
		}
	}
	return contents
}

// reserve needs c.mu, which also keeps the tracker's view of evictions and
// promotions in the order in which they happened.
func (c *Cache) reserve(keys []lookup.Key) (b batch, rest []lookup.Key) {
	b, evicted, rest := c.ram.reserve(keys)
	c.tracker.ChunksEvicted(keysOf(evicted))
	for _, gone := range evicted {
		if gone.promoted {
			c.tally.PromotedWasted++
		}
	}
	return b, rest
}

// allocationFailed needs c.mu.
func (c *Cache) allocationFailed() {
	c.tracker.PromotionAllocationFailed()
	c.tally.AllocationFailures++
}

func (c *Cache) release(chunks []*chunk) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ram.unpin(chunks)
}

func (c *Cache) patience(b batch) time.Duration {
	const perMiB = 10 * time.Millisecond
	return c.config.Patience + time.Duration(c.bytes(len(b.chunks))>>20)*perMiB
}

// awaitJob reports whether the job ended in time. A synchronous cache has no
// limit but the job's own.
func (r request) awaitJob(job *jobs.Handle, limit time.Duration) bool {
	if !r.config.Synchronous {
		return r.await(job.Done(), limit)
	}
	select {
	case <-job.Done():
		return true
	case <-r.ctx.Done():
		return false
	}
}

func (r request) await(event <-chan struct{}, limit time.Duration) bool {
	select {
	case <-event:
		return true
	case <-r.ctx.Done():
	case <-time.After(limit):
	}
	return false
}

// distinct returns the first of each key, in order, and leaves keys alone.
func distinct(keys []lookup.Key) []lookup.Key {
	seen := make(map[lookup.Key]struct{}, len(keys))
	return slices.DeleteFunc(slices.Clone(keys), func(key lookup.Key) bool {
		_, again := seen[key]
		seen[key] = struct{}{}
		return again
	})
}
