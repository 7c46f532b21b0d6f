// Package otelbridge exports snapshots through the host's own OpenTelemetry
// reader, under the same names as on /metrics.
//
// Give a [Producer] to a reader with the SDK's WithProducer option. The names
// survive the default translation to Prometheus.
package otelbridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/metrics"
)

const scopeName = "github.com/tierstat/tierstat/metrics/otelbridge"

// Producer is the SDK's metric.Producer for one [metrics.Source]. It is safe for
// concurrent use, and a nil or zero Producer produces nothing.
type Producer struct {
	source   metrics.Source
	opts     Options
	families []family // by metrics.Metric

	mu sync.Mutex
	// series and attributes are those of the last collection, in order. They
	// rarely change, and building attribute sets would be most of the cost.
	series     []metrics.Series
	attributes []attribute.Set
	created    time.Time
	collected  time.Time
	deltas     series.Differ
}

// NewProducer returns a producer that reads src.Stats at each collection. It
// refuses a nil source and bad options, such as an attribute that is repeated, or is
// named like a label of the series, le or otel.scope.*.
func NewProducer(src metrics.Source, opts Options) (*Producer, error) {
	if src == nil {
		return nil, errors.New("tierstat: the producer's source is nil")
	}
	if err := opts.validate(); err != nil {
		return nil, fmt.Errorf("tierstat: %w", err)
	}
	opts.Attributes = slices.Clone(opts.Attributes)
	opts.Temporality = cmp.Or(opts.Temporality, metricdata.CumulativeTemporality)
	p := &Producer{source: src, opts: opts, created: time.Now().Round(0)}
	for _, m := range metrics.Catalog() {
		p.families = append(p.families, newFamily(m, opts))
	}
	return p, nil
}

// Produce returns every series of the source. Its error is always nil, because
// one would cancel the export of the host's own metrics too; a source's panic
// goes to OpenTelemetry's error handler instead.
func (p *Producer) Produce(ctx context.Context) ([]metricdata.ScopeMetrics, error) {
	// A delta that is read too late to be exported would be lost.
	if p == nil || p.source == nil || ctx != nil && ctx.Err() != nil {
		return nil, nil
	}
	defer func() {
		if cause := recover(); cause != nil {
			otel.Handle(fmt.Errorf("tierstat: the producer's source panicked: %v", cause))
		}
	}()
	p.mu.Lock()
	defer p.mu.Unlock()
	all := p.collect()
	if len(all.series) == 0 {
		return nil, nil
	}
	// The SDK reuses what it is given, so no two collections share a slice.
	out := make([]metricdata.Metrics, 0, len(p.families))
	for len(all.series) > 0 {
		one := all.cutMetric()
		out = append(out, p.families[one.series[0].Metric].metrics(one))
	}
	return []metricdata.ScopeMetrics{{Scope: instrumentation.Scope{Name: scopeName}, Metrics: out}}, nil
}

func (p *Producer) collect() points {
	total := p.source.Stats()
	// The end is now, not the snapshot's: an idle Accumulator's would stand still.
	snapshot, start := total, cmp.Or(total.Start(), p.created)
	end := slices.MaxFunc([]time.Time{time.Now().Round(0), total.End(), p.collected}, time.Time.Compare)
	if p.opts.Temporality == metricdata.DeltaTemporality {
		snapshot, start = metrics.Snapshot(p.deltas.Since(series.Set(total))), cmp.Or(p.collected, start)
		p.deltas.Advance(series.Set(total))
	}
	p.collected = end

	n := 0
	for s := range snapshot.All() {
		if n == len(p.series) || p.series[n].ID != s.ID {
			p.series, p.attributes = append(p.series[:n], s), append(p.attributes[:n], p.attributesOf(s.ID))
		}
		p.series[n] = s
		n++
	}
	return points{p.series[:n], p.attributes[:n], start, end}
}

func (p *Producer) attributesOf(id metrics.ID) attribute.Set {
	all := slices.Clone(p.opts.Attributes)
	for i, a := range all {
		all[i].Key = attribute.Key(p.families[id.Metric].HostLabel(string(a.Key)))
	}
	for name, value := range id.Labels() {
		all = append(all, attribute.String(name, value))
	}
	return attribute.NewSet(all...)
}
