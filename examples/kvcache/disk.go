package kvcache

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/tiering"
)

// disk is the secondary tier. Like many storage back ends it takes transfers
// and has no callback, only poll. A fixed number of workers do the I/O, so a
// hung disk collects no goroutines.
type disk struct {
	slots         *slots
	faults        *injector
	reads, writes *queue        // separate, so that a request never waits behind stores
	news          chan struct{} // signalled when a transfer ends
	stop          context.CancelFunc
	workers       sync.WaitGroup
}

func openDisk(config Config, tracker *tiering.MetricsTracker) (*disk, error) {
	slots, err := openSlots(config, tracker)
	if err != nil {
		return nil, fmt.Errorf("disk tier: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	d := &disk{
		slots: slots, faults: newInjector(config.Faults),
		reads: newQueue(), writes: newQueue(), news: make(chan struct{}, 1), stop: stop,
	}
	d.workers.Go(func() { d.faults.follow(ctx) })
	// A write in progress holds a slot, so there are never more writers than slots.
	for range min(4, config.DiskChunks) {
		d.workers.Go(func() { d.work(ctx, d.reads, slots.read) })
		d.workers.Go(func() { d.work(ctx, d.writes, slots.write) })
	}
	return d, nil
}

func (d *disk) work(ctx context.Context, q *queue, move func(*parcel) (bool, error)) {
	for t := q.take(); t != nil; t = q.take() {
		start := time.Now()
		result := jobs.Result{Err: d.faults.strike(ctx, q == d.writes)}
		for i := 0; result.Err == nil && i < len(t.parcels); i++ {
			var moved bool
			if moved, result.Err = move(&t.parcels[i]); moved {
				t.moved.Add(1)
			}
		}
		if result.Err != nil && q == d.reads {
			result.Landed = int(t.moved.Load())
		}
		result.TransferTime = time.Since(start)
		t.result.Store(&result)
		select {
		case d.news <- struct{}{}:
		default:
		}
	}
}

// poll is the poller's back end. It returns the transfers that are done. If none
// is, it waits a moment for news, as io_getevents does.
func (d *disk) poll(ctx context.Context, open []*transfer) (map[*transfer]jobs.Result, error) {
	done := finished(open)
	if len(done) > 0 {
		return done, nil
	}
	select {
	case <-d.news:
	case <-ctx.Done():
	case <-time.After(time.Second):
	}
	return finished(open), nil
}

func finished(open []*transfer) map[*transfer]jobs.Result {
	done := map[*transfer]jobs.Result{}
	for _, t := range open {
		if result := t.result.Load(); result != nil {
			done[t] = *result
		}
	}
	return done
}

// close gives up on a disk that really hangs, where no call can be interrupted.
func (d *disk) close() error {
	const limit = 10 * time.Second
	d.stop()
	d.reads.close()
	d.writes.close()
	removed := make(chan error, 1)
	go func() {
		err := d.slots.remove() // closing the files first cuts long transfers short
		d.workers.Wait()
		removed <- err
	}()
	select {
	case err := <-removed:
		return err
	case <-time.After(limit):
		return fmt.Errorf("disk tier: no answer in %v; %s may be left behind", limit, d.slots.path)
	}
}
