package tiering_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
)

func startTrace(t *testing.T, sampler sdktrace.Sampler) (context.Context, *tracetest.SpanRecorder) {
	spans := tracetest.NewSpanRecorder()
	ctx, _ := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans), sdktrace.WithSampler(sampler)).Tracer("host").Start(t.Context(), "serve")
	return ctx, spans
}

func attributesOf(span sdktrace.ReadOnlySpan) map[string]string {
	attributes := map[string]string{}
	for _, a := range span.Attributes() {
		attributes[string(a.Key)] = fmt.Sprint(a.Value.AsInterface())
	}
	return attributes
}

func TestATracedRequestLeavesOneSpanAndEachOfItsJobsAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, spans := startTrace(t, sdktrace.AlwaysSample())
		request := newTracker(t).NewRequest(ctx)
		hitAll(request, keyRange(0, 500))
		request.Lookup(0, 500, lookup.Miss, 0)
		for range 2 {
			request.Lookup(1, 500, lookup.Retry, 0)
			time.Sleep(time.Second)
		}
		request.Lookup(1, 500, lookup.Hit, 0)
		promotion := request.StartPromotion(1, 3)
		time.Sleep(4 * time.Second)
		promotion.Finish(jobs.Result{Err: errDisk, Landed: 2, TransferTime: time.Second})
		promotion.Finish(jobs.Result{})
		request.Allocated()
		time.Sleep(time.Minute)
		request.Finish()
		request.Finish()
		request.StartCascade(2, 1).Finish(jobs.Result{})

		require.Len(t, spans.Ended(), 3)
		failed, own, late := spans.Ended()[0], spans.Ended()[1], spans.Ended()[2]
		require.Equal(t, []string{"tierstat.promotion", "tierstat.request", "tierstat.cascade"}, []string{failed.Name(), own.Name(), late.Name()})
		require.Equal(t, trace.SpanContextFromContext(ctx), own.Parent())
		require.Equal(t, own.SpanContext(), failed.Parent())
		require.Equal(t, own.SpanContext(), late.Parent())
		require.Equal(t, map[string]string{
			"tierstat.wait_seconds":           "6",
			"tierstat.tier.0:primary.queries": "501", "tierstat.tier.0:primary.hits": "500", "tierstat.tier.0:primary.retries": "0",
			"tierstat.tier.1:fs.queries": "1", "tierstat.tier.1:fs.hits": "1", "tierstat.tier.1:fs.retries": "1",
			"tierstat.tier.1:fs.retry_wait_seconds": "2",
		}, attributesOf(own))
		require.Equal(t, map[string]string{
			"tierstat.tier": "1:fs", "tierstat.chunks": "3", "tierstat.bytes": "200", "tierstat.queue_seconds": "3", "tierstat.transfer_seconds": "1",
			"error.type": "*errors.errorString",
		}, attributesOf(failed))
		require.Equal(t, sdktrace.Status{Code: codes.Error, Description: "disk on fire"}, failed.Status())
	})
}

func TestAnyErrorMakesAValidSpanStatus(t *testing.T) {
	ctx, spans := startTrace(t, sdktrace.AlwaysSample())
	request := newTracker(t).NewRequest(ctx)
	request.StartCascade(1, 1).Finish(jobs.Result{Err: errors.New("no file \xff")})
	request.StartCascade(1, 1).Finish(jobs.Result{Err: (*fs.PathError)(nil)})
	require.Equal(t, "no file \uFFFD", spans.Ended()[0].Status().Description)
	require.Equal(t, "<nil>", spans.Ended()[1].Status().Description)
}

func TestACloneLeavesItsOwnSpan(t *testing.T) {
	ctx, spans := startTrace(t, sdktrace.AlwaysSample())
	request := newTracker(t).NewRequest(ctx)
	hitAll(request, keyRange(0, 2))
	clone := request.Clone()
	hitAll(clone, keyRange(0, 3))
	clone.Finish()
	request.Finish()
	require.Equal(t, "tierstat.request.clone", spans.Ended()[0].Name())
	require.Equal(t, "1", attributesOf(spans.Ended()[0])["tierstat.tier.0:primary.hits"])
	require.Equal(t, "2", attributesOf(spans.Ended()[1])["tierstat.tier.0:primary.hits"])
}

func TestSlowTracedObservationsBecomeExemplarsOfOneTake(t *testing.T) {
	ctx, _ := startTrace(t, sdktrace.AlwaysSample())
	tracker := newTracker(t)
	request := tracker.NewRequest(ctx)
	for key, took := range []time.Duration{2 * time.Second, 20 * time.Microsecond, 30 * time.Microsecond, time.Microsecond} {
		request.Lookup(0, lookup.Key(key), lookup.Hit, took)
	}
	var values []time.Duration
	for exemplar := range tracker.TakeStats().Histogram(metrics.LookupSyncDelay).Exemplars() {
		require.EqualValues(t, trace.SpanContextFromContext(ctx).TraceID(), exemplar.TraceID)
		values = append(values, exemplar.Value)
	}
	require.Equal(t, []time.Duration{30 * time.Microsecond, 2 * time.Second}, values)

	tracker.NewRequest(t.Context()).Lookup(0, 1, lookup.Hit, time.Second)
	require.Empty(t, slices.Collect(tracker.TakeStats().Histogram(metrics.LookupSyncDelay).Exemplars()))
	require.Len(t, slices.Collect(tracker.Stats().Histogram(metrics.LookupSyncDelay).Exemplars()), 2)
}

func TestASpanThatIsNotRecordingCostsNoAllocation(t *testing.T) {
	ctx, spans := startTrace(t, sdktrace.NeverSample())
	tracker := newTracker(t)
	require.Zero(t, testing.AllocsPerRun(100, func() {
		request := tracker.NewRequest(ctx)
		request.Lookup(0, 1, lookup.Hit, time.Second)
		request.StartPromotion(1, 1).Finish(jobs.Result{})
		request.Finish()
	}))
	require.Empty(t, spans.Started())
}
