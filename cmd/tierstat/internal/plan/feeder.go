package plan

import (
	"sync"
	"sync/atomic"

	"github.com/tierstat/tierstat/internal/simulate"
)

// batchKeys makes handing a batch over cheap, and keeps the batch in the CPU's cache.
const batchKeys = 1 << 15

// feeder runs a simulator on a second core, while the first reads the trace.
type feeder struct {
	filling     batch
	full, empty chan batch
	worker      sync.WaitGroup
	failed      atomic.Bool
	// result and err are the worker's until it has ended.
	result simulate.Result
	err    error
}

// batch is some requests, and the memory of their keys.
type batch struct {
	keys     []uint64
	requests []simulate.Request
}

func startFeeder(config simulate.Config) *feeder {
	const batches = 4
	f := &feeder{full: make(chan batch, batches), empty: make(chan batch, batches)}
	for range batches - 1 {
		f.empty <- batch{}
	}
	f.worker.Go(func() { f.result, f.err = f.work(simulate.New(config)) })
	return f
}

func (f *feeder) work(simulator *simulate.Simulator) (_ simulate.Result, err error) {
	for b := range f.full {
		for i := 0; i < len(b.requests) && err == nil; i++ {
			err = simulator.Add(b.requests[i])
		}
		f.failed.Store(err != nil)
		f.empty <- batch{b.keys[:0], b.requests[:0]}
	}
	return simulator.Result(), err
}

// add copies a request. It returns false once the simulator has failed.
func (f *feeder) add(request simulate.Request) bool {
	// A request takes as much memory as so many keys.
	const requestKeys = 6
	b := &f.filling
	b.keys = append(b.keys, request.Keys...)
	request.Keys = b.keys[len(b.keys)-len(request.Keys):]
	if b.requests = append(b.requests, request); len(b.keys)+requestKeys*len(b.requests) >= batchKeys {
		f.full <- *b
		*b = <-f.empty
	}
	return !f.failed.Load()
}

// finish waits for all that was added, and ends the goroutine.
func (f *feeder) finish() (simulate.Result, error) {
	f.full <- f.filling
	close(f.full)
	f.worker.Wait()
	return f.result, f.err
}
