package kvcache

import (
	"context"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/tiering"
)

// job is what promotions and cascades share. The poller calls their Finish
// exactly once: when the disk is done, or on cancellation, time-out or Close.
type job struct {
	cache    *Cache
	kind     string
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

// finish ends the job and unpins its chunks. The caller holds the cache's lock.
func (j *job) finish(result jobs.Result, pinned []*chunk) {
	j.transfer.queue.withdraw(j.transfer) // if the disk never got to it
	j.record.Finish(result)
	c := j.cache
	c.ram.unpin(pinned)
	if c.open--; c.open == 0 {
		close(c.drained)
	}
}

func (j *job) reportFailure(err error) {
	if report := j.cache.config.OnJobFailure; err != nil && report != nil {
		report(j.kind, err)
	}
}

func (c *Cache) bytes(chunks int) uint64 { return uint64(chunks) * uint64(c.config.ChunkBytes) }
