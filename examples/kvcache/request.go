package kvcache

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/tiering"
)

// request is one call of ServePrompt.
type request struct {
	*Cache
	ctx      context.Context
	record   tiering.Request
	timer    tiering.Timer
	prompt   Prompt
	position map[lookup.Key]int // in prompt.Keys
	first    recency            // of the prompt's first chunk
}

// Serve is [Cache.ServePrompt] for a prompt of whole chunks and no class.
func (c *Cache) Serve(ctx context.Context, keys []lookup.Key) (Outcome, error) {
	return c.ServePrompt(ctx, Prompt{Keys: keys})
}

// ServePrompt gets a prompt's chunks into RAM. It finds the longest cached
// prefix, promotes the part of it that is on disk, computes the rest and
// cascades that to disk.
//
// Trouble with the disk only makes it compute more. It fails if ctx ends, the
// cache is closed, or a chunk in RAM has changed.
func (c *Cache) ServePrompt(ctx context.Context, prompt Prompt) (Outcome, error) {
	r := &request{Cache: c, ctx: ctx}
	r.prompt, r.position = prompt.normalized()
	if err := r.accept(); err != nil {
		return Outcome{}, err
	}
	keys := r.prompt.Keys
	r.record = c.tracker.NewRequest(ctx)
	defer r.record.Finish()
	r.record.Touch(keys)

	found := r.scan()
	r.record.Allocated()
	outcome := Outcome{Chunks: len(keys), PrimaryHits: len(found.inRAM), DiskHits: len(found.onDisk), Tokens: r.prompt.Tokens}
	if err := r.use(found.inRAM); err != nil {
		return outcome, err
	}
	arrived, err := r.promote(found.onDisk)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return outcome, err // an aborted request stays out of the hit rate
	}

	// A model can use only an unbroken prefix, so a failed load ends it.
	delivered := found.tiers
	if arrived < len(found.onDisk) {
		delivered = delivered[:r.position[found.onDisk[arrived]]]
	}
	outcome.Computed = len(keys) - len(delivered)
	outcome.PrimaryTokens, outcome.DiskTokens = r.served(delivered)
	r.store(len(delivered))
	return outcome, ctx.Err()
}

// accept counts the request and makes its chunks the most recent in both tiers.
func (r *request) accept() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return ErrClosed
	}
	if err := r.ctx.Err(); err != nil {
		return err
	}
	keys := r.prompt.Keys
	r.tally.Requests++
	r.tally.RequestedChunks += uint64(len(keys))
	r.latest += recency(len(keys))
	r.first = r.latest
	r.expire()
	r.ram.touch(keys, r.first)
	if r.disk != nil {
		r.disk.slots.touch(keys, r.first)
	}
	return nil
}

func (r *request) recency(key lookup.Key) recency { return r.first - recency(r.position[key]) }

// served reports what the request really got. delivered has the tier of each
// chunk of the prefix that reached it.
func (r *request) served(delivered []int) (fromRAM, fromDisk int) {
	tokens := make([]int, DiskTier+1)
	for position, tier := range delivered {
		tokens[tier] += r.prompt.tokensAt(position)
	}
	fromRAM, fromDisk = tokens[tiering.Primary], tokens[DiskTier]
	if r.disk == nil {
		tokens = tokens[:DiskTier]
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.record.Served(tiering.Reuse{Tokens: r.prompt.Tokens, Tiers: tokens, Computed: r.prompt.Keys[len(delivered):], Class: r.prompt.Class})
	r.tally.PromptTokens += uint64(r.prompt.Tokens)
	r.tally.PrimaryTokens += uint64(fromRAM)
	r.tally.DiskTokens += uint64(fromDisk)
	return fromRAM, fromDisk
}

// use stands in for the model reading chunks: it checks them, then unpins them.
func (r *request) use(chunks []*chunk) error {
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

// reserve makes room in RAM for the first of keys. The caller holds r.mu.
func (r *request) reserve(keys []lookup.Key) reservation {
	room := r.ram.reserve(keys, r.recency)
	for _, gone := range room.evicted {
		if gone.promoted {
			r.tally.PromotedWasted++
		}
	}
	return room
}

func (r *request) release(chunks []*chunk) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ram.unpin(chunks)
}
