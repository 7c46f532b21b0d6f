package plan

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/tierstat/tierstat/internal/reuse"
)

// batchKeys makes handing a batch over cheap, and keeps the batch in the CPU's cache.
const batchKeys = 1 << 15

var errTooManyBlocks = fmt.Errorf("the trace has more distinct blocks than the limit of %d; take a shorter part of it", reuse.MaxBlocks)

// ranker feeds a reuse.Stack on a second core, while the first reads the trace.
type ranker struct {
	filling     batch
	full, empty chan batch
	worker      sync.WaitGroup
	stack       reuse.Stack
	overflowed  atomic.Bool
}

// batch is the keys of some requests, one request after another.
type batch struct {
	keys    []uint64
	lengths []int
}

func startRanker() *ranker {
	const batches = 4
	r := &ranker{full: make(chan batch, batches), empty: make(chan batch, batches)}
	for range batches - 1 {
		r.empty <- batch{}
	}
	r.worker.Go(r.work)
	return r
}

func (r *ranker) work() {
	// The stack is on this goroutine's own memory until the end, so that the two
	// cores write to no common cache line.
	var stack reuse.Stack
	for b := range r.full {
		keys := b.keys
		for _, length := range b.lengths {
			if stack.Blocks()+length > reuse.MaxBlocks {
				r.overflowed.Store(true)
				break
			}
			stack.Add(keys[:length])
			keys = keys[length:]
		}
		r.empty <- batch{b.keys[:0], b.lengths[:0]}
	}
	r.stack = stack
}

// add copies a request's keys. It returns false once the stack has overflowed.
func (r *ranker) add(keys []uint64) bool {
	r.filling = batch{append(r.filling.keys, keys...), append(r.filling.lengths, len(keys))}
	if len(r.filling.keys)+len(r.filling.lengths) >= batchKeys {
		r.full <- r.filling
		r.filling = <-r.empty
	}
	return !r.overflowed.Load()
}

// finish waits for all that was added, and ends the goroutine.
func (r *ranker) finish() (*reuse.Stack, error) {
	r.full <- r.filling
	close(r.full)
	if r.worker.Wait(); r.overflowed.Load() {
		return nil, errTooManyBlocks
	}
	return &r.stack, nil
}
