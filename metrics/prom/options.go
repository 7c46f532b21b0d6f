package prom

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/model"
)

// Options adjusts the exported series. The zero Options gives vLLM's names and
// no extra labels.
type Options struct {
	// ConstLabels go on every series; vLLM uses model_name and engine. Trackers
	// that share a registry need the same label names and different values.
	ConstLabels prometheus.Labels
	// Namespace replaces "vllm:" and goes before "tierstat_": "acme" gives
	// acme_kv_offload_tiering_chunk_hits_total and acme_tierstat_misuse_total.
	Namespace string
	// NativeHistograms adds native histograms beside the classic buckets. A
	// Prometheus that takes them may drop the _bucket series that vLLM's
	// queries use, which is why this is off by default.
	NativeHistograms bool
}

// validate refuses what client_golang would accept and then serve wrongly.
// NewDesc checks the rest.
func (o Options) validate() error {
	if o.Namespace != "" && !model.MetricNameRE.MatchString(o.Namespace) {
		return fmt.Errorf("tierstat: Options.Namespace %q is not a valid start of a metric name", o.Namespace)
	}
	for name := range o.ConstLabels {
		if name == model.BucketLabel || !model.LabelNameRE.MatchString(name) {
			return fmt.Errorf("tierstat: Options.ConstLabels: %q is reserved or not a valid label name", name)
		}
	}
	return nil
}
