// Package prom serves snapshots to Prometheus, under vLLM's metric names.
//
// Register a collector, and serve the registry with promhttp's
// EnableOpenMetrics: only that format writes le="1.0" as vLLM does, and it
// carries exemplars.
package prom

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tierstat/tierstat/metrics"
)

// NewCollector returns a collector that reads src.Stats at each scrape. A nil
// source, a bad label or a bad namespace makes its registration fail.
func NewCollector(src metrics.Source, opts Options) prometheus.Collector {
	c := &collector{source: src, native: opts.NativeHistograms}
	err := opts.validate()
	if src == nil {
		err = errors.New("tierstat: the collector's source is nil")
	}
	for _, m := range metrics.Catalog() {
		f := newFamily(m, opts)
		c.families = append(c.families, f)
		if err == nil {
			// Making a metric is the one way to ask every release of client_golang what is wrong with a Desc.
			_, err = prometheus.NewConstMetric(f.desc, prometheus.UntypedValue, 0, m.Describe().LabelNames()...)
		}
	}
	c.invalid = err
	c.known.Store(new([]*identity))
	return c
}

type collector struct {
	source   metrics.Source
	native   bool
	families []family // by metrics.Metric
	invalid  error
	// known are the series of the last scrape, in order. They rarely change, and
	// building their labels would be most of a scrape's cost.
	known atomic.Pointer[[]*identity]
}

type family struct {
	desc         *prometheus.Desc
	kind         metrics.Kind
	bounds       []time.Duration
	boundSeconds []float64
}

func newFamily(m metrics.Metric, opts Options) family {
	row := m.Describe()
	f := family{kind: row.Kind, bounds: row.Bounds}
	constant := prometheus.Labels{}
	for name, value := range opts.ConstLabels {
		constant[row.HostLabel(name)] = value
	}
	f.desc = prometheus.NewDesc(m.NameIn(opts.Namespace), row.Help, row.LabelNames(), constant)
	for _, bound := range row.Bounds {
		f.boundSeconds = append(f.boundSeconds, float64(bound)/1e9)
	}
	return f
}

// identity is the part of a series that every scrape shares.
type identity struct {
	id metrics.ID
	*family
	labels []*dto.LabelPair
	native bool
}

func (c *collector) identify(id metrics.ID) *identity {
	var values []string
	for _, value := range id.Labels() {
		values = append(values, value)
	}
	f := &c.families[id.Metric]
	// Clipped, because a wrapping registerer appends to them.
	return &identity{id, f, slices.Clip(prometheus.MakeLabelPairs(f.desc, values)), c.native}
}

func (c *collector) Describe(descs chan<- *prometheus.Desc) {
	if c.invalid != nil {
		descs <- prometheus.NewInvalidDesc(c.invalid)
		return
	}
	for _, f := range c.families {
		descs <- f.desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	if c.invalid != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(c.invalid), c.invalid)
		return
	}
	snapshot, known := c.source.Stats(), *c.known.Load()
	var created *timestamppb.Timestamp
	if start := snapshot.Start(); !start.IsZero() {
		created = timestamppb.New(start)
	}
	samples, changed := make([]sample, 0, len(known)), false
	for series := range snapshot.All() {
		s := sample{value: series.Value, histogram: series.Histogram, created: created}
		if i := len(samples); i < len(known) && known[i].id == series.ID {
			s.identity = known[i]
		} else {
			s.identity, changed = c.identify(series.ID), true
		}
		samples = append(samples, s)
	}
	for i := range samples {
		out <- &samples[i]
	}
	if changed {
		identities := make([]*identity, len(samples))
		for i, s := range samples {
			identities[i] = s.identity
		}
		c.known.Store(&identities)
	}
}
