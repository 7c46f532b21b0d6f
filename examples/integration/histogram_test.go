package integration

import (
	"context"
	"fmt"
	"math"
	"sort"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/tierstat/tierstat/internal/testkit/servertest"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/metrics/prom"
	"github.com/tierstat/tierstat/tiering"
)

const (
	exemplarStorage = "--enable-feature=exemplar-storage"
	tracedDelay     = 3 * time.Second
)

// observed is a tracker's known sync delays, served both as form="classic" and
// as form="native". The slowest had a span.
type observed struct {
	targets []string
	delays  []float64 // in seconds, ascending
	sum     float64
	traceID trace.TraceID
}

func observe(t *testing.T) (o observed) {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{})
	require.NoError(t, err)
	record := func(ctx context.Context, took time.Duration) {
		request := tracker.NewRequest(ctx)
		request.Lookup(tiering.Primary, 1, lookup.Hit, took)
		request.Finish()
		o.delays, o.sum = append(o.delays, took.Seconds()), o.sum+took.Seconds()
	}
	record(t.Context(), 0)
	for i := range 1998 { // from 100 ns to 100 ms, with a gap that splits the native buckets' spans
		if took := time.Duration(100 * math.Pow(1e6, float64(i)/1998)); took < 200*time.Microsecond || took > 400*time.Microsecond {
			record(t.Context(), took)
		}
	}
	ctx, span := sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.AlwaysSample())).Tracer("host").Start(t.Context(), "request")
	record(ctx, tracedDelay)
	span.End()

	o.traceID = span.SpanContext().TraceID()
	// Two targets, because Prometheus 2.42 reads a whole family in the form of its first series.
	o.targets = []string{
		serveMetrics(t, prom.NewCollector(tracker, prom.Options{ConstLabels: prometheus.Labels{"form": "classic"}})),
		serveMetrics(t, prom.NewCollector(tracker, prom.Options{ConstLabels: prometheus.Labels{"form": "native"}, NativeHistograms: true})),
	}
	return o
}

func TestNativeHistogramsReachPrometheus(t *testing.T) {
	t.Parallel()
	o := observe(t)
	p := servertest.StartPrometheus(t, servertest.PrometheusConfig{
		Targets: o.targets, NativeHistograms: true, Flags: []string{exemplarStorage},
	})
	native := fmt.Sprintf(`%s{form="native"}`, metrics.LookupSyncDelay)
	p.AwaitValue(t, "histogram_count("+native+")", float64(len(o.delays)))
	p.AwaitValue(t, "histogram_sum("+native+")", o.sum)
	for _, q := range []float64{0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99, 1} {
		want := o.delays[int(math.Ceil(q*float64(len(o.delays))))-1]
		got := p.Query(t, fmt.Sprintf("histogram_quantile(%g, %s)", q, native))
		require.Len(t, got, 1)
		assert.InEpsilon(t, want, float64(got[0].Value), 0.1, "quantile %g", q)
	}
	// If an empty histogram were taken for a classic one, rate would miss its first observations.
	assert.Len(t, p.Query(t, fmt.Sprintf(`histogram_count(%s{form="native"}) == 0`, metrics.LookupAsyncDelay)), 1, "an empty histogram is native too")

	o.awaitBuckets(t, p, "classic")
	o.awaitExemplar(t, p, fmt.Sprintf(`%s_bucket{form="classic"}`, metrics.LookupSyncDelay))
	o.awaitExemplar(t, p, native)
}

func TestAPrometheusWithoutNativeHistogramsGetsBucketsAndExemplars(t *testing.T) {
	t.Parallel()
	o := observe(t)
	p := servertest.StartPrometheus(t, servertest.PrometheusConfig{Targets: o.targets, Flags: []string{exemplarStorage}})
	for _, form := range []string{"classic", "native"} {
		o.awaitBuckets(t, p, form)
		o.awaitExemplar(t, p, fmt.Sprintf(`%s_bucket{form=%q}`, metrics.LookupSyncDelay, form))
	}
}

func (o observed) awaitBuckets(t *testing.T, p *servertest.Prometheus, form string) {
	t.Helper()
	for le, bound := range map[string]float64{"1e-05": 1e-5, "0.001": 0.001, "1.0": 1, "+Inf": math.Inf(1)} {
		within := sort.Search(len(o.delays), func(i int) bool { return o.delays[i] > bound })
		p.AwaitValue(t, fmt.Sprintf(`%s_bucket{form=%q, le=%q}`, metrics.LookupSyncDelay, form, le), float64(within))
	}
}

func (o observed) awaitExemplar(t *testing.T, p *servertest.Prometheus, series string) {
	t.Helper()
	client, err := api.NewClient(api.Config{Address: p.URL})
	require.NoError(t, err)
	ctx := t.Context()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		found, err := v1.NewAPI(client).QueryExemplars(ctx, series, time.Now().Add(-time.Hour), time.Now())
		require.NoError(t, err)
		require.Len(t, found, 1, series)
		require.Len(t, found[0].Exemplars, 1, series)
		assert.EqualValues(t, o.traceID.String(), found[0].Exemplars[0].Labels["trace_id"])
		assert.EqualValues(t, tracedDelay.Seconds(), found[0].Exemplars[0].Value)
	}, servertest.Timeout, 5*servertest.Tick)
}
