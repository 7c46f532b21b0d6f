package race

import (
	"context"
	"iter"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/tiering"
)

// HoldUps reads a 16-tier tracker every 10 ms while another core records
// without pause. For each kind of read it yields, in ascending order, the
// slowest recording call that overlapped each one. Reading another tracker is
// the control: it shares the machine and the garbage collector, but no lock.
func HoldUps(duration time.Duration) iter.Seq2[string, []time.Duration] {
	return func(yield func(string, []time.Duration) bool) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
		recorded, other := newBusyTracker(16), newBusyTracker(16)
		registry, otherRegistry := trackerRegistry(recorded), trackerRegistry(other)
		for _, reader := range []struct {
			name string
			read func()
		}{
			{"TakeStats", func() { recorded.TakeStats() }},
			{"TakeStats of another tracker", func() { other.TakeStats() }},
			{"Scrape", func() { scrape(registry) }},
			{"Scrape of another tracker", func() { scrape(otherRegistry) }},
		} {
			if !yield(reader.name, slowestCalls(recorded.MetricsTracker, reader.read, duration)) {
				return
			}
		}
	}
}

func slowestCalls(tracker *tiering.MetricsTracker, read func(), duration time.Duration) (slowest []time.Duration) {
	const pause = 10 * time.Millisecond
	var phase atomic.Int64 // odd during a read
	slowest = make([]time.Duration, max(1, duration/pause))
	go func() {
		for range slowest {
			time.Sleep(pause)
			phase.Add(1)
			read()
			phase.Add(1)
		}
	}()
	epoch := time.Now()
	timed := func(call func()) {
		before, began := phase.Load(), time.Since(epoch)
		call()
		if took := time.Since(epoch) - began; before%2 == 1 || phase.Load() != before {
			slowest[before/2] = max(slowest[before/2], took)
		}
	}
	for phase.Load() < 2*int64(len(slowest)) {
		var request tiering.Request
		var job tiering.Job
		timed(func() { request = tracker.NewRequest(context.Background()) })
		for key := range lookup.Key(20) {
			timed(func() { request.Lookup(int(key%4), key, lookup.Hit, time.Microsecond) })
		}
		timed(func() { job = request.StartPromotion(1, jobChunks) })
		timed(func() { job.Finish(jobs.Result{}) })
		timed(func() { tracker.AdmitStore(1, jobChunks) })
		timed(request.Finish)
	}
	slices.Sort(slowest)
	return slowest
}
