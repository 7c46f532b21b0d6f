package kvcache

import (
	"slices"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/tiering"
)

// cascade writes chunks from RAM to the disk, and pins them until it ends.
type cascade struct {
	job
	chunks []*chunk
}

// startCascade takes chunks that the caller has pinned. It returns nil if the
// disk needs none of them, or backpressure refuses the store.
func (r *request) startCascade(chunks []*chunk) *jobs.Handle {
	if r.disk == nil {
		return nil
	}
	fresh := slices.DeleteFunc(slices.Clone(chunks), func(c *chunk) bool { return r.disk.slots.holds(c.key) })
	if len(fresh) == 0 {
		return nil
	}
	if !r.tracker.AdmitStore(DiskTier, len(fresh)) {
		r.disk.slots.neverStored(keysOf(fresh), tiering.Refused)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.tally.DroppedStores++
		r.tally.DroppedChunks += uint64(len(fresh))
		return nil
	}

	parcels := make([]parcel, len(fresh))
	r.mu.Lock()
	r.ram.pin(fresh...)
	for i, c := range fresh {
		parcels[i] = parcel{key: c.key, used: c.used, content: c.content}
	}
	r.mu.Unlock()
	s := &cascade{chunks: fresh, job: job{
		cache:    r.Cache,
		kind:     "cascade",
		record:   r.record.StartCascade(DiskTier, len(fresh)),
		transfer: &transfer{queue: r.disk.writes, parcels: parcels},
	}}
	return s.submit(s)
}

func (s *cascade) Finish(result jobs.Result) {
	c := s.cache
	s.reportFailure(result.Err)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tally.Cascades++
	if result.Err != nil {
		c.tally.CascadeFailures++
		c.disk.slots.neverStored(keysOf(s.chunks), tiering.Failed)
	}
	// The disk skips chunks that it has, and a failed store may have written some.
	written := c.bytes(int(s.transfer.moved.Load()))
	c.tally.WrittenBytes += written
	s.finish(result.WithBytes(int64(written)), s.chunks)
}
