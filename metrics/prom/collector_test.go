package prom_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/tierstat/tierstat/backpressure"
	"github.com/tierstat/tierstat/internal/testkit/conformance"
	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/metrics/prom"
	"github.com/tierstat/tierstat/tiering"
)

const openMetrics, plainText = "application/openmetrics-text", "text/plain"

func newTracker(t *testing.T, tierType string) *tiering.MetricsTracker {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{Tiers: []tiering.Tier{{Type: tierType, Backpressure: backpressure.Local()}}, PrimaryChunks: 4, ChunkBytes: 10})
	require.NoError(t, err)
	return tracker
}

func register(t *testing.T, src metrics.Source, opts prom.Options) *prometheus.Registry {
	registry := prometheus.NewPedanticRegistry()
	require.NoError(t, registry.Register(prom.NewCollector(src, opts)))
	return registry
}

func scrape(t *testing.T, registry *prometheus.Registry, format string) string {
	request, response := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
	request.Header.Set("Accept", format)
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{EnableOpenMetrics: true}).ServeHTTP(response, request)
	require.Equal(t, http.StatusOK, response.Code, response.Body.String())
	return response.Body.String()
}

func TestTheFirstScrapeHasEverySeriesAtZero(t *testing.T) {
	want, err := os.ReadFile("testdata/first_scrape.txt")
	require.NoError(t, err)
	var got []string
	for line := range strings.Lines(scrape(t, register(t, newTracker(t, "fs"), prom.Options{}), openMetrics)) {
		if !strings.HasPrefix(line, "#") {
			series, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			require.Contains(t, []string{"0", "0.0"}, value, series)
			got = append(got, series)
		}
	}
	require.ElementsMatch(t, strings.Fields(string(want)), got)
}

func TestAScrapeHoldsWhatVLLMsTrackerTook(t *testing.T) {
	conformance.Each(t, func(t *testing.T, s conformance.Scenario) {
		s.Run(t, func(tracker *tiering.MetricsTracker, want conformance.Take) {
			var take metrics.Accumulator
			take.Add(tracker.TakeStats())
			families, err := register(t, &take, prom.Options{}).Gather()
			require.NoError(t, err)
			for _, family := range families {
				m := metrics.Catalog()[slices.IndexFunc(metrics.Catalog(), func(m metrics.Metric) bool { return m.String() == family.GetName() })]
				if !strings.HasPrefix(family.GetName(), conformance.VLLMPrefix) {
					continue
				}
				for _, series := range family.GetMetric() {
					labels := map[string]string{}
					for _, pair := range series.GetLabel() {
						labels[pair.GetName()] = pair.GetValue()
					}
					name := conformance.SeriesName(metrics.ID{Metric: m, Tier: labels["tier"], Variant: labels["result"]})
					require.InDelta(t, want.Values[name], series.GetCounter().GetValue()+series.GetGauge().GetValue(), 1e-12*want.Values[name], name)
					require.Len(t, want.Observed[name], int(series.GetHistogram().GetSampleCount()), name)
					for _, bucket := range series.GetHistogram().GetBucket() {
						inside := slices.DeleteFunc(slices.Clone(want.Observed[name]), func(d time.Duration) bool { return float64(d)/1e9 > bucket.GetUpperBound() })
						require.Len(t, inside, int(bucket.GetCumulativeCount()), "%s le %v", name, bucket.GetUpperBound())
					}
				}
			}
		})
	})
}

func TestEnginesShareARegistryAndLeaveItAgain(t *testing.T) {
	registry, hits := prometheus.NewPedanticRegistry(), metrics.ChunkHits.String()
	engine := func(name string) prometheus.Collector {
		return prom.NewCollector(newTracker(t, "fs"), prom.Options{ConstLabels: prometheus.Labels{"model_name": "m", "engine": name}})
	}
	first := engine("0")
	require.NoError(t, registry.Register(first))
	require.NoError(t, registry.Register(engine("1")))
	require.Error(t, registry.Register(engine("1")), "the same labels would break every scrape")
	series, err := testutil.GatherAndCount(registry, hits)
	require.NoError(t, err)
	require.Equal(t, 4, series)

	require.True(t, registry.Unregister(first))
	page := scrape(t, registry, openMetrics)
	require.NotContains(t, page, `engine="0"`)
	require.Contains(t, page, hits+`{engine="1",model_name="m",tier="1:fs"} 0`)
}

func TestAWrappingRegistererAddsItsLabelsAtEveryScrape(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	collector := prom.NewCollector(newTracker(t, "fs"), prom.Options{ConstLabels: prometheus.Labels{"zone": "z"}})
	require.NoError(t, prometheus.WrapRegistererWith(prometheus.Labels{"engine": "0"}, registry).Register(collector))
	for range 2 {
		require.Contains(t, scrape(t, registry, plainText), `chunk_hits_total{engine="0",tier="1:fs",zone="z"} 0`)
	}
}

func TestBadOptionsFailAtRegistration(t *testing.T) {
	label := func(name, value string) prom.Options {
		return prom.Options{ConstLabels: prometheus.Labels{name: value}}
	}
	for _, opts := range []prom.Options{
		{Namespace: "my app"}, {Namespace: "9"}, {Namespace: "\xff"},
		label("le", "1"), label("tier", "x"), label("kind", "x"), label("chunks", "x"), label("__name__", "x"),
		label("", "x"), label("model-name", "x"), label("model", "\xff"),
	} {
		require.Error(t, prometheus.NewRegistry().Register(prom.NewCollector(newTracker(t, "fs"), opts)), "%+v", opts)
	}
	require.ErrorContains(t, prometheus.NewRegistry().Register(prom.NewCollector(nil, prom.Options{})), "source is nil")
}

func TestAHostMayHaveItsOwnClassLabel(t *testing.T) {
	tracker := newTracker(t, "fs")
	tracker.NewRequest(t.Context()).Served(tiering.Reuse{Tokens: 3, Class: "chat"})
	page := scrape(t, register(t, tracker, prom.Options{ConstLabels: prometheus.Labels{"class": "gold"}}), plainText)
	require.Contains(t, page, `chunk_hits_total{class="gold",tier="1:fs"} 0`)
	require.Contains(t, page, `prompt_tokens_total{class="chat",exported_class="gold"} 3`)
}

func TestNegativeValuesAndOddNamesDoNotBreakAScrape(t *testing.T) {
	tracker := newTracker(t, "a\"b\n\\")
	tracker.NewRequest(t.Context()).Lookup(0, 1, lookup.Hit, -1)
	tracker.StartPromotion(1, -1).Finish(jobs.Result{})
	tracker.StartPromotion(1, 1).Finish(jobs.Result{TransferTime: -1})
	page := scrape(t, register(t, tracker, prom.Options{}), plainText)
	require.Contains(t, page, `tierstat_misuse_total{kind="duration"} 2`)
	require.Contains(t, page, `read_bytes_total{tier="1:a\"b\n\\"} 10`)
	require.NotContains(t, page, " -")
}

func TestSeriesThatAppearLaterGetTheirOwnLabels(t *testing.T) {
	var total metrics.Accumulator
	registry := register(t, &total, prom.Options{})
	require.Empty(t, scrape(t, registry, plainText))
	for chunks, name := range []string{"b", "a"} {
		tracker := newTracker(t, name)
		tracker.StartCascade(1, chunks+1).Finish(jobs.Result{})
		total.Add(tracker.TakeStats())
		require.Contains(t, scrape(t, registry, plainText), `write_bytes_total{tier="1:b"} 10`)
	}
	require.Contains(t, scrape(t, registry, plainText), `write_bytes_total{tier="1:a"} 20`)
}

func TestNativeBucketsEqualThoseOfClientGolang(t *testing.T) {
	tracker := newTracker(t, "fs")
	reference := prometheus.NewHistogram(prometheus.HistogramOpts{Name: "reference", NativeHistogramBucketFactor: 1.1})
	request := tracker.NewRequest(t.Context())
	for key, took := range []time.Duration{0, 1, 40, 42, 44, 44, 9999, 10_000, 10_001, time.Second, time.Second + 1, time.Hour} {
		request.Lookup(0, lookup.Key(key), lookup.Hit, took)
		reference.Observe(took.Seconds())
	}
	registry := register(t, tracker, prom.Options{NativeHistograms: true})
	registry.MustRegister(reference)
	families, err := registry.Gather()
	require.NoError(t, err)
	got := map[string]string{}
	for _, family := range families {
		h, buckets, index, count := family.GetMetric()[0].GetHistogram(), map[int32]int64{}, int32(0), int64(0)
		deltas := h.GetPositiveDelta()
		for _, span := range h.GetPositiveSpan() {
			index += span.GetOffset()
			for range span.GetLength() {
				if count, deltas = count+deltas[0], deltas[1:]; count > 0 {
					buckets[index] = count
				}
				index++
			}
		}
		got[family.GetName()] = fmt.Sprint(h.GetSchema(), h.GetZeroThreshold(), h.GetZeroCount(), h.GetSampleCount(), buckets)
	}
	require.Equal(t, got["reference"], got[metrics.LookupSyncDelay.String()])
}

func TestASlowTracedLookupIsItsBucketsExemplar(t *testing.T) {
	ctx, span := sdktrace.NewTracerProvider().Tracer("host").Start(t.Context(), "serve")
	tracker := newTracker(t, "fs")
	request := tracker.NewRequest(ctx)
	request.Lookup(1, 1, lookup.Hit, 3*time.Millisecond)
	request.Lookup(1, 2, lookup.Hit, time.Minute)
	page, id := scrape(t, register(t, tracker, prom.Options{}), openMetrics), span.SpanContext().TraceID().String()
	require.Contains(t, page, `sync_delay_seconds_bucket{tier="1:fs",le="0.005"} 1 # {trace_id="`+id)
	require.Contains(t, page, `sync_delay_seconds_bucket{tier="1:fs",le="+Inf"} 2 # {trace_id="`+id)
}

func ExampleNewCollector() {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{})
	if err != nil {
		log.Fatal(err)
	}
	registry := prometheus.NewRegistry()
	if err := registry.Register(prom.NewCollector(tracker, prom.Options{ConstLabels: prometheus.Labels{"engine": "0"}})); err != nil {
		log.Fatal(err)
	}
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{EnableOpenMetrics: true})

	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(response.Body.String()) {
		if strings.HasPrefix(line, metrics.ChunkHits.String()) {
			fmt.Print(line)
		}
	}
	// Output: vllm:kv_offload_tiering_chunk_hits_total{engine="0",tier="0:primary"} 0
}

func ExampleOptions() {
	collector := prom.NewCollector(new(metrics.Accumulator), prom.Options{ConstLabels: prometheus.Labels{"le": "1"}})
	fmt.Println(prometheus.NewRegistry().Register(collector) != nil, metrics.ChunkHits.NameIn("acme"))
	// Output: true acme_kv_offload_tiering_chunk_hits_total
}
