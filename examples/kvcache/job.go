package kvcache

import (
	"context"
	"slices"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/tiering"
)

// job is what promotions and cascades share. The poller calls their Finish
// exactly once: when the disk is done, or on cancellation, time-out or Close.
type job struct {
	cache    *Cache
	record   tiering.Job
	transfer *transfer
}

// submit leaves out the request's context, since a job may outlive its request.
func (j *job) submit(finisher jobs.Finisher) *jobs.Handle {
	c := j.cache
	c.mu.Lock()
	if c.open++; c.open == 1 {
		c.drained = make(chan struct{})
	}
	c.mu.Unlock()
	j.transfer.queue.push(j.transfer)
	return c.poller.Submit(context.Background(), j.transfer, finisher)
}

// finish needs the cache's lock.
func (j *job) finish(result jobs.Result, pinned []*chunk) {
	j.transfer.queue.withdraw(j.transfer) // if the disk never got to it
	j.record.Finish(result)
	c := j.cache
	c.ram.unpin(pinned)
	if c.open--; c.open == 0 {
		close(c.drained)
	}
}

// promotion reads a batch of chunks from the disk into RAM.
type promotion struct {
	job
	batch  batch
	handle *jobs.Handle

	// The cache's lock guards these.
	finished bool
	late     bool // counted in Cache.overdue
	landed   int
}

func (r request) startPromotion(b batch) *promotion {
	p := &promotion{batch: b, job: job{
		cache:    r.Cache,
		record:   r.record.StartPromotion(DiskTier, len(b.chunks)),
		transfer: &transfer{queue: r.disk.reads, keys: keysOf(b.chunks), contents: make([]content, len(b.chunks))},
	}}
	p.handle = p.submit(p)
	return p
}

func (p *promotion) Finish(result jobs.Result) {
	c := p.cache
	c.reportFailure("promotion", result.Err)
	c.mu.Lock()
	defer c.mu.Unlock()
	p.finished, p.landed = true, len(p.batch.chunks)
	c.tally.Promotions++
	if result.Err != nil {
		p.landed = result.Landed
		c.tally.PromotionFailures++
	}
	if p.late {
		c.overdue--
	}
	c.tally.ReadBytes += c.bytes(p.landed)
	c.ram.settle(p.batch, p.transfer.contents[:p.landed])
	c.tracker.ChunksPromoted(DiskTier, p.transfer.keys[:p.landed])
	p.finish(result, p.batch.chunks)
}

// cascade writes chunks from RAM to the disk.
type cascade struct {
	job
	chunks []*chunk
}

// startCascade takes over the pins of newly computed chunks. It returns nil if
// the disk needs none of them, or backpressure refuses the store.
func (r request) startCascade(chunks []*chunk) *jobs.Handle {
	if r.disk == nil {
		r.release(chunks)
		return nil
	}
	fresh := slices.DeleteFunc(slices.Clone(chunks), func(c *chunk) bool { return r.disk.slots.touch(c.key) })
	admitted := len(fresh) > 0 && r.tracker.AdmitStore(DiskTier, len(fresh))

	r.mu.Lock()
	if admitted {
		r.ram.pin(fresh...)
	} else if len(fresh) > 0 {
		r.tally.DroppedStores++
		r.tally.DroppedChunks += uint64(len(fresh))
	}
	r.ram.unpin(chunks)
	r.mu.Unlock()
	if !admitted {
		return nil
	}

	contents := make([]content, len(fresh))
	for i, c := range fresh {
		contents[i] = c.content
	}
	s := &cascade{chunks: fresh, job: job{
		cache:    r.Cache,
		record:   r.record.StartCascade(DiskTier, len(fresh)),
		transfer: &transfer{queue: r.disk.writes, keys: keysOf(fresh), contents: contents},
	}}
	return s.submit(s)
}

func (s *cascade) Finish(result jobs.Result) {
	c := s.cache
	c.reportFailure("cascade", result.Err)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tally.Cascades++
	if result.Err != nil {
		c.tally.CascadeFailures++
	} else {
		c.tally.WrittenBytes += c.bytes(len(s.chunks))
	}
	s.finish(result, s.chunks)
}

func (c *Cache) reportFailure(kind string, err error) {
	if err != nil && c.config.OnJobFailure != nil {
		c.config.OnJobFailure(kind, err)
	}
}

func (c *Cache) bytes(chunks int) uint64 { return uint64(chunks) * uint64(c.config.ChunkBytes) }
