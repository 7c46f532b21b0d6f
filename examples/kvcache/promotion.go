package kvcache

import (
	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
)

// promotion reads chunks from the disk into the room that was reserved for them.
type promotion struct {
	job
	room reservation

	// The cache's lock guards these.
	finished bool
	late     bool // counted in Cache.overdue
}

// promote brings keys up from the disk and uses them, as many at a time as RAM
// has room for. It returns how many arrived before the first that did not.
func (r *request) promote(keys []lookup.Key) (arrived int, err error) {
	for arrived < len(keys) && r.ctx.Err() == nil {
		r.mu.Lock()
		room := r.reserve(keys[arrived:])
		for _, c := range room.empty {
			c.promoted = true
		}
		r.ram.pin(room.empty...) // for the job, which may outlive the request
		if len(room.held) == 0 {
			r.allocationFailed()
		}
		r.mu.Unlock()

		if len(room.empty) > 0 {
			r.load(room)
		}
		ready := r.awaitContents(room.held)
		r.release(room.held[ready:])
		arrived += ready
		if err := r.use(room.held[:ready]); err != nil || ready == 0 || ready < len(room.held) {
			return arrived, err
		}
	}
	return arrived, nil
}

// load starts a promotion and waits for it. One that is late goes on without
// the request, for later ones to use.
func (r *request) load(room reservation) {
	parcels := make([]parcel, len(room.empty))
	for i, c := range room.empty {
		parcels[i].key = c.key
	}
	p := &promotion{room: room, job: job{
		cache:    r.Cache,
		kind:     "promotion",
		record:   r.record.StartPromotion(DiskTier, len(parcels)),
		transfer: &transfer{queue: r.disk.reads, parcels: parcels},
	}}
	if handle := p.submit(p); !r.awaitJob(handle, r.patience(len(parcels))) && r.ctx.Err() != nil {
		handle.Cancel()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !p.finished {
		p.late = true
		r.overdue++
	}
}

// awaitContents returns how many of the leading chunks have their contents.
// Another request may still be loading some, and is waited for unless the disk
// is overdue.
func (r *request) awaitContents(chunks []*chunk) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, c := range chunks {
		if c.arriving != nil && r.overdue == 0 {
			r.awaitChunk(c)
		}
		if c.arriving != nil {
			return i
		}
	}
	return len(chunks)
}

func (p *promotion) Finish(result jobs.Result) {
	c := p.cache
	p.reportFailure(result.Err)
	c.mu.Lock()
	defer c.mu.Unlock()
	landed := len(p.room.empty)
	c.tally.Promotions++
	if result.Err != nil {
		landed = result.Landed
		c.tally.PromotionFailures++
	}
	if p.finished = true; p.late {
		c.overdue--
	}
	c.tally.ReadBytes += c.bytes(landed)
	contents := make([]content, landed)
	for i := range contents {
		contents[i] = p.transfer.parcels[i].content
	}
	c.ram.settle(p.room, contents)
	c.tracker.ChunksPromoted(DiskTier, keysOf(p.room.empty[:landed]))
	p.finish(result, p.room.empty)
}

// allocationFailed counts a promotion that found no room. The caller holds c.mu.
func (c *Cache) allocationFailed() {
	c.tracker.PromotionAllocationFailed()
	c.tally.AllocationFailures++
}
