package load

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/examples/workload"
	"github.com/tierstat/tierstat/internal/testkit/testenv"
)

type targetFunc func(context.Context) error

func (f targetFunc) Serve(ctx context.Context, _ workload.Request, _ TraceID) (Origin, error) {
	return Primary, f(ctx)
}

func nothing(context.Context) error { return nil }

func hung(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func taking(d time.Duration) targetFunc {
	return func(context.Context) error {
		time.Sleep(d)
		return nil
	}
}

// limited ends a source after some requests.
type limited struct {
	workload.Source
	left int
}

func (l *limited) Next() (workload.Request, error) {
	if l.left--; l.left < 0 {
		return workload.Request{}, io.EOF
	}
	return l.Source.Next()
}

func newRunner(plan Plan, source workload.Source, target targetFunc) *Runner {
	if plan.Shape == "" {
		plan.Shape = Constant
	}
	if plan.Timeout == 0 {
		plan.Timeout = time.Minute
	}
	return &Runner{Plan: plan, Source: source, Target: target, Recorder: NewRecorder(plan.OpenLoop())}
}

func run(t *testing.T, plan Plan, source workload.Source, target targetFunc) (result Result) {
	synctest.Test(t, func(t *testing.T) {
		var err error
		result, err = newRunner(plan, source, target).Run(t.Context(), t.Context())
		require.NoError(t, err)
	})
	return result
}

func after(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func planned(result Result) (counts []int64) {
	for _, second := range result.History {
		counts = append(counts, second.Planned)
	}
	return counts
}

func causes(result Result) map[string]int64 {
	counts := map[string]int64{}
	for _, f := range result.Failures {
		counts[f.Cause] = f.Count
	}
	return counts
}

func TestOpenLoopFollowsItsShape(t *testing.T) {
	for shape, want := range map[Shape][]int64{
		Constant: {100, 100, 100, 100},
		Ramp:     {10, 30, 50, 70, 90},
		Ladder:   {25, 50, 75, 100},
		Spike:    {20, 20, 100, 20, 20},
	} {
		duration := time.Duration(len(want)) * time.Second
		result := run(t, Plan{Duration: duration, Users: 4, Rate: 100, Shape: shape}, workload.Chat(1), nothing)
		assert.Equal(t, want, planned(result), shape)
		assert.Equal(t, duration, result.Elapsed)
	}
}

func TestClosedLoopFollowsItsShape(t *testing.T) {
	for shape, users := range map[Shape][]int{
		Constant: {20, 20},
		Ladder:   {5, 10, 15, 20},
		Spike:    {4, 4, 20, 4, 4},
		Ramp:     {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20},
	} {
		plan := Plan{Duration: time.Duration(len(users)) * time.Second, Users: 20, Shape: shape}
		counts := planned(run(t, plan, workload.Chat(1), taking(100*time.Millisecond)))
		require.Len(t, counts, len(users))
		for second, want := range users {
			assert.EqualValues(t, 10*want, counts[second], "%s, second %d", shape, second)
			assert.Equal(t, want, plan.UsersAt(time.Duration(second)*time.Second+time.Second/2))
		}
	}
}

func TestRateIsOverTheWholeDuration(t *testing.T) {
	assert.Equal(t, 1.0, run(t, Plan{Duration: 3 * time.Second, Users: 1, Rate: 1}, workload.Chat(1), nothing).Total.Rate)
}

func TestTracePlaysAtAMultipleOfItsPace(t *testing.T) {
	var trace strings.Builder
	for _, ms := range []int{5000, 7000, 6000, 12000} {
		fmt.Fprintf(&trace, `{"timestamp": %d, "hash_ids": [1]}`+"\n", ms)
	}
	result := run(t, Plan{Users: 1, Speed: 2}, newTrace(strings.NewReader(trace.String())), nothing)
	assert.Equal(t, []int64{1, 2, 0, 1}, planned(result))
	assert.Zero(t, result.Total.Max, "a timestamp that goes back is no delay")
}

func TestOpenLoopCountsAStallAgainstEveryRequestBehindIt(t *testing.T) {
	var calls atomic.Int64
	result := run(t, Plan{Duration: 4 * time.Second, Users: 1, Rate: 100}, workload.Chat(1), func(context.Context) error {
		if calls.Add(1) == 1 {
			time.Sleep(2 * time.Second)
		}
		return nil
	})
	// Half of the requests wait, evenly from 2 s down to nothing.
	assert.EqualValues(t, 400, result.Total.Requests)
	assert.Zero(t, result.Total.Failures)
	assert.InDelta(t, 1000, result.Total.P75, 11)
	service := result.Operations[len(result.Operations)-1]
	assert.Equal(t, Service, service.Name)
	assert.Zero(t, service.P99)
}

func TestEveryPlannedRequestIsCountedWhenTheTargetHangs(t *testing.T) {
	result := run(t, Plan{Duration: 10 * time.Second, Users: 2, Rate: 100, Timeout: 3 * time.Second}, workload.Chat(1), hung)
	assert.EqualValues(t, 1000, result.Total.Requests)
	assert.EqualValues(t, 1000, result.Total.Failures)
	assert.Equal(t, 12*time.Second, result.Elapsed.Round(time.Second))
	counts := causes(result)
	assert.EqualValues(t, 8, counts["no answer within -timeout 3s"])
	assert.Positive(t, counts[errBacklog.Error()])
	assert.Positive(t, counts[errRunOver.Error()])
}

func TestEachRequestHasATimeoutOfItsOwn(t *testing.T) {
	var calls int
	result := run(t, Plan{Users: 1, Timeout: time.Second}, &limited{workload.Chat(1), 6}, func(ctx context.Context) error {
		if calls++; calls == 3 {
			return hung(ctx)
		}
		time.Sleep(900 * time.Millisecond)
		return ctx.Err()
	})
	assert.Equal(t, map[string]int64{"no answer within -timeout 1s": 1}, causes(result))
	assert.Equal(t, 5500*time.Millisecond, result.Elapsed)
}

func TestInterruptKeepsWhatWasMeasuredAndWhatWasOverdue(t *testing.T) {
	for hurry, elapsed := range map[time.Duration]time.Duration{time.Hour: 3005, 2100 * time.Millisecond: 2100} {
		synctest.Test(t, func(t *testing.T) {
			var calls atomic.Int64
			runner := newRunner(Plan{Duration: time.Hour, Users: 2, Rate: 100}, workload.Chat(1), func(ctx context.Context) error {
				if calls.Add(1) > 50 {
					return hung(ctx)
				}
				return nil
			})
			result, err := runner.Run(after(t, 2005*time.Millisecond), after(t, hurry))
			require.NoError(t, err)
			assert.Equal(t, elapsed*time.Millisecond, result.Elapsed)
			assert.EqualValues(t, 201, result.Total.Requests)
			assert.Equal(t, map[string]int64{errInterrupted.Error(): 2, errRunOver.Error(): 149}, causes(result))
		})
	}
}

func TestInterruptDoesNotWaitForATargetThatIgnoresIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		var calls atomic.Int64
		result, err := newRunner(Plan{Users: 1}, workload.Chat(1), func(context.Context) error {
			if calls.Add(1) > 5 {
				<-release
			}
			return nil
		}).Run(after(t, time.Second), t.Context())
		require.NoError(t, err)
		assert.EqualValues(t, 5, result.Total.Requests)
	})
}

func TestABadLineEndsTheRunAndKeepsTheRequestsBeforeIt(t *testing.T) {
	trace := newTrace(strings.NewReader("{\"hash_ids\": [1]}\n{\"hash_ids\": [2]}\noops\n"))
	result, err := newRunner(Plan{Duration: time.Hour, Users: 4}, trace, nothing).Run(t.Context(), t.Context())
	require.ErrorContains(t, err, "line 3")
	assert.EqualValues(t, 2, result.Total.Requests)
}

func TestBadPlansAreRefusedByFlag(t *testing.T) {
	for flag, spoil := range map[string]func(*Plan){
		"-duration": func(p *Plan) { p.Duration = -1 },
		"-users":    func(p *Plan) { p.Users = 0 },
		"-rate":     func(p *Plan) { p.Rate = math.NaN() },
		"-speed":    func(p *Plan) { p.Speed = math.Inf(1) },
		"both":      func(p *Plan) { p.Rate, p.Speed = 1, 1 },
		"-timeout":  func(p *Plan) { p.Timeout = 0 },
		"-shape":    func(p *Plan) { p.Shape = Ramp },
	} {
		plan := Plan{Users: 1, Shape: Constant, Timeout: time.Second}
		require.NoError(t, plan.Validate())
		spoil(&plan)
		assert.ErrorContains(t, plan.Validate(), flag)
	}
}

func TestMemoryDoesNotGrowWithRequests(t *testing.T) {
	const early, late = 20_000, 120_000
	var calls int
	heap := map[int]uint64{}
	_, err := newRunner(Plan{Users: 1}, &limited{workload.Chat(1), late}, func(context.Context) error {
		if calls++; calls == early || calls == late {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			heap[calls] = stats.HeapAlloc
		}
		if calls%2 == 0 {
			return fmt.Errorf("cause %d", calls)
		}
		return nil
	}).Run(t.Context(), t.Context())
	require.NoError(t, err)
	assert.Less(t, heap[late], heap[early]+late-early, "under a byte a request")
}

// repeated is an endless file.
type repeated struct {
	text string
	at   int
}

func (r *repeated) Read(p []byte) (int, error) {
	n := copy(p, r.text[r.at:])
	r.at = (r.at + n) % len(r.text)
	return n, nil
}

// BenchmarkOverhead is the whole cost of a request to a target that does
// nothing, making the request included.
func BenchmarkOverhead(b *testing.B) {
	measureWith := func(name string, plan Plan, source func(*testing.B) workload.Source) {
		b.Run(name, func(b *testing.B) {
			runner := newRunner(plan, &limited{source(b), b.N}, nothing)
			b.ReportAllocs()
			b.ResetTimer()
			result, err := runner.Run(b.Context(), b.Context())
			require.NoError(b, err)
			require.EqualValues(b, b.N, result.Total.Requests-result.Total.Failures)
		})
	}
	chat := func(*testing.B) workload.Source { return workload.Chat(1) }
	measureWith("closed/users=1", Plan{Users: 1}, chat)
	measureWith("closed/users=8", Plan{Users: 8}, chat)
	measureWith("closed/users=256", Plan{Users: 256}, chat)
	measureWith("open/users=256", Plan{Users: 256, Rate: 1e12}, chat)
	b.Run("trace/users=8", func(b *testing.B) {
		var requests int64
		var elapsed time.Duration
		for b.Loop() {
			trace, err := openTrace(testenv.Trace(b, "conversation"))
			require.NoError(b, err)
			result, err := newRunner(Plan{Users: 8}, trace, nothing).Run(b.Context(), b.Context())
			require.NoError(b, err)
			require.NoError(b, trace.Close())
			requests, elapsed = requests+result.Total.Requests, elapsed+result.Elapsed
		}
		b.ReportMetric(float64(elapsed)/float64(requests), "ns/op") // of the run itself, per request
	})
	measureWith("trace_past_16MiB/users=8", Plan{Users: 8}, func(b *testing.B) workload.Source {
		trace, err := os.ReadFile(testenv.Trace(b, "conversation"))
		require.NoError(b, err)
		return newTrace(&repeated{text: string(trace)})
	})
}
