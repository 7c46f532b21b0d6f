package otelbridge

import (
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/tierstat/tierstat/metrics"
)

// Options adjusts the exported series. The zero Options gives the names and
// buckets of /metrics, cumulative, with no extra attributes.
type Options struct {
	// Attributes go on every data point; vLLM uses model_name and engine.
	// Trackers that share a reader need different values.
	Attributes []attribute.KeyValue
	// Namespace replaces "vllm:" and goes before "tierstat_", as in package prom.
	// Set it for a back end that refuses a colon in a name.
	Namespace string
	// Temporality is cumulative if it is zero. The SDK does not convert what a
	// producer gives it, so set what the exporter expects. A delta producer
	// serves one reader.
	Temporality metricdata.Temporality
	// ExponentialHistograms replaces vLLM's buckets with exponential ones, at
	// [metrics.ExponentialScale].
	ExponentialHistograms bool
}

var (
	validName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_./-]{0,127}$`)
	// The SDK's Prometheus exporter adds these labels, and turns punctuation into "_".
	exporterLabel = regexp.MustCompile(`^(le$|otel[_./-]+scope[_./-])`)
)

const nameRule = `a letter, then at most 127 letters, digits and "_./-"`

// validate refuses what would spoil an export later: the SDK checks nothing that
// a producer gives it.
func (o Options) validate() error {
	if o.Namespace != "" && !validName.MatchString(o.Namespace) {
		return fmt.Errorf("Options.Namespace is %.40q; it must be %s", o.Namespace, nameRule)
	}
	if t := o.Temporality; t != 0 && t != metricdata.CumulativeTemporality && t != metricdata.DeltaTemporality {
		return fmt.Errorf("Options.Temporality is %d; it must be cumulative or delta", t)
	}
	var own []string
	for _, m := range metrics.Catalog() {
		row := m.Describe()
		own = append(own, slices.DeleteFunc(row.LabelNames(), func(name string) bool { return row.HostLabel(name) != name })...)
	}
	seen := map[string]bool{}
	for _, a := range o.Attributes {
		key := string(a.Key)
		switch {
		case !validName.MatchString(key):
			return fmt.Errorf("Options.Attributes: the key %.40q must be %s", key, nameRule)
		case slices.Contains(own, key) || exporterLabel.MatchString(key):
			return fmt.Errorf("Options.Attributes: the key %q is reserved", key)
		case seen[key]:
			return fmt.Errorf("Options.Attributes: the key %q appears twice", key)
		case a.Value == attribute.Value{} || !utf8.ValidString(fmt.Sprint(a.Value.AsInterface())):
			return fmt.Errorf("Options.Attributes: the value of %q is missing or not UTF-8", key)
		}
		seen[key] = true
	}
	return nil
}
