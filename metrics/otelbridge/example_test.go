package otelbridge_test

import (
	"context"
	"fmt"
	"log"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/tierstat/tierstat/metrics/otelbridge"
	"github.com/tierstat/tierstat/tiering"
)

func ExampleProducer() {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{})
	if err != nil {
		log.Fatal(err)
	}
	producer, err := otelbridge.NewProducer(tracker, otelbridge.Options{})
	if err != nil {
		log.Fatal(err)
	}
	// A server uses NewPeriodicReader(exporter, WithProducer(producer)).
	reader := sdkmetric.NewManualReader(sdkmetric.WithProducer(producer))
	sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))

	var collected metricdata.ResourceMetrics
	if err := reader.Collect(context.Background(), &collected); err != nil {
		log.Fatal(err)
	}
	first := collected.ScopeMetrics[0].Metrics[0]
	fmt.Println(first.Name, first.Unit)
	// Output: vllm:kv_offload_tiering_chunk_queries_total {chunk}
}

func ExampleOptions() {
	tracker, _ := tiering.NewMetricsTracker(tiering.Config{})
	producer, err := otelbridge.NewProducer(tracker, otelbridge.Options{
		Attributes:            []attribute.KeyValue{attribute.String("engine", "0")},
		Namespace:             "acme",
		Temporality:           metricdata.DeltaTemporality,
		ExponentialHistograms: true,
	})
	if err != nil {
		log.Fatal(err)
	}
	scopes, _ := producer.Produce(context.Background())
	first := scopes[0].Metrics[0]
	sum := first.Data.(metricdata.Sum[float64])
	fmt.Println(first.Name, sum.Temporality, sum.DataPoints[0].Attributes.Encoded(attribute.DefaultEncoder()))
	// Output: acme_kv_offload_tiering_chunk_queries_total DeltaTemporality engine=0,tier=0:primary
}
