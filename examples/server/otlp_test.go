package main

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	metricservice "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	traceservice "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	metricpb "go.opentelemetry.io/proto/otlp/metrics/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/tierstat/tierstat/examples/kvcache"
	"github.com/tierstat/tierstat/examples/workload"
)

// receiver keeps the latest metric and span of each name.
type receiver struct{ metrics, spans sync.Map }

type metricReceiver struct {
	metricservice.UnimplementedMetricsServiceServer
	*receiver
}

func (r metricReceiver) Export(_ context.Context, request *metricservice.ExportMetricsServiceRequest) (*metricservice.ExportMetricsServiceResponse, error) {
	for _, resource := range request.GetResourceMetrics() {
		for _, scope := range resource.GetScopeMetrics() {
			for _, metric := range scope.GetMetrics() {
				r.metrics.Store(metric.GetName(), metric)
			}
		}
	}
	return &metricservice.ExportMetricsServiceResponse{}, nil
}

type traceReceiver struct {
	traceservice.UnimplementedTraceServiceServer
	*receiver
}

func (r traceReceiver) Export(_ context.Context, request *traceservice.ExportTraceServiceRequest) (*traceservice.ExportTraceServiceResponse, error) {
	for _, resource := range request.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				r.spans.Store(span.GetName(), span)
			}
		}
	}
	return &traceservice.ExportTraceServiceResponse{}, nil
}

func (r *receiver) listenHTTP(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		assert.NoError(t, err)
		if request.URL.Path == "/v1/metrics" {
			var export metricservice.ExportMetricsServiceRequest
			assert.NoError(t, proto.Unmarshal(body, &export))
			_, _ = metricReceiver{receiver: r}.Export(request.Context(), &export)
			return
		}
		var export traceservice.ExportTraceServiceRequest
		assert.NoError(t, proto.Unmarshal(body, &export))
		_, _ = traceReceiver{receiver: r}.Export(request.Context(), &export)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (r *receiver) listenGRPC(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	metricservice.RegisterMetricsServiceServer(server, metricReceiver{receiver: r})
	traceservice.RegisterTraceServiceServer(server, traceReceiver{receiver: r})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return "http://" + listener.Addr().String()
}

func received[T any](t *testing.T, all *sync.Map, name string) T {
	value, found := all.Load(name)
	require.True(t, found, name)
	return value.(T)
}

func TestOTLPDeliversMetricsAndTheCallersTrace(t *testing.T) {
	t.Parallel()
	const traceID, callerID = "0102030405060708090a0b0c0d0e0f10", "1112131415161718"
	for name, c := range map[string]struct {
		listen func(*receiver, *testing.T) string
		env    []string
		tuned  bool
	}{
		"http by default": {listen: (*receiver).listenHTTP},
		"grpc, delta and exponential": {listen: (*receiver).listenGRPC, tuned: true, env: []string{
			"OTEL_EXPORTER_OTLP_PROTOCOL=grpc",
			"OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE=delta",
			"OTEL_EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION=base2_exponential_bucket_histogram",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var r receiver
			server := binary.With(c.env...).With("OTEL_EXPORTER_OTLP_ENDPOINT="+c.listen(&r, t)).Start(t, "-workload", "none", "-concurrency", "1")
			status, _ := send(t, http.MethodPost, server.URL+"/requests", `{"hash_ids": [1, 2, 3]}`, "traceparent", "00-"+traceID+"-"+callerID+"-01")
			require.Equal(t, http.StatusOK, status)
			stop(t, server, os.Interrupt)

			requested := received[*metricpb.Metric](t, &r.metrics, "tierstat_requested_chunks_total").GetSum()
			point := requested.GetDataPoints()[0]
			assert.InDelta(t, 3, point.GetAsDouble()+float64(point.GetAsInt()), 0)
			assert.Len(t, point.GetAttributes(), 2)
			assert.Equal(t, c.tuned, requested.GetAggregationTemporality() == metricpb.AggregationTemporality_AGGREGATION_TEMPORALITY_DELTA)
			delays := received[*metricpb.Metric](t, &r.metrics, "vllm:kv_offload_tiering_lookup_sync_delay_seconds")
			assert.Equal(t, c.tuned, delays.GetExponentialHistogram() != nil)

			post := received[*tracepb.Span](t, &r.spans, "POST /requests")
			assert.Equal(t, callerID, hex.EncodeToString(post.GetParentSpanId()))
			assert.Equal(t, post.GetSpanId(), received[*tracepb.Span](t, &r.spans, "tierstat.request").GetParentSpanId())
			assert.Equal(t, traceID, hex.EncodeToString(received[*tracepb.Span](t, &r.spans, "tierstat.cascade").GetTraceId()))
		})
	}
}

func TestOTLPIsOffUnlessAskedFor(t *testing.T) {
	for variables, want := range map[string]string{
		"": "",
		"SERVICE_NAME=x EXPORTER_OTLP_PROTOCOL=grpc":                                                     "",
		"EXPORTER_OTLP_TRACES_ENDPOINT=x":                                                                "",
		"EXPORTER_OTLP_ENDPOINT=x SDK_DISABLED=TRUE":                                                     "",
		"EXPORTER_OTLP_ENDPOINT=x METRICS_EXPORTER=none":                                                 "",
		"EXPORTER_OTLP_METRICS_ENDPOINT=x":                                                               protocolHTTP,
		"METRICS_EXPORTER=otlp EXPORTER_OTLP_PROTOCOL=http/protobuf EXPORTER_OTLP_METRICS_PROTOCOL=grpc": protocolGRPC,
		"METRICS_EXPORTER=console":                                                                       "",
		"METRICS_EXPORTER=console EXPORTER_OTLP_ENDPOINT=x":                                              protocolHTTP,
		"METRICS_EXPORTER=otlp EXPORTER_OTLP_PROTOCOL=grpc EXPORTER_OTLP_METRICS_PROTOCOL=http/json":     protocolGRPC,
	} {
		t.Run(variables, func(t *testing.T) {
			for _, inherited := range os.Environ() {
				if name, _, _ := strings.Cut(inherited, "="); strings.HasPrefix(name, "OTEL_") {
					t.Setenv(name, "")
				}
			}
			for variable := range strings.FieldsSeq(variables) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv("OTEL_"+name, value)
			}
			assert.Equal(t, want, otlpProtocol("METRICS"))
		})
	}
}

func TestUnknownOTELValuesAreNamedAndIgnored(t *testing.T) {
	t.Parallel()
	var r receiver
	unknown := []string{"OTEL_SDK_DISABLED=yes", "OTEL_TRACES_EXPORTER=zipkin", "OTEL_EXPORTER_OTLP_PROTOCOL=http/json"}
	server := binary.With(unknown...).With("OTEL_RESOURCE_ATTRIBUTES=malformed", "OTEL_EXPORTER_OTLP_ENDPOINT="+r.listenHTTP(t)).Start(t, "-workload", "none")
	server.Post(t, 1)
	stop(t, server, os.Interrupt)
	received[*tracepb.Span](t, &r.spans, "POST /requests")
	for _, variable := range unknown {
		name, _, _ := strings.Cut(variable, "=")
		assert.Regexp(t, "ignoring .*"+name, server.Output())
	}
}

func TestAFailedRequestsSpanHasAnErrorType(t *testing.T) {
	t.Parallel()
	caches, err := openCluster(kvcache.Config{PrimaryChunks: 1, ChunkBytes: 1, Patience: 1, JobTimeout: 1, Dir: t.TempDir()}, 1, roundRobin)
	require.NoError(t, err)
	require.NoError(t, caches.close())
	spans := tracetest.NewSpanRecorder()
	e := newEngine(caches, 1, sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer(""))
	_, err = e.serve(t.Context(), workload.Request{})
	require.ErrorIs(t, err, kvcache.ErrClosed)
	require.Len(t, spans.Ended(), 1)
	assert.Contains(t, spans.Ended()[0].Attributes(), semconv.ErrorType(err))
}
