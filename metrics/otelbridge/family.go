package otelbridge

import (
	"strings"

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
	f.Name, f.Unit = m.NameIn(opts.Namespace), unitOf(f.Description)
	return f
}

// unitWords are the suffixes that a translation to Prometheus gives these units.
var unitWords = map[string]string{"s": "_seconds", "By": "_bytes"}

// unitOf puts a unit in braces unless the name spells it. Prometheus would
// otherwise append it to the name, and vLLM's queries would find nothing.
func unitOf(row metrics.Description) string {
	word, known := unitWords[row.Unit]
	if strings.HasPrefix(row.Unit, "{") || known && strings.Contains(row.Name, word) {
		return row.Unit
	}
	return "{" + strings.ReplaceAll(row.Unit, "/", "_per_") + "}"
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
