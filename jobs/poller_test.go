package jobs_test

import (
	"context"
	"errors"
	"maps"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/tierstat/tierstat/jobs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const ms = time.Millisecond

var errStorage = errors.New("storage is down")

type answer = map[int]jobs.Result

// storage is a back end that records its calls. It reports every transfer that
// it has ever completed, asked about or not.
type storage struct {
	mu    sync.Mutex
	done  answer
	calls []time.Time
	asked []int                       // in the latest call
	fault func(context.Context) error // runs after the answer is fixed
}

func (s *storage) poll(ctx context.Context, open []int) (answer, error) {
	s.mu.Lock()
	s.calls, s.asked = append(s.calls, time.Now()), open
	done, fault := maps.Clone(s.done), s.fault
	s.mu.Unlock()
	if fault != nil {
		if err := fault(ctx); err != nil {
			return nil, err
		}
	}
	return done, nil
}

func (s *storage) complete(id int, result jobs.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.done[id] = result
}

func (s *storage) setFault(fault func(context.Context) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

func (s *storage) callTimes() []time.Time {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls
}

type finishFunc func(jobs.Result)

func (f finishFunc) Finish(r jobs.Result) { f(r) }

// rig is a poller on a storage. When the test ends, it closes the poller and
// checks that every job was finished exactly once, with its handle's result.
type rig struct {
	*jobs.Poller[int]
	*storage
	t      *testing.T
	checks []func()
}

func withPoller(t *testing.T, config jobs.Config, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{storage: &storage{done: answer{}}, t: t}
		var err error
		r.Poller, err = jobs.NewPoller(r.poll, config)
		require.NoError(t, err)
		defer r.Close()
		test(t, r)
		r.Close()
		for _, check := range r.checks {
			check()
		}
	})
}

func (r *rig) submit(ctx context.Context, id int) *jobs.Handle {
	var finished []jobs.Result
	handle := r.Submit(ctx, id, finishFunc(func(result jobs.Result) { finished = append(finished, result) }))
	r.checks = append(r.checks, func() {
		result, _ := handle.Result()
		assert.Equal(r.t, []jobs.Result{result}, finished, "job %d", id)
	})
	return handle
}

func requireOpen(t *testing.T, h *jobs.Handle) {
	t.Helper()
	synctest.Wait()
	result, ended := h.Result()
	require.False(t, ended, "ended with %v", result.Err)
}

func requireEnded(t *testing.T, h *jobs.Handle, want error) {
	t.Helper()
	synctest.Wait()
	result, ended := h.Result()
	require.True(t, ended, "still open")
	require.ErrorIs(t, result.Err, want)
}

func TestTenThousandOpenJobsCostOneCallARound(t *testing.T) {
	withPoller(t, jobs.Config{MinInterval: 10 * ms, MaxInterval: 10 * ms}, func(t *testing.T, r *rig) {
		ids := make([]int, 10_000)
		goroutines := runtime.NumGoroutine()
		for id := range ids {
			ids[id] = id
			r.submit(t.Context(), id)
		}
		assert.Less(t, runtime.NumGoroutine(), goroutines+10)
		time.Sleep(100 * ms)
		assert.Len(t, r.callTimes(), 10)
		assert.Equal(t, ids, r.asked)

		for id := range ids {
			r.complete(id, jobs.Result{})
		}
		time.Sleep(time.Second)
		assert.Len(t, r.callTimes(), 11)
		assert.Zero(t, r.Open())
	})
}

func TestAskingAJobCostsNoCall(t *testing.T) {
	withPoller(t, jobs.Config{MinInterval: time.Minute}, func(t *testing.T, r *rig) {
		h := r.submit(t.Context(), 1)
		for range 1000 {
			requireOpen(t, h)
			ctx, cancel := context.WithTimeout(t.Context(), ms)
			_, err := h.Wait(ctx)
			cancel()
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		assert.Empty(t, r.callTimes())
		assert.Zero(t, testing.AllocsPerRun(100, func() { h.Result() }))
	})
}

func TestAnIdlePollerCostsNoCall(t *testing.T) {
	withPoller(t, jobs.Config{}, func(t *testing.T, r *rig) {
		time.Sleep(time.Hour)
		r.submit(t.Context(), 1).Cancel()
		time.Sleep(time.Hour)
		assert.Empty(t, r.callTimes())

		r.complete(2, jobs.Result{})
		r.submit(t.Context(), 2)
		time.Sleep(time.Hour)
		assert.Len(t, r.callTimes(), 1)
	})
}

func TestRoundsSlowToAFloorAndSpeedUpAfterAChange(t *testing.T) {
	withPoller(t, jobs.Config{}, func(t *testing.T, r *rig) {
		last := time.Now()
		r.submit(t.Context(), 1)
		r.submit(t.Context(), 2)
		time.Sleep(10 * time.Second)
		var pauses []time.Duration
		for _, at := range r.callTimes() {
			pauses, last = append(pauses, at.Sub(last)), at
		}
		assert.IsNonDecreasing(t, pauses)
		assert.Equal(t, 5*ms, pauses[0])
		assert.Equal(t, 250*ms, pauses[len(pauses)-1])

		for name, change := range map[string]func(){
			"submission": func() { r.submit(t.Context(), 3) },
			"completion": func() {
				r.complete(4, jobs.Result{})
				<-r.submit(t.Context(), 4).Done()
			},
		} {
			time.Sleep(10 * time.Second)
			change()
			before := len(r.callTimes())
			time.Sleep(5 * ms)
			assert.Len(t, r.callTimes(), before+1, name)
		}
	})
}

func TestAStreamOfSubmissionsNeitherMultipliesNorStarvesRounds(t *testing.T) {
	withPoller(t, jobs.Config{}, func(t *testing.T, r *rig) {
		for id := range 2000 {
			r.submit(t.Context(), id)
			time.Sleep(100 * time.Microsecond)
		}
		assert.InDelta(t, 200/5, len(r.callTimes()), 1)
	})
}

func TestAJobsErrorDisturbsNoOtherJob(t *testing.T) {
	withPoller(t, jobs.Config{}, func(t *testing.T, r *rig) {
		bad, good, running := r.submit(t.Context(), 1), r.submit(t.Context(), 2), r.submit(t.Context(), 3)
		partial := jobs.Result{Err: errStorage, Landed: 3, TransferTime: ms}
		r.complete(1, partial)
		r.complete(2, jobs.Result{})
		time.Sleep(time.Second)
		requireEnded(t, good, nil)
		requireOpen(t, running)
		require.NoError(t, r.Err())
		result, err := bad.Wait(t.Context())
		assert.Equal(t, partial, result)
		assert.Equal(t, errStorage, err)
	})
}

// faults are the ways in which a call goes wrong. One that ignores its context
// returns when the test ends.
func faults(t *testing.T) map[string]func(context.Context) error {
	return map[string]func(context.Context) error{
		"fails":               func(context.Context) error { return errStorage },
		"panics":              func(context.Context) error { panic("bug") },
		"ends its goroutine":  func(context.Context) error { runtime.Goexit(); return nil },
		"hangs":               func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
		"ignores its context": func(context.Context) error { <-t.Context().Done(); return errStorage },
	}
}

func withEachFault(t *testing.T, config jobs.Config, test func(*testing.T, *rig)) {
	for name := range faults(t) {
		t.Run(name, func(t *testing.T) {
			withPoller(t, config, func(t *testing.T, r *rig) {
				r.setFault(faults(t)[name])
				test(t, r)
			})
		})
	}
}

func TestAFailedRoundLosesNoJob(t *testing.T) {
	withEachFault(t, jobs.Config{}, func(t *testing.T, r *rig) {
		h := r.submit(t.Context(), 1)
		r.complete(1, jobs.Result{})
		time.Sleep(7 * time.Second)
		requireOpen(t, h)
		require.Error(t, r.Err())

		r.setFault(nil)
		time.Sleep(5 * time.Second)
		requireEnded(t, h, nil)
		require.NoError(t, r.Err())
	})
}

func TestJobsEndOnTimeWhateverTheBackEndDoes(t *testing.T) {
	withEachFault(t, jobs.Config{JobTimeout: time.Minute}, func(t *testing.T, r *rig) {
		first := r.submit(t.Context(), 1)
		time.Sleep(30 * time.Second)
		second := r.submit(t.Context(), 2)

		ctx, cancel := context.WithCancelCause(t.Context())
		abandoned := r.submit(ctx, 3)
		cancel(errStorage)
		requireEnded(t, abandoned, errStorage)

		ctx, stop := context.WithTimeout(t.Context(), time.Second)
		defer stop()
		hurried := r.submit(ctx, 4)
		time.Sleep(time.Second)
		requireEnded(t, hurried, context.DeadlineExceeded)

		time.Sleep(29*time.Second - 1)
		requireOpen(t, first)
		time.Sleep(time.Nanosecond)
		requireEnded(t, first, jobs.ErrTimeout)
		result, _ := first.Result()
		require.ErrorContains(t, result.Err, "the latest round failed")
		requireOpen(t, second)
		time.Sleep(30 * time.Second)
		requireEnded(t, second, jobs.ErrTimeout)

		last := r.submit(t.Context(), 5)
		time.Sleep(time.Second)
		closing := time.Now()
		r.Close()
		assert.Zero(t, time.Since(closing))
		requireEnded(t, last, jobs.ErrClosed)
	})
}

func TestSubmissionsDoNotHurryAFailingBackEnd(t *testing.T) {
	withPoller(t, jobs.Config{}, func(t *testing.T, r *rig) {
		r.setFault(faults(t)["fails"])
		for id := range 2000 {
			r.submit(t.Context(), id)
			time.Sleep(5 * ms)
		}
		assert.Less(t, len(r.callTimes()), 2*40, "10 s at MaxInterval is 40 calls, and at MinInterval 2,000")
	})
}

func TestJobsFinishWithinAMinuteOfAnOutageWhoseCallsNeverReturn(t *testing.T) {
	for _, outage := range []time.Duration{16 * time.Second, 11 * time.Minute, 3 * time.Hour, 48 * time.Hour} {
		withPoller(t, jobs.Config{JobTimeout: 100 * time.Hour}, func(t *testing.T, r *rig) {
			r.setFault(faults(t)["ignores its context"])
			var newest *jobs.Handle
			for id := range 1000 {
				newest = r.submit(t.Context(), id)
			}
			time.Sleep(outage)
			// The outage ends just after a call, which is the worst moment.
			for calls := len(r.callTimes()); len(r.callTimes()) == calls; {
				time.Sleep(100 * ms)
			}
			assert.Less(t, len(r.callTimes()), 10+int(2*outage.Minutes()), "under two calls a minute")
			assert.LessOrEqual(t, len(r.asked), 64, "an abandoned call keeps few jobs in memory")
			r.setFault(nil)
			r.complete(999, jobs.Result{})
			time.Sleep(time.Minute)
			requireEnded(t, newest, nil)
		})
	}
}

func TestAbandonedCallsAreBoundedAndPollingGoesOnWhenOneReturns(t *testing.T) {
	withPoller(t, jobs.Config{JobTimeout: math.MaxInt64}, func(t *testing.T, r *rig) {
		release := make(chan struct{})
		r.setFault(func(context.Context) error { <-release; return errStorage })
		h := r.submit(t.Context(), 1)
		time.Sleep(365 * 24 * time.Hour)
		assert.LessOrEqual(t, len(r.callTimes()), 4000)

		r.complete(1, jobs.Result{})
		r.setFault(nil)
		close(release)
		time.Sleep(time.Second)
		requireEnded(t, h, nil)
	})
}

func TestPollingResumesAfterCallsAreLostForGood(t *testing.T) {
	withPoller(t, jobs.Config{}, func(t *testing.T, r *rig) {
		release := make(chan struct{})
		defer close(release)
		r.setFault(func(context.Context) error { <-release; return errStorage })
		h := r.submit(t.Context(), 1)
		time.Sleep(20 * time.Second)
		r.complete(1, jobs.Result{})
		r.setFault(nil)
		time.Sleep(time.Minute)
		requireEnded(t, h, nil)

		h = r.submit(t.Context(), 2)
		r.complete(2, jobs.Result{})
		time.Sleep(10 * ms)
		requireEnded(t, h, nil)
	})
}

func TestPollingResumesEvenIfNoJobOutlivesThePause(t *testing.T) {
	withPoller(t, jobs.Config{JobTimeout: 30 * time.Second}, func(t *testing.T, r *rig) {
		release := make(chan struct{})
		defer close(release)
		r.setFault(func(context.Context) error { <-release; return errStorage })
		r.submit(t.Context(), 1)
		time.Sleep(35 * time.Second)
		r.setFault(nil)
		h := r.submit(t.Context(), 2)
		r.complete(2, jobs.Result{})
		time.Sleep(20 * time.Second)
		requireEnded(t, h, nil)
	})
}

func TestALateAnswerCountsButNotForANewJobWithTheSameID(t *testing.T) {
	withPoller(t, jobs.Config{CallTimeout: time.Second}, func(t *testing.T, r *rig) {
		r.setFault(func(context.Context) error { time.Sleep(1500 * ms); return nil })
		r.done = answer{1: {}, 2: {}, 99: {}}
		kept, replaced := r.submit(t.Context(), 1), r.submit(t.Context(), 2)
		time.Sleep(100 * ms)
		replaced.Cancel()
		r.mu.Lock()
		r.done = answer{}
		r.mu.Unlock()
		successor := r.submit(t.Context(), 2)

		time.Sleep(2 * time.Second)
		requireEnded(t, kept, nil)
		requireEnded(t, replaced, context.Canceled)
		requireOpen(t, successor)
		r.Close()
		time.Sleep(2 * time.Second)
	})
}

func TestResultsBesideAnErrorCount(t *testing.T) {
	p, err := jobs.NewPoller(func(_ context.Context, open []int) (answer, error) {
		clear(open)
		return answer{1: {}}, errStorage
	}, jobs.Config{})
	require.NoError(t, err)
	defer p.Close()
	_, err = p.Submit(t.Context(), 1, nil).Wait(t.Context())
	require.NoError(t, err)
}

func TestARefusedJobIsFinishedAtOnce(t *testing.T) {
	withPoller(t, jobs.Config{MaxOpen: 2}, func(t *testing.T, r *rig) {
		first := r.submit(t.Context(), 1)
		requireEnded(t, r.submit(t.Context(), 1), jobs.ErrBadID)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		requireEnded(t, r.submit(ctx, 2), context.Canceled)
		r.submit(t.Context(), 2)
		requireEnded(t, r.submit(t.Context(), 3), jobs.ErrFull)
		requireOpen(t, first)
		r.Close()
		requireEnded(t, r.submit(t.Context(), 4), jobs.ErrClosed)
	})
}

func TestAnIDThatCannotBeAKeyIsRefused(t *testing.T) {
	p, err := jobs.NewPoller(func(context.Context, []any) (map[any]jobs.Result, error) { return nil, nil }, jobs.Config{})
	require.NoError(t, err)
	defer p.Close()
	for _, id := range []any{math.NaN(), []int{1}} {
		result, _ := p.Submit(t.Context(), id, nil).Result()
		require.ErrorIs(t, result.Err, jobs.ErrBadID)
	}
}

func TestAFinisherMayPanicOrSubmit(t *testing.T) {
	withPoller(t, jobs.Config{}, func(t *testing.T, r *rig) {
		r.done = answer{1: {}, 2: {}, 3: {}}
		broken := r.Submit(t.Context(), 1, finishFunc(func(jobs.Result) { panic("bug") }))
		var next *jobs.Handle
		<-r.Submit(t.Context(), 2, finishFunc(func(jobs.Result) { next = r.Submit(t.Context(), 3, nil) })).Done()
		_, err := next.Wait(t.Context())
		require.NoError(t, err)
		_, err = broken.Wait(t.Context())
		require.ErrorContains(t, err, "Finish panicked: bug")
	})
}

func TestAFinisherMayEndItsGoroutine(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(*rig)
		want error
	}{
		"answered":  {func(r *rig) { r.complete(1, jobs.Result{}); r.complete(2, jobs.Result{}); time.Sleep(time.Second) }, nil},
		"timed out": {func(*rig) { time.Sleep(time.Hour) }, jobs.ErrTimeout},
		"closed":    {(*rig).Close, jobs.ErrClosed},
	} {
		t.Run(name, func(t *testing.T) {
			withPoller(t, jobs.Config{}, func(t *testing.T, r *rig) {
				first := r.Submit(t.Context(), 1, finishFunc(func(jobs.Result) { runtime.Goexit() }))
				second := r.submit(t.Context(), 2)
				c.end(r)
				requireEnded(t, first, c.want)
				requireEnded(t, second, c.want)
				if name != "closed" {
					r.complete(3, jobs.Result{})
					_, err := r.submit(t.Context(), 3).Wait(t.Context())
					require.NoError(t, err)
				}
			})
		})
	}
}

// stubborn submits its job again after any error.
type stubborn struct {
	poller    *jobs.Poller[int]
	tries     atomic.Int32
	succeeded atomic.Bool
}

func (s *stubborn) Finish(result jobs.Result) {
	if s.succeeded.Store(result.Err == nil); result.Err != nil {
		s.tries.Add(1)
		s.poller.Submit(context.Background(), 1, s)
	}
}

func TestAFinisherThatAlwaysSubmitsAgainStopsAtClose(t *testing.T) {
	withPoller(t, jobs.Config{}, func(t *testing.T, r *rig) {
		job := &stubborn{poller: r.Poller}
		r.Submit(t.Context(), 1, job)
		r.Close()
		tries := job.tries.Load()
		time.Sleep(time.Hour)
		assert.Less(t, tries, int32(100))
		assert.Equal(t, tries, job.tries.Load())
	})
}

func TestAFinisherThatAlwaysSubmitsAgainGetsInOnceThereIsRoom(t *testing.T) {
	withPoller(t, jobs.Config{MaxOpen: 1}, func(t *testing.T, r *rig) {
		job, other := &stubborn{poller: r.Poller}, r.submit(t.Context(), 2)
		r.Submit(t.Context(), 1, job)
		assert.Less(t, job.tries.Load(), int32(100))
		r.complete(1, jobs.Result{})
		other.Cancel()
		time.Sleep(time.Second)
		assert.True(t, job.succeeded.Load())
	})
}

func TestAJobWhoseContextEndsKeepsTheCauseAndCountsAsCancelled(t *testing.T) {
	withPoller(t, jobs.Config{}, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithCancelCause(t.Context())
		open := r.submit(ctx, 1)
		cancel(errStorage)
		for _, h := range []*jobs.Handle{open, r.submit(ctx, 2)} {
			result, err := h.Wait(t.Context())
			assert.Equal(t, errStorage, err)
			assert.True(t, result.Cancelled())
		}
		assert.False(t, jobs.Result{Err: errStorage}.Cancelled())
	})
}

func TestCloseWaitsForAFinisherInProgress(t *testing.T) {
	withPoller(t, jobs.Config{}, func(t *testing.T, r *rig) {
		r.complete(1, jobs.Result{})
		h := r.Submit(t.Context(), 1, finishFunc(func(jobs.Result) { time.Sleep(time.Second) }))
		time.Sleep(100 * ms)
		requireOpen(t, h)
		r.Close()
		requireEnded(t, h, nil)
	})
}

func TestNilAndZeroValuesAreClosed(t *testing.T) {
	var noContext context.Context
	for _, p := range []*jobs.Poller[int]{nil, {}} {
		var finished error
		p.Submit(noContext, 1, finishFunc(func(r jobs.Result) { finished = r.Err })).Cancel()
		p.Close()
		require.ErrorIs(t, finished, jobs.ErrClosed)
		require.NoError(t, p.Err())
		assert.Zero(t, p.Open())
	}
	for _, h := range []*jobs.Handle{nil, {}} {
		h.Cancel()
		_, err := h.Wait(noContext)
		require.ErrorIs(t, err, jobs.ErrClosed)
	}
}

func TestABadConfigIsRefusedByName(t *testing.T) {
	for field, config := range map[string]jobs.Config{
		"MinInterval": {MinInterval: -1},
		"MaxInterval": {MinInterval: 2, MaxInterval: 1},
		"CallTimeout": {CallTimeout: -1},
		"JobTimeout":  {JobTimeout: -1},
		"MaxOpen":     {MaxOpen: -1},
	} {
		_, err := jobs.NewPoller(neverDone, config)
		require.ErrorContains(t, err, "jobs: "+field)
	}
	_, err := jobs.NewPoller[int](nil, jobs.Config{})
	require.ErrorContains(t, err, "backend")
}

func TestAnySequenceFinishesEachJobOnce(t *testing.T) {
	steps := rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, 6), 2, 2), 50, 100)
	names := slices.Sorted(maps.Keys(faults(t)))
	for seed := range 100 {
		withPoller(t, jobs.Config{CallTimeout: 20 * ms, JobTimeout: 100 * ms, MaxOpen: 5}, func(t *testing.T, r *rig) {
			handles := map[int]*jobs.Handle{}
			for _, step := range steps.Example(seed) {
				switch n := step[1]; step[0] {
				case 0, 1:
					handles[n] = r.submit(t.Context(), n)
				case 2:
					r.complete(n, jobs.Result{Landed: n})
				case 3:
					handles[n].Cancel()
				case 4:
					r.setFault(faults(t)[names[n%len(names)]])
				case 5:
					r.setFault(nil)
				default:
					time.Sleep(time.Duration(n) * 5 * ms)
				}
			}
			time.Sleep(100 * ms)
			synctest.Wait()
			assert.Zero(t, r.Open(), "seed %d", seed)
		})
	}
}

func TestRacingEndsFinishEachJobOnce(t *testing.T) {
	p, err := jobs.NewPoller(func(_ context.Context, open []int) (answer, error) {
		done := answer{}
		for _, id := range open {
			done[id] = jobs.Result{}
		}
		return done, nil
	}, jobs.Config{MinInterval: 1, CallTimeout: 20 * time.Microsecond, JobTimeout: 50 * time.Microsecond})
	require.NoError(t, err)

	const workers, each = 4, 2000
	var finishes [workers * each]atomic.Int32
	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() {
			for i := range each {
				id := worker*each + i
				ctx, cancel := context.WithCancel(t.Context())
				h := p.Submit(ctx, id, finishFunc(func(jobs.Result) { finishes[id].Add(1) }))
				[]func(){cancel, h.Cancel, runtime.Gosched}[i%3]()
				if id == each-100 {
					p.Close()
				}
				<-h.Done()
				cancel()
			}
		})
	}
	group.Wait()
	for id := range finishes {
		require.EqualValues(t, 1, finishes[id].Load(), "job %d", id)
	}
}
