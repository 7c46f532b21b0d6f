package metrics_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

// reported is a tracker with a reporter. Tests in a synctest bubble also fail if
// the reporter leaves a goroutine behind.
type reported struct {
	*tiering.MetricsTracker
	*metrics.Reporter
}

func reportTo(t require.TestingT, sink metrics.Sink, opts metrics.ReporterOptions) reported {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{Tiers: []tiering.Tier{{Type: "fs"}}, PrimaryChunks: 8, ChunkBytes: 1 << 20})
	require.NoError(t, err)
	reporter, err := metrics.NewReporter(tracker, sink, opts)
	require.NoError(t, err)
	return reported{tracker, reporter}
}

func (r reported) hit(chunks int) {
	request := r.NewRequest(context.Background())
	for key := range chunks {
		request.Lookup(tiering.Primary, lookup.Key(key), lookup.Hit, time.Millisecond)
	}
	request.Finish()
}

func requireReportedHits(t require.TestingT, want int, total metrics.Snapshot) {
	require.EqualValues(t, want, total.Tier(0).Hits)
	require.EqualValues(t, want, total.Tier(0).SyncDelay.Count())
}

func ignoreReportErrors() metrics.ReporterOptions {
	return metrics.ReporterOptions{OnError: func(error) {}}
}

func TestReporterSendsDeltasWithTimesAndMetadata(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reports, began, metadata := make(chan metrics.Report, 1), time.Now(), map[string]string{"run": "a"}
		r := reportTo(t, metrics.SinkFunc(func(_ context.Context, report metrics.Report) error {
			reports <- report
			return nil
		}), metrics.ReporterOptions{Metadata: metadata})
		metadata["run"] = "changed by the host"
		expect := func(hits int, at, elapsed time.Duration) {
			report := <-reports
			requireReportedHits(t, hits, report.Delta)
			require.Equal(t, at, report.Time.Sub(began))
			require.Equal(t, elapsed, report.Elapsed)
			require.Equal(t, map[string]string{"run": "a"}, report.Metadata)
			report.Metadata["run"] = "changed by the sink"
		}

		r.hit(3)
		expect(3, 10*time.Second, 10*time.Second)
		r.hit(4)
		requireReportedHits(t, 7, r.TakeStats()) // neither steals from the other
		time.Sleep(time.Second)
		r.ResetElapsed()
		expect(4, 20*time.Second, 9*time.Second)
		r.hit(5)
		require.NoError(t, r.Close(t.Context()))
		expect(5, 20*time.Second, 9*time.Second)

		require.NoError(t, r.Close(t.Context()))
		require.ErrorContains(t, r.Flush(t.Context()), "closed")
		time.Sleep(time.Hour)
		require.Empty(t, reports)
	})
}

func TestABrokenSinkLosesNoCount(t *testing.T) {
	for want, fault := range map[string]func(context.Context) error{
		"no space":            func(context.Context) error { return errors.New("no space") },
		"panicked: bug":       func(context.Context) error { panic("bug") },
		"ended its goroutine": func(context.Context) error { runtime.Goexit(); return nil },
		"deadline exceeded":   func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	} {
		t.Run(want, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var total metrics.Accumulator
				var mended atomic.Bool
				var complaints atomic.Int32
				r := reportTo(t, metrics.SinkFunc(func(ctx context.Context, report metrics.Report) error {
					if !mended.Load() {
						return fault(ctx)
					}
					return total.Store(ctx, report)
				}), metrics.ReporterOptions{Timeout: time.Second, OnError: func(err error) {
					assert.ErrorContains(t, err, want)
					complaints.Add(1)
					panic("the callback is broken too")
				}})
				r.hit(2)
				time.Sleep(35 * time.Second)
				require.EqualValues(t, 3, complaints.Load())
				r.hit(3)
				require.ErrorContains(t, r.Flush(t.Context()), want)
				require.ErrorContains(t, r.Close(t.Context()), want)

				mended.Store(true)
				require.NoError(t, r.Close(t.Context()))
				requireReportedHits(t, 5, total.Stats())
			})
		})
	}
}

func TestAHungSinkDelaysNoRecordingAndCountsOnceWhenItReturns(t *testing.T) {
	for _, late := range []error{nil, errors.New("failed in the end")} {
		synctest.Test(t, func(t *testing.T) {
			var total metrics.Accumulator
			var calls atomic.Int32
			release := make(chan struct{})
			r := reportTo(t, metrics.SinkFunc(func(ctx context.Context, report metrics.Report) error {
				if calls.Add(1) == 1 {
					if <-release; late != nil {
						return late
					}
				}
				return total.Store(ctx, report)
			}), ignoreReportErrors())
			r.hit(1)
			time.Sleep(time.Minute)
			goroutines := runtime.NumGoroutine()

			for range 200 {
				began := time.Now()
				r.hit(1)
				r.AdmitStore(1, 1)
				r.StartCascade(1, 1).Finish(jobs.Result{})
				r.TakeStats()
				r.ResetElapsed()
				require.Zero(t, time.Since(began))

				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				require.ErrorIs(t, r.Flush(ctx), context.DeadlineExceeded)
				cancel()
			}
			require.Less(t, runtime.NumGoroutine(), goroutines+10)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			require.ErrorIs(t, r.Close(ctx), context.DeadlineExceeded)
			require.EqualValues(t, 1, calls.Load())

			close(release)
			require.NoError(t, r.Close(t.Context()))
			requireReportedHits(t, 201, total.Stats())
		})
	}
}

func TestACloseThatGivesUpEndsTheSinksContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var waiting atomic.Int32
		r := reportTo(t, metrics.SinkFunc(func(ctx context.Context, _ metrics.Report) error {
			waiting.Add(1)
			defer waiting.Add(-1)
			<-ctx.Done()
			return ctx.Err()
		}), ignoreReportErrors())
		time.Sleep(11 * time.Second)
		require.EqualValues(t, 1, waiting.Load())
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.Error(t, r.Close(ctx))
		synctest.Wait()
		require.Zero(t, waiting.Load())
	})
}

func TestTheSinkIsIdleOnceCloseSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stored atomic.Int32
		r := reportTo(t, metrics.SinkFunc(func(context.Context, metrics.Report) error {
			time.Sleep(time.Second)
			stored.Add(1)
			return nil
		}), metrics.ReporterOptions{})
		time.AfterFunc(time.Millisecond, func() { assert.NoError(t, r.Flush(t.Context())) })
		require.NoError(t, r.Close(t.Context()))
		require.EqualValues(t, 2, stored.Load())
	})
}

func TestFlushCoversWhatWasRecordedBeforeIt(t *testing.T) {
	var total metrics.Accumulator
	r := reportTo(t, &total, metrics.ReporterOptions{Interval: time.Millisecond})
	var recorded atomic.Uint64
	var hosts sync.WaitGroup
	for range 4 {
		hosts.Go(func() {
			for range 100 {
				r.hit(1)
				before := recorded.Add(1)
				assert.NoError(t, r.Flush(t.Context()))
				assert.GreaterOrEqual(t, total.Stats().Tier(0).Hits, before)
			}
		})
	}
	hosts.Wait()
	for range 4 {
		hosts.Go(func() { assert.NoError(t, r.Close(t.Context())) })
	}
	hosts.Wait()
	requireReportedHits(t, 400, total.Stats())
}

func TestBackgroundFailuresAreLoggedByDefault(t *testing.T) {
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	synctest.Test(t, func(t *testing.T) {
		r := reportTo(t, metrics.NewJSONLinesSink(nil), metrics.ReporterOptions{})
		time.Sleep(11 * time.Second)
		require.Error(t, r.Close(t.Context()))
	})
	require.Regexp(t, "WARN.*still owed.*writer is nil", log.String())
}

func TestNewReporterNamesWhatIsWrong(t *testing.T) {
	var a metrics.Accumulator
	for want, opts := range map[string]metrics.ReporterOptions{
		"Interval":  {Interval: -1},
		"Timeout":   {Timeout: -1},
		"not UTF-8": {Metadata: map[string]string{"host": "\xff"}},
		"64 KiB":    {Metadata: map[string]string{"notes": strings.Repeat("x", 64<<10)}},
	} {
		_, err := metrics.NewReporter(&a, &a, opts)
		require.ErrorContains(t, err, want)
	}
	_, err := metrics.NewReporter(nil, &a, metrics.ReporterOptions{})
	require.ErrorContains(t, err, "source")
	_, err = metrics.NewReporter(&a, nil, metrics.ReporterOptions{})
	require.ErrorContains(t, err, "sink")
}

func TestANilContextHasNoDeadline(t *testing.T) {
	reporter, err := metrics.NewReporter(new(metrics.Accumulator), new(metrics.Accumulator), metrics.ReporterOptions{})
	require.NoError(t, err)
	var none context.Context
	require.NoError(t, reporter.Flush(none))
	require.NoError(t, reporter.Close(none))
}

func TestANilOrZeroReporterDoesNothing(t *testing.T) {
	for _, r := range []*metrics.Reporter{nil, {}} {
		r.ResetElapsed()
		require.NoError(t, r.Flush(t.Context()))
		require.NoError(t, r.Close(t.Context()))
	}
}

func TestReportingLinksNoExporter(t *testing.T) {
	deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(deps), "log/slog")
	require.NotRegexp(t, "prometheus|opentelemetry", string(deps))
}
