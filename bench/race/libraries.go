package race

import (
	"context"
	"fmt"
	"strconv"
	"time"

	victoria "github.com/VictoriaMetrics/metrics"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/uber-go/tally/v4"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"

	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
)

const clientGolangName, victoriaName, tallyName, otelName = "client_golang", "VictoriaMetrics", "tally", "OTel SDK"

var (
	peers = peersWith(timing{})
	// otelPeer is in one table only, as it is several times slower than the rest.
	otelPeer = peer(otelName, bindOTel, timing{})
)

func peersWith(clock timing) []library {
	return []library{peer(clientGolangName, bindClientGolang, clock), peer(victoriaName, bindVictoria, clock), peer(tallyName, bindTally, clock)}
}

// seconds is quicker than Duration.Seconds.
func seconds(d time.Duration) float64 { return float64(d) * 1e-9 }

func boundsOf(m metrics.Metric) (bounds []float64) {
	for _, bound := range m.Describe().Bounds {
		bounds = append(bounds, bound.Seconds())
	}
	return bounds
}

type clientGolangTier struct {
	queries, hits prometheus.Counter
	sync, async   prometheus.Histogram
}

func bindClientGolang(tiers int) (bound []instruments) {
	for range tiers {
		bound = append(bound, &clientGolangTier{
			prometheus.NewCounter(prometheus.CounterOpts{Name: "queries"}),
			prometheus.NewCounter(prometheus.CounterOpts{Name: "hits"}),
			prometheus.NewHistogram(prometheus.HistogramOpts{Name: "sync", Buckets: boundsOf(metrics.LookupSyncDelay)}),
			prometheus.NewHistogram(prometheus.HistogramOpts{Name: "async", Buckets: boundsOf(metrics.LookupAsyncDelay)}),
		})
	}
	return bound
}

func (t *clientGolangTier) each(seen *seenKeys, s *scan) {
	for i, key := range s.keys {
		if took := s.took[i]; seen.counts(key, s.results[i], took, new(time.Duration)) {
			t.one(s.results[i] == lookup.Hit, took)
		}
	}
}

func (t *clientGolangTier) one(hit bool, took time.Duration) {
	t.queries.Inc()
	if hit {
		t.hits.Inc()
	}
	t.sync.Observe(seconds(took))
}

func (t *clientGolangTier) count(hit bool) {
	t.queries.Inc()
	if hit {
		t.hits.Inc()
	}
}

func (t *clientGolangTier) many(queries, hits int, took time.Duration) {
	t.queries.Add(float64(queries))
	t.hits.Add(float64(hits))
	for range queries {
		t.sync.Observe(seconds(took))
	}
}

func (t *clientGolangTier) waited(delay time.Duration) { t.async.Observe(seconds(delay)) }

type victoriaTier struct {
	queries, hits *victoria.Counter
	sync, async   *victoria.PrometheusHistogram
}

func bindVictoria(tiers int) (bound []instruments) {
	set := victoria.NewSet()
	for tier := range tiers {
		labels := fmt.Sprintf(`{tier="%d"}`, tier)
		bound = append(bound, &victoriaTier{
			set.NewCounter("queries" + labels),
			set.NewCounter("hits" + labels),
			set.NewPrometheusHistogramExt("sync"+labels, boundsOf(metrics.LookupSyncDelay)),
			set.NewPrometheusHistogramExt("async"+labels, boundsOf(metrics.LookupAsyncDelay)),
		})
	}
	return bound
}

func (t *victoriaTier) each(seen *seenKeys, s *scan) {
	for i, key := range s.keys {
		if took := s.took[i]; seen.counts(key, s.results[i], took, new(time.Duration)) {
			t.one(s.results[i] == lookup.Hit, took)
		}
	}
}

func (t *victoriaTier) one(hit bool, took time.Duration) {
	t.queries.Inc()
	if hit {
		t.hits.Inc()
	}
	t.sync.Update(seconds(took))
}

func (t *victoriaTier) count(hit bool) {
	t.queries.Inc()
	if hit {
		t.hits.Inc()
	}
}

func (t *victoriaTier) many(queries, hits int, took time.Duration) {
	t.queries.Add(queries)
	t.hits.Add(hits)
	for range queries {
		t.sync.Update(seconds(took))
	}
}

func (t *victoriaTier) waited(delay time.Duration) { t.async.Update(seconds(delay)) }

type tallyTier struct {
	queries, hits tally.Counter
	sync, async   tally.Histogram
}

func bindTally(tiers int) (bound []instruments) {
	root, _ := tally.NewRootScope(tally.ScopeOptions{Reporter: tally.NullStatsReporter}, 0)
	for tier := range tiers {
		scope := root.Tagged(map[string]string{"tier": strconv.Itoa(tier)})
		bound = append(bound, &tallyTier{
			scope.Counter("queries"),
			scope.Counter("hits"),
			scope.Histogram("sync", tally.DurationBuckets(metrics.LookupSyncDelay.Describe().Bounds)),
			scope.Histogram("async", tally.DurationBuckets(metrics.LookupAsyncDelay.Describe().Bounds)),
		})
	}
	return bound
}

func (t *tallyTier) each(seen *seenKeys, s *scan) {
	for i, key := range s.keys {
		if took := s.took[i]; seen.counts(key, s.results[i], took, new(time.Duration)) {
			t.one(s.results[i] == lookup.Hit, took)
		}
	}
}

func (t *tallyTier) one(hit bool, took time.Duration) {
	t.queries.Inc(1)
	if hit {
		t.hits.Inc(1)
	}
	t.sync.RecordDuration(took)
}

func (t *tallyTier) count(hit bool) {
	t.queries.Inc(1)
	if hit {
		t.hits.Inc(1)
	}
}

func (t *tallyTier) many(queries, hits int, took time.Duration) {
	t.queries.Inc(int64(queries))
	t.hits.Inc(int64(hits))
	for range queries {
		t.sync.RecordDuration(took)
	}
}

func (t *tallyTier) waited(delay time.Duration) { t.async.RecordDuration(delay) }

// otelTier holds ready-made options, since the SDK has no bound instruments.
type otelTier struct {
	queries, hits metric.Int64Counter
	sync, async   metric.Float64Histogram
	add           []metric.AddOption
	record        []metric.RecordOption
}

func bindOTel(tiers int) (bound []instruments) {
	meter := sdk.NewMeterProvider(sdk.WithReader(sdk.NewManualReader()), sdk.WithExemplarFilter(exemplar.AlwaysOffFilter)).Meter("bench")
	for tier := range tiers {
		attributes := metric.WithAttributeSet(attribute.NewSet(attribute.Int("tier", tier)))
		bound = append(bound, &otelTier{
			must(meter.Int64Counter("queries")),
			must(meter.Int64Counter("hits")),
			must(meter.Float64Histogram("sync", metric.WithExplicitBucketBoundaries(boundsOf(metrics.LookupSyncDelay)...))),
			must(meter.Float64Histogram("async", metric.WithExplicitBucketBoundaries(boundsOf(metrics.LookupAsyncDelay)...))),
			[]metric.AddOption{attributes}, []metric.RecordOption{attributes},
		})
	}
	return bound
}

func (t *otelTier) each(seen *seenKeys, s *scan) {
	for i, key := range s.keys {
		if took := s.took[i]; seen.counts(key, s.results[i], took, new(time.Duration)) {
			t.one(s.results[i] == lookup.Hit, took)
		}
	}
}

func (t *otelTier) one(hit bool, took time.Duration) {
	ctx := context.Background()
	t.queries.Add(ctx, 1, t.add...)
	if hit {
		t.hits.Add(ctx, 1, t.add...)
	}
	t.sync.Record(ctx, seconds(took), t.record...)
}

func (t *otelTier) count(hit bool) {
	ctx := context.Background()
	t.queries.Add(ctx, 1, t.add...)
	if hit {
		t.hits.Add(ctx, 1, t.add...)
	}
}

func (t *otelTier) many(queries, hits int, took time.Duration) {
	ctx := context.Background()
	t.queries.Add(ctx, int64(queries), t.add...)
	t.hits.Add(ctx, int64(hits), t.add...)
	for range queries {
		t.sync.Record(ctx, seconds(took), t.record...)
	}
}

func (t *otelTier) waited(delay time.Duration) {
	t.async.Record(context.Background(), seconds(delay), t.record...)
}
