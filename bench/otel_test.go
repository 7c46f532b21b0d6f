package bench

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/metrics/otelbridge"
)

// BenchmarkOTLP times Collect alone, and Collect plus an OTLP/HTTP export to a
// receiver on loopback. Both sides run in turn within each result, so run it
// with -benchtime 1x.
func BenchmarkOTLP(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { must(io.Copy(io.Discard, r.Body)) }))
	defer server.Close()
	exporter := must(otlpmetrichttp.New(b.Context(), otlpmetrichttp.WithEndpointURL(server.URL+"/v1/metrics"), otlpmetrichttp.WithHTTPClient(server.Client())))
	for _, step := range []string{"collect", "export"} {
		for _, buckets := range []string{"explicit", "exponential"} {
			for _, tiers := range []int{1, 4, 16} {
				b.Run(fmt.Sprintf("%s/%s/tiers=%d", step, buckets, tiers), func(b *testing.B) {
					contender := func(reader sdkmetric.Reader, before func()) Contender {
						var collected metricdata.ResourceMetrics // reused, as a periodic reader does
						return Contender{Setup: func() Worker {
							return shared(func(int) {
								before()
								err := reader.Collect(context.Background(), &collected)
								if err == nil && step == "export" {
									err = exporter.Export(context.Background(), &collected)
								}
								must(0, err)
							})
						}}
					}
					tracker, exponential := newBusyTracker(tiers), buckets == "exponential"
					// Recording gives each read new work. It is timed, and only on our side.
					record := func() { tracker.record(stirringScan) }
					record()
					times := Race{Cores: 1, Units: 1000, Contenders: []Contender{
						contender(bridgedReader(tracker, exponential), record),
						contender(instrumentedReader(tracker.Stats(), exponential), func() {}),
					}}.Run(21, 25*time.Millisecond)
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(times[0], "tierstat-µs")
					b.ReportMetric(times[1], "sdk-µs")
					b.ReportMetric(times[1]/times[0], "speed-up")
				})
			}
		}
	}
}

func TestBothReadersHoldTheSameSeries(t *testing.T) {
	count := func(reader sdkmetric.Reader) (points int, observations uint64) {
		var collected metricdata.ResourceMetrics
		require.NoError(t, reader.Collect(t.Context(), &collected))
		for _, m := range collected.ScopeMetrics[0].Metrics {
			switch data := m.Data.(type) {
			case metricdata.Sum[float64]:
				points += len(data.DataPoints)
			case metricdata.Gauge[float64]:
				points += len(data.DataPoints)
			case metricdata.Histogram[float64]:
				points += len(data.DataPoints)
				for _, point := range data.DataPoints {
					observations += point.Count
				}
			}
		}
		return points, observations
	}
	tracker := newBusyTracker(4)
	ours, observed := count(bridgedReader(tracker, false))
	theirs, recorded := count(instrumentedReader(tracker.Stats(), false))
	require.Equal(t, ours, theirs)
	require.Equal(t, observed+3, recorded, "one more for each tier's empty histogram of failed promotions")
}

var engineAttribute = attribute.String("engine", "0")

func bridgedReader(src metrics.Source, exponential bool) sdkmetric.Reader {
	producer := must(otelbridge.NewProducer(src, otelbridge.Options{Attributes: []attribute.KeyValue{engineAttribute}, ExponentialHistograms: exponential}))
	reader := sdkmetric.NewManualReader(sdkmetric.WithProducer(producer))
	sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
	return reader
}

// instrumentedReader holds a snapshot's series in the SDK's own instruments.
func instrumentedReader(snapshot metrics.Snapshot, exponential bool) sdkmetric.Reader {
	reader := sdkmetric.NewManualReader(sdkmetric.WithAggregationSelector(func(kind sdkmetric.InstrumentKind) sdkmetric.Aggregation {
		if exponential && kind == sdkmetric.InstrumentKindHistogram {
			return sdkmetric.AggregationBase2ExponentialHistogram{MaxSize: 512, MaxScale: metrics.ExponentialScale, NoMinMax: true}
		}
		aggregation := sdkmetric.DefaultAggregationSelector(kind)
		if explicit, ok := aggregation.(sdkmetric.AggregationExplicitBucketHistogram); ok {
			explicit.NoMinMax = true // ours has none either
			return explicit
		}
		return aggregation
	}))
	meter, ctx := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)).Meter("host"), context.Background()
	for s := range snapshot.All() {
		attributes := []attribute.KeyValue{engineAttribute}
		for name, value := range s.Labels() {
			attributes = append(attributes, attribute.String(name, value))
		}
		row, labels := s.Metric.Describe(), metric.WithAttributes(attributes...)
		name, help, unit := strings.ReplaceAll(row.Name, ":", "_"), metric.WithDescription(row.Help), metric.WithUnit(row.Unit)
		switch row.Kind {
		case metrics.KindCounter:
			must(meter.Float64Counter(name, help, unit)).Add(ctx, s.Value, labels)
		case metrics.KindGauge:
			must(meter.Float64Gauge(name, help, unit)).Record(ctx, s.Value, labels)
		case metrics.KindHistogram:
			histogram := must(meter.Float64Histogram(name, help, unit, metric.WithExplicitBucketBoundaries(boundsOf(s.Metric)...)))
			count := max(1, s.Histogram.Count()) // the SDK has no empty series
			for i := range count {
				histogram.Record(ctx, s.Histogram.Quantile((float64(i)+0.5)/float64(count)).Seconds(), labels)
			}
		}
	}
	return reader
}
