package otelbridge

import (
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/tierstat/tierstat/metrics"
)

// family is how one row of the catalog is exported.
type family struct {
	metrics.Description
	temporality metricdata.Temporality
	exponential bool
}

func newFamily(m metrics.Metric, opts Options) family {
	f := family{m.Describe(), opts.Temporality, opts.ExponentialHistograms}
	f.Name = m.NameIn(opts.Namespace)
	return f
}

func (f *family) metrics(p points) metricdata.Metrics {
	out := metricdata.Metrics{Name: f.Name, Description: f.Help, Unit: f.Unit}
	switch {
	case f.Kind == metrics.KindCounter:
		out.Data = metricdata.Sum[float64]{DataPoints: p.numbers(), Temporality: f.temporality, IsMonotonic: true}
	case f.Kind == metrics.KindGauge:
		out.Data = metricdata.Gauge[float64]{DataPoints: p.numbers()}
	case f.exponential:
		out.Data = metricdata.ExponentialHistogram[float64]{DataPoints: p.exponential(), Temporality: f.temporality}
	default:
		out.Data = metricdata.Histogram[float64]{DataPoints: p.explicit(f.Bounds), Temporality: f.temporality}
	}
	return out
}
