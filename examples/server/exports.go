package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"golang.org/x/sync/errgroup"

	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/metrics/prom"
)

// exports are the ways in which the tracker's figures leave the process.
type exports struct {
	scrape  http.Handler
	tracer  trace.Tracer
	flushes []func(context.Context) error
}

func startExports(ctx context.Context, o options, source metrics.Source, report metrics.Sink) (*exports, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	collector := prom.NewCollector(source, prom.Options{ConstLabels: o.labels(), NativeHistograms: o.nativeHistograms})
	if err := registry.Register(collector); err != nil {
		return nil, fmt.Errorf("-model-name or -engine: %w", err)
	}
	x := &exports{
		// OpenMetrics writes bucket bounds as vLLM does, and carries exemplars.
		scrape: promhttp.HandlerFor(registry, promhttp.HandlerOpts{EnableOpenMetrics: true}),
		tracer: noop.Tracer{},
	}
	err := x.startReport(o, source, report)
	if err == nil {
		err = x.startOTLPMetrics(ctx, source, o.labels())
	}
	if err == nil {
		err = x.startOTLPTraces(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, x.close())
	}
	return x, nil
}

func (x *exports) startReport(o options, source metrics.Source, sink metrics.Sink) error {
	if sink == nil {
		return nil
	}
	reporter, err := metrics.NewReporter(source, sink, metrics.ReporterOptions{
		Interval: o.interval,
		Metadata: o.labels(),
		OnError:  func(err error) { log.Println("-report:", err) },
	})
	if err != nil {
		return fmt.Errorf("-report: %w", err)
	}
	x.flushes = append(x.flushes, reporter.Close)
	return nil
}

// close sends what is still owed. A destination that hangs holds up no other.
func (x *exports) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	var flushes errgroup.Group
	for _, flush := range x.flushes {
		flushes.Go(func() error { return flush(ctx) })
	}
	return flushes.Wait()
}
