package conformance

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/metrics"
)

// VLLMPrefix starts the name of each series that vLLM has.
const VLLMPrefix = "vllm:kv_offload_tiering_"

// Take is what vLLM's tracker held, by SeriesName. What it omits is zero.
type Take struct {
	Values   map[string]float64
	Observed map[string][]time.Duration `json:"observed_ns"`
}

// SeriesName is a series' name without prefix, _total or _seconds, then its
// label values.
func SeriesName(id metrics.ID) string {
	name := strings.TrimPrefix(id.Metric.String(), VLLMPrefix)
	name = strings.TrimSuffix(strings.TrimSuffix(name, "_total"), "_seconds")
	for _, value := range id.Labels() {
		name += " " + value
	}
	return name
}

// Check fails unless got's vLLM series hold exactly the take.
func (want Take) Check(t require.TestingT, got metrics.Snapshot) {
	var names []string
	for series := range got.All() {
		if !strings.HasPrefix(series.Metric.String(), VLLMPrefix) {
			continue
		}
		name := SeriesName(series.ID)
		names = append(names, name)
		require.InDelta(t, want.Values[name], series.Value, 1e-12*want.Values[name], name)

		bounds := series.Metric.Describe().Bounds
		counts, sum := make([]uint64, len(bounds)+1), 0.0
		for _, d := range want.Observed[name] {
			bucket, _ := slices.BinarySearch(bounds, d)
			counts[bucket]++
			sum += d.Seconds()
		}
		require.Equal(t, counts, series.Histogram.AppendCounts(nil, bounds), name)
		require.InDelta(t, sum, series.Histogram.Sum(), 1e-12*sum, name)
	}
	require.Subset(t, names, slices.Collect(maps.Keys(want.Values)))
	require.Subset(t, names, slices.Collect(maps.Keys(want.Observed)))
}
