package main

import (
	"cmp"
	"context"
	"log"
	"os"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/metrics/otelbridge"
)

const (
	protocolHTTP = "http/protobuf"
	protocolGRPC = "grpc"
)

// otlpProtocol reads the variables that the SDK leaves to the program, for the
// signal "METRICS" or "TRACES". It returns "" if the signal is off.
func otlpProtocol(signal string) string {
	if choice("OTEL_SDK_DISABLED", "true", "false") == "true" {
		return ""
	}
	exporter := choice("OTEL_"+signal+"_EXPORTER", "otlp", "none")
	endpoint := cmp.Or(variable("OTEL_EXPORTER_OTLP_"+signal+"_ENDPOINT"), variable("OTEL_EXPORTER_OTLP_ENDPOINT"))
	if exporter == "none" || exporter == "" && endpoint == "" {
		return ""
	}
	return cmp.Or(
		choice("OTEL_EXPORTER_OTLP_"+signal+"_PROTOCOL", protocolHTTP, protocolGRPC),
		choice("OTEL_EXPORTER_OTLP_PROTOCOL", protocolHTTP, protocolGRPC),
		protocolHTTP)
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// choice returns a variable that has one of the known values. It warns of any
// other value and ignores it, as OpenTelemetry's specification asks.
func choice(name string, known ...string) string {
	value := strings.ToLower(variable(name))
	if value != "" && !slices.Contains(known, value) {
		log.Printf("ignoring %s=%q: want %s", name, value, strings.Join(known, " or "))
		_ = os.Unsetenv(name) // so that the SDK ignores it too
		return ""
	}
	return value
}

func otlpResource(ctx context.Context) *resource.Resource {
	// The only error is a malformed OTEL_RESOURCE_ATTRIBUTES. The SDK warns of
	// that itself, and the resource holds whatever could be read.
	service, _ := resource.New(ctx,
		resource.WithAttributes(semconv.ServiceName("tierstat-example")),
		resource.WithTelemetrySDK(),
		resource.WithFromEnv())
	return service
}

func (x *exports) startOTLPMetrics(ctx context.Context, source metrics.Source, labels map[string]string) error {
	protocol := otlpProtocol("METRICS")
	if protocol == "" {
		return nil
	}
	var err error
	var exporter sdkmetric.Exporter
	if protocol == protocolGRPC {
		exporter, err = otlpmetricgrpc.New(ctx)
	} else {
		exporter, err = otlpmetrichttp.New(ctx)
	}
	if err != nil {
		return err
	}
	// The SDK does not convert what a producer gives it, so the producer is
	// told what the exporter read from its variables.
	options := otelbridge.Options{Temporality: exporter.Temporality(sdkmetric.InstrumentKindCounter)}
	_, options.ExponentialHistograms = exporter.Aggregation(sdkmetric.InstrumentKindHistogram).(sdkmetric.AggregationBase2ExponentialHistogram)
	for name, value := range labels {
		options.Attributes = append(options.Attributes, attribute.String(name, value))
	}
	producer, err := otelbridge.NewProducer(source, options)
	if err != nil {
		return err
	}
	reader := sdkmetric.NewPeriodicReader(exporter, sdkmetric.WithProducer(producer))
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithResource(otlpResource(ctx)), sdkmetric.WithReader(reader))
	x.flushes = append(x.flushes, warnOnly(provider.Shutdown))
	return nil
}

func (x *exports) startOTLPTraces(ctx context.Context) error {
	protocol := otlpProtocol("TRACES")
	if protocol == "" {
		return nil
	}
	var err error
	var exporter sdktrace.SpanExporter
	if protocol == protocolGRPC {
		exporter, err = otlptracegrpc.New(ctx)
	} else {
		exporter, err = otlptracehttp.New(ctx)
	}
	if err != nil {
		return err
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithResource(otlpResource(ctx)), sdktrace.WithBatcher(exporter))
	x.tracer = provider.Tracer("github.com/tierstat/tierstat/examples/server")
	x.flushes = append(x.flushes, warnOnly(provider.Shutdown))
	return nil
}

// warnOnly keeps a collector that is down from failing the server's exit.
func warnOnly(flush func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := flush(ctx); err != nil {
			log.Println("the last OTLP export failed:", err)
		}
		return nil
	}
}
