package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/jobs"
)

// transfers is a back end on which each transfer ends at a set time. A call to it
// is free, which favours whoever makes the most calls.
type transfers struct {
	ends   []time.Time
	delays []time.Duration // from each end until it was noticed
	calls  atomic.Int64
	open   sync.WaitGroup
}

// startTransfers begins n transfers that each take between longest/10 and longest.
func startTransfers(n int, longest time.Duration, seed uint64) *transfers {
	t := &transfers{delays: make([]time.Duration, n)}
	rng, now := rand.New(rand.NewPCG(seed, 2)), time.Now()
	for range n {
		t.ends = append(t.ends, now.Add(time.Duration(float64(longest)*(0.1+0.9*rng.Float64()))))
	}
	t.open.Add(n)
	return t
}

func (t *transfers) poll(_ context.Context, open []int) (map[int]jobs.Result, error) {
	t.calls.Add(1)
	var done map[int]jobs.Result
	now := time.Now()
	for _, id := range open {
		if now.After(t.ends[id]) {
			if done == nil {
				done = map[int]jobs.Result{}
			}
			done[id] = jobs.Result{}
		}
	}
	return done, nil
}

type transfer struct {
	*transfers
	id int
}

func (t transfer) Finish(jobs.Result) {
	t.delays[t.id] = time.Since(t.ends[t.id])
	t.open.Done()
}

func followWithPoller(b *testing.B, t *transfers) {
	poller, err := jobs.NewPoller(t.poll, jobs.Config{})
	require.NoError(b, err)
	defer poller.Close()
	for id := range t.ends {
		poller.Submit(b.Context(), id, transfer{t, id})
	}
	t.open.Wait()
}

// followWithGoroutines polls each job at the poller's fastest rate.
func followWithGoroutines(b *testing.B, t *transfers) {
	ctx := b.Context()
	for id := range t.ends {
		go func() {
			ticker := time.NewTicker(5 * time.Millisecond)
			defer ticker.Stop()
			for range ticker.C {
				if done, _ := t.poll(ctx, []int{id}); len(done) > 0 {
					transfer{t, id}.Finish(done[id])
					return
				}
			}
		}()
	}
	t.open.Wait()
}

// BenchmarkPolling follows one batch of transfers to its end in each iteration.
// Its results are the back-end calls per batch and the delay in noticing an end.
func BenchmarkPolling(b *testing.B) {
	for _, open := range []int{1, 100, 10_000} {
		for _, way := range []struct {
			name   string
			follow func(*testing.B, *transfers)
		}{{"poller", followWithPoller}, {"goroutine-per-job", followWithGoroutines}} {
			b.Run(fmt.Sprintf("jobs=%d/%s", open, way.name), func(b *testing.B) {
				var calls int64
				var delays []time.Duration
				for b.Loop() {
					t := startTransfers(open, 250*time.Millisecond, uint64(len(delays)))
					way.follow(b, t)
					calls, delays = calls+t.calls.Load(), append(delays, t.delays...)
				}
				slices.Sort(delays)
				b.ReportMetric(0, "ns/op") // the transfers set the pace
				b.ReportMetric(float64(calls)/float64(b.N), "calls/op")
				b.ReportMetric(delays[len(delays)/2].Seconds()*1e3, "p50-delay-ms")
				b.ReportMetric(delays[len(delays)*99/100].Seconds()*1e3, "p99-delay-ms")
			})
		}
	}
}
