package integration

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/otlptranslator"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	otelprom "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	collectorpb "go.opentelemetry.io/proto/slim/otlp/collector/metrics/v1"
	commonpb "go.opentelemetry.io/proto/slim/otlp/common/v1"
	metricspb "go.opentelemetry.io/proto/slim/otlp/metrics/v1"
	"google.golang.org/protobuf/proto"

	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/internal/testkit/conformance"
	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/metrics/otelbridge"
	"github.com/tierstat/tierstat/metrics/prom"
	"github.com/tierstat/tierstat/tiering"
)

// sample is a series as any of the exporters shows it.
type sample struct {
	Kind, Help string
	Value      float64 // a histogram's sum
	Count      uint64
	Start      int64
	// Buckets are not cumulative. Their keys are upper bounds, or for an
	// exponential histogram Prometheus's indexes; zeros are at -Inf.
	Buckets map[float64]uint64
	Traces  []string
}

type samples map[string]sample

func (s *sample) add(bucket float64, count uint64) {
	if s.Buckets == nil {
		s.Buckets = map[float64]uint64{}
	}
	if count > 0 {
		s.Buckets[bucket] = count
	}
}

func gather(t *testing.T, registry *prometheus.Registry) samples {
	families, err := registry.Gather()
	require.NoError(t, err)
	all := samples{}
	for _, family := range families {
		for _, m := range family.Metric {
			labels := map[string]string{}
			for _, label := range m.Label {
				labels[label.GetName()] = label.GetValue()
			}
			s := sample{Kind: family.GetType().String(), Help: family.GetHelp(), Value: m.Gauge.GetValue()}
			if m.Counter != nil {
				s.Value, s.Start = m.Counter.GetValue(), m.Counter.CreatedTimestamp.AsTime().UnixNano()
			}
			if m.Histogram != nil {
				s.setHistogram(m.Histogram)
			}
			all[fmt.Sprint(family.GetName(), labels)] = s
		}
	}
	return all
}

func (s *sample) setHistogram(h *dto.Histogram) {
	s.Value, s.Count, s.Start = h.GetSampleSum(), h.GetSampleCount(), h.CreatedTimestamp.AsTime().UnixNano()
	exemplars := h.Exemplars
	if h.Schema != nil {
		s.Kind = fmt.Sprint("SCALE ", h.GetSchema())
		s.add(math.Inf(-1), h.GetZeroCount())
		index, count, deltas := int32(0), int64(0), h.PositiveDelta
		for _, span := range h.PositiveSpan {
			index += span.GetOffset()
			for range span.GetLength() {
				count += deltas[0]
				s.add(float64(index), uint64(count))
				index, deltas = index+1, deltas[1:]
			}
		}
	} else {
		below := uint64(0)
		for _, b := range h.Bucket {
			s.add(b.GetUpperBound(), b.GetCumulativeCount()-below)
			below, exemplars = b.GetCumulativeCount(), append(exemplars, b.Exemplar)
		}
		s.add(math.Inf(1), s.Count-below)
	}
	for _, e := range exemplars {
		for _, label := range e.GetLabel() {
			if label.GetName() == "trace_id" {
				s.Traces = append(s.Traces, fmt.Sprint(label.GetValue(), " ", e.GetValue()))
			}
		}
	}
}

func viaProm(t *testing.T, src metrics.Source, opts prom.Options) samples {
	registry := prometheus.NewRegistry()
	require.NoError(t, registry.Register(prom.NewCollector(src, opts)))
	return gather(t, registry)
}

func viaSDKPrometheus(t *testing.T, producers ...*otelbridge.Producer) samples {
	registry := prometheus.NewRegistry()
	options := []otelprom.Option{
		otelprom.WithRegisterer(registry), otelprom.WithoutScopeInfo(), otelprom.WithoutTargetInfo(),
		otelprom.WithTranslationStrategy(otlptranslator.UnderscoreEscapingWithoutSuffixes),
	}
	for _, p := range producers {
		options = append(options, otelprom.WithProducer(p))
	}
	exporter, err := otelprom.New(options...)
	require.NoError(t, err)
	sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter))
	return gather(t, registry)
}

// receiver is an OTLP endpoint on loopback, and the SDK's exporter to it.
type receiver struct {
	exporter sdkmetric.Exporter
	received chan *collectorpb.ExportMetricsServiceRequest
}

// keptOpen outlives the readers that shut it down.
type keptOpen struct{ sdkmetric.Exporter }

func (keptOpen) Shutdown(context.Context) error { return nil }

func newReceiver(t *testing.T) receiver {
	received := make(chan *collectorpb.ExportMetricsServiceRequest, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var request collectorpb.ExportMetricsServiceRequest
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		assert.NoError(t, proto.Unmarshal(body, &request))
		received <- &request
	}))
	t.Cleanup(server.Close)
	exporter, err := otlpmetrichttp.New(t.Context(), otlpmetrichttp.WithEndpointURL(server.URL+"/v1/metrics"),
		otlpmetrichttp.WithHTTPClient(server.Client()), otlpmetrichttp.WithCompression(otlpmetrichttp.NoCompression))
	require.NoError(t, err)
	return receiver{keptOpen{exporter}, received}
}

func (r receiver) export(t *testing.T, producers ...*otelbridge.Producer) (all []*metricspb.Metric) {
	options := []sdkmetric.PeriodicReaderOption{sdkmetric.WithInterval(time.Hour)}
	for _, p := range producers {
		options = append(options, sdkmetric.WithProducer(p))
	}
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewPeriodicReader(r.exporter, options...)))
	require.NoError(t, provider.Shutdown(t.Context()))
	for _, scope := range (<-r.received).ResourceMetrics[0].ScopeMetrics {
		all = append(all, scope.Metrics...)
	}
	return all
}

func (r receiver) viaOTLP(t *testing.T, producers ...*otelbridge.Producer) samples {
	all := samples{}
	for _, m := range r.export(t, producers...) {
		put := func(attributes []*commonpb.KeyValue, exemplars []*metricspb.Exemplar, s sample) {
			labels := map[string]string{}
			for _, a := range attributes {
				labels[a.Key] = a.Value.GetStringValue()
			}
			for _, e := range exemplars {
				s.Traces = append(s.Traces, fmt.Sprint(hex.EncodeToString(e.TraceId), " ", e.GetAsDouble()))
			}
			s.Help = m.Description
			all[fmt.Sprint(m.Name, labels)] = s
		}
		for _, p := range m.GetGauge().GetDataPoints() {
			put(p.Attributes, nil, sample{Kind: "GAUGE", Value: p.GetAsDouble()})
		}
		for _, p := range m.GetSum().GetDataPoints() {
			require.True(t, m.GetSum().IsMonotonic)
			put(p.Attributes, nil, sample{Kind: "COUNTER", Value: p.GetAsDouble(), Start: int64(p.StartTimeUnixNano)})
		}
		for _, p := range m.GetHistogram().GetDataPoints() {
			s := sample{Kind: "HISTOGRAM", Value: p.GetSum(), Count: p.Count, Start: int64(p.StartTimeUnixNano)}
			for i, bound := range append(p.ExplicitBounds, math.Inf(1)) {
				s.add(bound, p.BucketCounts[i])
			}
			put(p.Attributes, p.Exemplars, s)
		}
		for _, p := range m.GetExponentialHistogram().GetDataPoints() {
			s := sample{Kind: fmt.Sprint("SCALE ", p.Scale), Value: p.GetSum(), Count: p.Count, Start: int64(p.StartTimeUnixNano)}
			s.add(math.Inf(-1), p.ZeroCount)
			for i, count := range p.Positive.BucketCounts {
				s.add(float64(int(p.Positive.Offset)+i+1), count)
			}
			put(p.Attributes, p.Exemplars, s)
		}
	}
	return all
}

func sourceOf(s metrics.Snapshot) metrics.Source {
	var a metrics.Accumulator
	a.Add(s)
	return &a
}

func TestBothExportersAgreeWithPromOnEveryScenario(t *testing.T) {
	// Scenarios run in virtual time, where there are no sockets.
	var ends []metrics.Snapshot
	conformance.Each(t, func(t *testing.T, s conformance.Scenario) {
		var last metrics.Snapshot
		s.Run(t, func(tracker *tiering.MetricsTracker, _ conformance.Take) { last = tracker.Stats() })
		ends = append(ends, last)
	})
	r := newReceiver(t)
	for i, snapshot := range ends {
		for _, exponential := range []bool{false, true} {
			want := viaProm(t, sourceOf(snapshot), prom.Options{NativeHistograms: exponential})
			require.NotEmpty(t, want)
			p := newProducer(t, sourceOf(snapshot), otelbridge.Options{ExponentialHistograms: exponential})
			require.Equal(t, want, r.viaOTLP(t, p), "scenario %d", i)
			require.Equal(t, want, viaSDKPrometheus(t, p), "scenario %d", i)
		}
	}
}

func TestSeveralTrackersShareAReader(t *testing.T) {
	want := samples{}
	var producers []*otelbridge.Producer
	for i, engine := range []string{"a", "b", "c"} {
		tracker := newTracker(t)
		hit(t.Context(), tracker, slices.Repeat([]time.Duration{time.Millisecond}, i+1)...)
		maps.Copy(want, viaProm(t, tracker, prom.Options{Namespace: "acme", ConstLabels: prometheus.Labels{"engine": engine}}))
		producers = append(producers, newProducer(t, tracker, otelbridge.Options{Namespace: "acme", Attributes: []attribute.KeyValue{attribute.String("engine", engine)}}))
	}
	require.Equal(t, 3.0, want["acme_kv_offload_tiering_chunk_hits_totalmap[engine:c tier:0:primary]"].Value)
	require.Equal(t, want, newReceiver(t).viaOTLP(t, producers...))
	require.Equal(t, want, viaSDKPrometheus(t, producers...))
}

func TestTheDefaultTranslationToPrometheusKeepsEveryName(t *testing.T) {
	for _, m := range metrics.Catalog() {
		row := m.Describe()
		id := series.ID{Metric: uint8(m)}
		source := sourceOf(metrics.Snapshot(series.Collect(map[series.ID]series.Cell{id: {}}, time.Time{}, time.Time{})))
		registry := prometheus.NewRegistry()
		exporter, err := otelprom.New(otelprom.WithRegisterer(registry), otelprom.WithoutScopeInfo(), otelprom.WithoutTargetInfo(),
			otelprom.WithProducer(newProducer(t, source, otelbridge.Options{})))
		require.NoError(t, err)
		sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter))
		families, err := registry.Gather()
		require.NoError(t, err)
		require.True(t, slices.ContainsFunc(families, func(f *dto.MetricFamily) bool { return f.GetName() == row.Name }), "%s became %v", row.Name, families)
	}
}

func TestUnitsBoundsAndTemporalityArrive(t *testing.T) {
	r := newReceiver(t)
	for option, want := range map[metricdata.Temporality]metricspb.AggregationTemporality{
		0:                           metricspb.AggregationTemporality_AGGREGATION_TEMPORALITY_CUMULATIVE,
		metricdata.DeltaTemporality: metricspb.AggregationTemporality_AGGREGATION_TEMPORALITY_DELTA,
	} {
		byName := map[string]*metricspb.Metric{}
		for _, m := range r.export(t, newProducer(t, newTracker(t), otelbridge.Options{Temporality: option})) {
			byName[m.Name] = m
		}
		read, delay := byName["vllm:kv_offload_tiering_read_bytes_total"], byName["vllm:kv_offload_tiering_lookup_sync_delay_seconds"]
		require.Equal(t, "By", read.Unit)
		require.Equal(t, "s", delay.Unit)
		require.Equal(t, want, read.GetSum().AggregationTemporality)
		require.Equal(t, want, delay.GetHistogram().AggregationTemporality)
		require.Equal(t, []float64{0.00001, 0.00005, 0.0001, 0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1}, delay.GetHistogram().DataPoints[0].ExplicitBounds)
	}
}

func TestSlowTracedWorkLeavesItsTraceIDInEveryExporter(t *testing.T) {
	var snapshot metrics.Snapshot
	var traceID string
	synctest.Test(t, func(t *testing.T) {
		tracker := newTracker(t)
		ctx, span := sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.AlwaysSample())).Tracer("host").Start(t.Context(), "generate")
		defer span.End()
		request := tracker.NewRequest(ctx)
		request.Lookup(tiering.Primary, 1, lookup.Hit, time.Microsecond)
		request.Lookup(tiering.Primary, 2, lookup.Miss, 3*time.Second)
		job := request.StartPromotion(1, 1)
		time.Sleep(2 * time.Second)
		job.Finish(jobs.Result{})
		request.Finish()
		hit(t.Context(), tracker, 20*time.Millisecond) // slow, but not traced
		snapshot, traceID = tracker.Stats(), span.SpanContext().TraceID().String()
	})
	r := newReceiver(t)
	for _, exponential := range []bool{false, true} {
		p := newProducer(t, sourceOf(snapshot), otelbridge.Options{ExponentialHistograms: exponential})
		for _, got := range []samples{r.viaOTLP(t, p), viaSDKPrometheus(t, p), viaProm(t, sourceOf(snapshot), prom.Options{NativeHistograms: exponential})} {
			require.Equal(t, []string{traceID + " 3"}, got["vllm:kv_offload_tiering_lookup_sync_delay_secondsmap[tier:0:primary]"].Traces)
			require.Equal(t, []string{traceID + " 2"}, got["vllm:kv_offload_tiering_promotion_latency_secondsmap[result:success tier:1:fs]"].Traces)
		}
	}
}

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
