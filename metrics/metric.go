package metrics

import (
	"slices"
	"strings"
	"time"

	"github.com/tierstat/tierstat/internal/hist"
)

// Metric is one row of the catalog: a family of series that share a name.
type Metric uint8

// Kind says how a metric's values combine over time.
type Kind string

// The kinds of metric.
const (
	KindCounter   Kind = "counter"
	KindGauge     Kind = "gauge"
	KindHistogram Kind = "histogram"
)

// TierSet says which tiers a metric has a series for.
type TierSet string

// The sets of tiers. A metric with NoTiers has no tier label.
const (
	NoTiers        TierSet = ""
	AllTiers       TierSet = "all"
	DeviceAndTiers TierSet = "all, and the device"
	SecondaryTiers TierSet = "secondary"
	DetectorTiers  TierSet = "with a detector"
)

// TierLabel is the name of the label that holds "0:primary", "i:type" for the
// i-th secondary tier, or [DeviceLabel].
const TierLabel = "tier"

// DeviceLabel stands for the engine's own cache above the primary tier.
const DeviceLabel = "device"

// Description is what the catalog says about a metric.
type Description struct {
	// Name is the full name on /metrics.
	Name string
	Help string
	Kind Kind
	// Unit is a UCUM code, as in OpenTelemetry: "s", "By", "{chunk}".
	Unit  string
	Tiers TierSet
	// Label names the metric's label other than the tier, if it has one.
	Label string
	// Variants are that label's values, or nil if the host chooses them.
	Variants []string
	// Bounds are a histogram's inclusive upper bounds on /metrics.
	Bounds []time.Duration
	// Appears says what brings an optional series into being. It is empty for
	// those that every tracker has from the start.
	Appears string
}

// LabelNames returns the names of the metric's labels, the tier's first.
func (d Description) LabelNames() []string {
	var names []string
	if d.Tiers != NoTiers {
		names = append(names, TierLabel)
	}
	if d.Label != "" {
		names = append(names, d.Label)
	}
	return names
}

// HostLabel returns the name under which one of the host's constant labels goes
// on this metric. A host may have its own use for words such as class and
// reason, so where they clash its label gets the prefix that Prometheus would give it.
func (d Description) HostLabel(name string) string {
	if name == d.Label && slices.Contains([]string{"class", "cause", "reason", "check", "remedy"}, name) {
		return "exported_" + name
	}
	return name
}

// Catalog returns every metric, in the order that snapshots list them.
func Catalog() []Metric {
	all := make([]Metric, len(catalog))
	for i := range all {
		all[i] = Metric(i)
	}
	return all
}

// Describe returns m's row of the catalog, or a zero Description if it has none.
func (m Metric) Describe() Description {
	d := *m.row()
	d.Variants, d.Bounds = slices.Clone(d.Variants), slices.Clone(d.Bounds)
	return d
}

// String returns m's name on /metrics.
func (m Metric) String() string { return m.row().Name }

// NameIn returns m's name in an exporter's namespace, which replaces "vllm:" and
// goes before "tierstat_". The empty namespace changes nothing.
func (m Metric) NameIn(namespace string) string {
	if namespace == "" {
		return m.String()
	}
	return namespace + "_" + strings.TrimPrefix(m.String(), "vllm:")
}

var (
	catalog []Description // fixed once the package is initialised
	byName  = map[string]Metric{}
	noRow   Description
)

func define(d Description) Metric {
	if d.Kind == KindHistogram {
		hist.CutAt(d.Bounds)
	}
	m := Metric(len(catalog))
	catalog, byName[d.Name] = append(catalog, d), m
	return m
}

func (m Metric) row() *Description {
	if int(m) >= len(catalog) {
		return &noRow
	}
	return &catalog[m]
}

// countsTime reports whether m's total is stored in nanoseconds and shown in seconds.
func (m Metric) countsTime() bool { return m.row().Unit == seconds }
