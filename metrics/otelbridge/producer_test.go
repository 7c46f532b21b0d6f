package otelbridge_test

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"pgregory.net/rapid"

	"github.com/tierstat/tierstat/internal/testkit/conformance"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/metrics/otelbridge"
	"github.com/tierstat/tierstat/tiering"
)

var delta = otelbridge.Options{Temporality: metricdata.DeltaTemporality}

func newTracker(t require.TestingT) *tiering.MetricsTracker {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{Tiers: []tiering.Tier{{Type: "fs"}}, PrimaryChunks: 8, ChunkBytes: 1024})
	require.NoError(t, err)
	return tracker
}

func newProducer(t require.TestingT, src metrics.Source, opts otelbridge.Options) *otelbridge.Producer {
	p, err := otelbridge.NewProducer(src, opts)
	require.NoError(t, err)
	return p
}

func hit(ctx context.Context, tracker *tiering.MetricsTracker, delays ...time.Duration) {
	request := tracker.NewRequest(ctx)
	for key, took := range delays {
		request.Lookup(tiering.Primary, lookup.Key(key), lookup.Hit, took)
	}
	request.Finish()
}

func produce(p *otelbridge.Producer) map[string]metricdata.Aggregation {
	all := map[string]metricdata.Aggregation{}
	scopes, _ := p.Produce(context.Background())
	for _, scope := range scopes {
		for _, m := range scope.Metrics {
			all[m.Name] = m.Data
		}
	}
	return all
}

func hits(p *otelbridge.Producer) []metricdata.DataPoint[float64] {
	return produce(p)[metrics.ChunkHits.String()].(metricdata.Sum[float64]).DataPoints
}

func TestEachDeltaIsVLLMsTake(t *testing.T) {
	conformance.Each(t, func(t *testing.T, s conformance.Scenario) {
		var p *otelbridge.Producer
		s.Run(t, func(tracker *tiering.MetricsTracker, want conformance.Take) {
			if p == nil {
				p = newProducer(t, tracker, delta)
			}
			got := produce(p)
			for _, m := range metrics.Catalog() {
				name := func(attributes attribute.Set) string {
					tier, _ := attributes.Value(metrics.TierLabel)
					variant, _ := attributes.Value(attribute.Key(m.Describe().Label))
					return conformance.SeriesName(metrics.ID{Metric: m, Tier: tier.AsString(), Variant: variant.AsString()})
				}
				sum, _ := got[m.String()].(metricdata.Sum[float64])
				gauge, _ := got[m.String()].(metricdata.Gauge[float64])
				histogram, _ := got[m.String()].(metricdata.Histogram[float64])
				if m > metrics.StoreLatency {
					break // vLLM has none of the rest
				}
				for _, point := range append(sum.DataPoints, gauge.DataPoints...) {
					value := want.Values[name(point.Attributes)]
					require.InDelta(t, value, point.Value, 1e-12*value, m)
				}
				for _, point := range histogram.DataPoints {
					require.Len(t, want.Observed[name(point.Attributes)], int(point.Count), m)
				}
			}
			require.NotEmpty(t, got)
		})
	})
}

func TestWindowsFollowTheTemporalityAndNoReaderSteals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, tracker := time.Now(), newTracker(t)
		time.Sleep(time.Second)
		cumulative, often, seldom := newProducer(t, tracker, otelbridge.Options{}), newProducer(t, tracker, delta), newProducer(t, tracker, delta)
		expect := func(p *otelbridge.Producer, value float64, start, end time.Duration) {
			t.Helper()
			point := hits(p)[0]
			require.Equal(t, value, point.Value)
			require.Equal(t, []time.Duration{start * time.Second, end * time.Second}, []time.Duration{point.StartTime.Sub(began), point.Time.Sub(began)})
		}
		hit(t.Context(), tracker, 1, 1)
		expect(cumulative, 2, 0, 1)
		expect(often, 2, 0, 1)
		time.Sleep(time.Second)
		hit(t.Context(), tracker, 1)
		require.EqualValues(t, 3, tracker.TakeStats().Tier(0).Hits)
		expect(cumulative, 3, 0, 2)
		expect(often, 1, 1, 2)
		expect(seldom, 3, 0, 2)
	})
}

func TestAnAccumulatorMayStartEmptyStandStillAndGainSeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var front metrics.Accumulator
		p := newProducer(t, &front, delta)
		require.Empty(t, produce(p))

		small, err := tiering.NewMetricsTracker(tiering.Config{})
		require.NoError(t, err)
		hit(t.Context(), small, 1)
		front.Add(small.TakeStats())
		require.Equal(t, 1.0, hits(p)[0].Value)

		time.Sleep(time.Minute)
		idle := hits(p)[0]
		require.Zero(t, idle.Value)
		require.Equal(t, time.Minute, idle.Time.Sub(idle.StartTime))

		front.Add(newTracker(t).TakeStats())
		require.Equal(t, attribute.NewSet(attribute.String("tier", "1:fs")), hits(p)[1].Attributes)
	})
}

func TestConcurrentCollectionsSplitTheDeltasExactly(t *testing.T) {
	tracker := newTracker(t)
	p := newProducer(t, tracker, delta)
	var total atomic.Int64
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for range 50 {
				hit(t.Context(), tracker, 1)
				total.Add(int64(hits(p)[0].Value))
			}
		})
	}
	readers.Wait()
	require.EqualValues(t, 200, total.Load())
}

func TestExponentialBucketsAreTheSDKs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		delays := rapid.SliceOfN(rapid.OneOf(
			rapid.Map(rapid.Int64Range(0, 1e12), func(ns int64) time.Duration { return time.Duration(ns) }),
			rapid.SampledFrom([]time.Duration{0, 1, time.Second / 2, time.Second, time.Second + 1, math.MaxInt64}),
		), 1, 20).Draw(t, "delays")
		reader := sdkmetric.NewManualReader(sdkmetric.WithAggregationSelector(func(sdkmetric.InstrumentKind) sdkmetric.Aggregation {
			return sdkmetric.AggregationBase2ExponentialHistogram{MaxSize: 512, MaxScale: 3}
		}))
		theirs, err := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)).Meter("host").Float64Histogram("delay")
		require.NoError(t, err)
		for _, d := range delays {
			theirs.Record(t.Context(), d.Seconds())
		}
		var collected metricdata.ResourceMetrics
		require.NoError(t, reader.Collect(t.Context(), &collected))
		want := collected.ScopeMetrics[0].Metrics[0].Data.(metricdata.ExponentialHistogram[float64]).DataPoints[0]

		tracker := newTracker(t)
		hit(t.Context(), tracker, delays...)
		ours := produce(newProducer(t, tracker, otelbridge.Options{ExponentialHistograms: true}))
		got := ours[metrics.LookupSyncDelay.String()].(metricdata.ExponentialHistogram[float64]).DataPoints[0]
		require.Equal(t, want.ZeroCount, got.ZeroCount)
		require.Equal(t, want.Count, got.Count)
		if want.Count > want.ZeroCount {
			require.Equal(t, want.Scale, got.Scale)
			require.Equal(t, want.PositiveBucket, got.PositiveBucket)
		}
	})
}

// The SDK writes into the slices of an earlier collection.
func TestCollectionsShareNoMemory(t *testing.T) {
	p := newProducer(t, newTracker(t), otelbridge.Options{})
	delays := func() []metricdata.HistogramDataPoint[float64] {
		return produce(p)[metrics.LookupSyncDelay.String()].(metricdata.Histogram[float64]).DataPoints
	}
	first := delays()
	first[0].Bounds[0], first[0].BucketCounts = 7, append(first[0].BucketCounts, 7)
	require.Zero(t, first[1].BucketCounts[0])
	require.Equal(t, 0.00001, delays()[0].Bounds[0])
}

type panickingSource struct{}

func (panickingSource) Stats() metrics.Snapshot { panic("bug") }

func TestNoProducerCancelsTheHostsExport(t *testing.T) {
	var handled []error
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { handled = append(handled, err) }))
	broken := newProducer(t, panickingSource{}, otelbridge.Options{})
	off := newProducer(t, (*tiering.MetricsTracker)(nil), otelbridge.Options{})
	var options []sdkmetric.ManualReaderOption
	for _, p := range []*otelbridge.Producer{nil, new(otelbridge.Producer), off, broken, broken, newProducer(t, newTracker(t), delta)} {
		options = append(options, sdkmetric.WithProducer(p))
	}
	reader := sdkmetric.NewManualReader(options...)
	sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
	var collected metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(t.Context(), &collected))
	require.Len(t, collected.ScopeMetrics, 1)
	require.Len(t, handled, 2)
	require.ErrorContains(t, handled[0], "panicked: bug")
}

func TestACancelledCollectionKeepsItsDelta(t *testing.T) {
	tracker := newTracker(t)
	p := newProducer(t, tracker, delta)
	hit(t.Context(), tracker, 1)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := p.Produce(ctx)
	require.NoError(t, err)
	require.Equal(t, 1.0, hits(p)[0].Value)
}

func TestBadOptionsAreRefusedAtConstruction(t *testing.T) {
	with := func(attributes ...attribute.KeyValue) otelbridge.Options {
		return otelbridge.Options{Attributes: attributes}
	}
	for want, opts := range map[string]otelbridge.Options{
		"Namespace":                     {Namespace: "my cache"},
		"Temporality":                   {Temporality: 9},
		`key "" must be`:                with(attribute.String("", "x")),
		`key "__name__" must be`:        with(attribute.String("__name__", "x")),
		`"tier" is reserved`:            with(attribute.String("tier", "x")),
		`"result" is reserved`:          with(attribute.String("result", "x")),
		`"le" is reserved`:              with(attribute.String("le", "x")),
		`"otel.scope.name" is reserved`: with(attribute.String("otel.scope.name", "x")),
		`"engine" appears twice`:        with(attribute.Int("engine", 0), attribute.Int("engine", 1)),
		`value of "empty"`:              with(attribute.KeyValue{Key: "empty"}),
		`value of "model"`:              with(attribute.String("model", "\xff")),
	} {
		_, err := otelbridge.NewProducer(newTracker(t), opts)
		require.ErrorContains(t, err, want)
	}
	_, err := otelbridge.NewProducer(nil, otelbridge.Options{})
	require.ErrorContains(t, err, "source is nil")
	newProducer(t, newTracker(t), with(attribute.Int("engine", 0), attribute.Bool("k8s.canary", false), attribute.String("model_name", "")))
}
