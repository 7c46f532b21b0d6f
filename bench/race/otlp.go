package race

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/metrics/otelbridge"
)

// OTLP times Collect alone, and with an OTLP/HTTP export to a receiver on loopback.
func OTLP() (races []Race) {
	for _, step := range []string{"Collect", "Collect and export"} {
		for _, buckets := range []string{"explicit", "exponential"} {
			for _, tiers := range []int{1, 16} {
				exponential, export := buckets == "exponential", step != "Collect"
				races = append(races, Race{Name: fmt.Sprintf("%s, %s buckets, %d-tier", step, buckets, tiers), Cores: 1, Units: 1000, Contenders: []Contender{
					{Name: ourName, Setup: func() Worker {
						tracker := newBusyTracker(tiers)
						return stirrersOf(tracker).before(collector(bridgedReader(tracker, exponential), export))
					}},
					{Name: otelName, Setup: func() Worker {
						reader, stir := instrumentedReader(newBusyTracker(tiers).Stats(), exponential)
						return stir.before(collector(reader, export))
					}},
				}})
			}
		}
	}
	return races
}

// loopbackExporter and its receiver last as long as the program.
var loopbackExporter = sync.OnceValue(func() sdkmetric.Exporter {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { must(io.Copy(io.Discard, r.Body)) }))
	return must(otlpmetrichttp.New(context.Background(), otlpmetrichttp.WithEndpointURL(server.URL+"/v1/metrics"), otlpmetrichttp.WithHTTPClient(server.Client())))
})

func collector(reader sdkmetric.Reader, export bool) func() {
	var collected metricdata.ResourceMetrics // A periodic reader reuses this too.
	return func() {
		must(0, reader.Collect(context.Background(), &collected))
		if export {
			must(0, loopbackExporter().Export(context.Background(), &collected))
		}
	}
}

var engineAttribute = attribute.String("engine", "0")

func bridgedReader(src metrics.Source, exponential bool) sdkmetric.Reader {
	producer := must(otelbridge.NewProducer(src, otelbridge.Options{Attributes: []attribute.KeyValue{engineAttribute}, ExponentialHistograms: exponential}))
	reader := sdkmetric.NewManualReader(sdkmetric.WithProducer(producer))
	sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
	return reader
}

// instrumentedReader holds a snapshot's series in the SDK's own instruments.
func instrumentedReader(snapshot metrics.Snapshot, exponential bool) (reader sdkmetric.Reader, stir stirrers) {
	reader = sdkmetric.NewManualReader(sdkmetric.WithAggregationSelector(func(kind sdkmetric.InstrumentKind) sdkmetric.Aggregation {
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
			options := []metric.RecordOption{labels}
			stir.add(s, func(seconds float64) { histogram.Record(ctx, seconds, options...) })
			if s.Histogram.Count() == 0 {
				histogram.Record(ctx, 0, labels) // The SDK has no empty series.
			}
		}
	}
	return reader, stir
}
