package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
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
func otlpProtocol(signal string) (string, error) {
	env := func(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_" + name))) }
	setting := func(name string) string {
		return cmp.Or(env("EXPORTER_OTLP_"+signal+"_"+name), env("EXPORTER_OTLP_"+name))
	}
	exporter, protocol := env(signal+"_EXPORTER"), cmp.Or(setting("PROTOCOL"), protocolHTTP)
	switch {
	case env("SDK_DISABLED") == "true", exporter == "none", exporter == "" && setting("ENDPOINT") == "":
		return "", nil
	case exporter != "" && exporter != "otlp":
		return "", fmt.Errorf("OTEL_%s_EXPORTER must be otlp or none, got %q", signal, exporter)
	case protocol != protocolHTTP && protocol != protocolGRPC:
		return "", fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL must be %s or %s, got %q", protocolHTTP, protocolGRPC, protocol)
	}
	return protocol, nil
}

func otlpResource(ctx context.Context) (*resource.Resource, error) {
	return resource.New(ctx,
		resource.WithAttributes(semconv.ServiceName("tierstat-example")),
		resource.WithTelemetrySDK(),
		resource.WithFromEnv())
}

func (x *exports) startOTLPMetrics(ctx context.Context, source metrics.Source, labels map[string]string) error {
	protocol, err := otlpProtocol("METRICS")
	if protocol == "" {
		return err
	}
	service, err := otlpResource(ctx)
	if err != nil {
		return err
	}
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
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithResource(service), sdkmetric.WithReader(reader))
	x.flushes = append(x.flushes, warnOnly(provider.Shutdown))
	return nil
}

func (x *exports) startOTLPTraces(ctx context.Context) error {
	protocol, err := otlpProtocol("TRACES")
	if protocol == "" {
		return err
	}
	service, err := otlpResource(ctx)
	if err != nil {
		return err
	}
	var exporter sdktrace.SpanExporter
	if protocol == protocolGRPC {
		exporter, err = otlptracegrpc.New(ctx)
	} else {
		exporter, err = otlptracehttp.New(ctx)
	}
	if err != nil {
		return err
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithResource(service), sdktrace.WithBatcher(exporter))
	x.tracer = provider.Tracer("github.com/tierstat/tierstat/examples/server")
	x.flushes = append(x.flushes, warnOnly(provider.Shutdown))
	return nil
}

// warnOnly keeps a collector that is down from failing the server's exit.
func warnOnly(flush func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := flush(ctx); err != nil {
			fmt.Fprintln(os.Stderr, "server: the last OTLP export failed:", err)
		}
		return nil
	}
}
