package kvcache

import (
	"time"

	"github.com/tierstat/tierstat/jobs"
)

// patience is how long a request waits for a transfer of so many chunks.
func (r *request) patience(chunks int) time.Duration {
	const perMiB = 10 * time.Millisecond
	return r.config.Patience + time.Duration(r.bytes(chunks)>>20)*perMiB
}

// awaitJob reports whether the job ended in time. A synchronous cache has no
// limit but the job's own.
func (r *request) awaitJob(job *jobs.Handle, limit time.Duration) bool {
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

// awaitChunk waits for a chunk that another request is bringing in, and reports
// whether its fate is known. The caller holds r.mu, which the wait lets go of.
func (r *request) awaitChunk(c *chunk) bool {
	arriving := c.arriving
	r.mu.Unlock()
	defer r.mu.Lock()
	return r.await(arriving, r.config.Patience)
}

func (r *request) await(event <-chan struct{}, limit time.Duration) bool {
	select {
	case <-event:
		return true
	case <-r.ctx.Done():
	case <-time.After(limit):
	}
	return false
}
