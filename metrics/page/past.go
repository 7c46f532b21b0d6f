package page

import (
	"slices"

	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/metrics"
)

// wholeOf gives the metric that each count of an engine's past is a part of.
var wholeOf = map[metrics.Metric]metrics.Metric{metrics.PastPromptTokens: metrics.PromptTokens, metrics.PastCachedTokens: metrics.CachedTokens}

// enginesCount reports whether a snapshot's tokens are watched engines' own counts.
func enginesCount(s metrics.Snapshot) bool {
	return slices.ContainsFunc(series.Set(s).IDs(), func(id series.ID) bool { return metrics.Metric(id.Metric) == metrics.PastPromptTokens })
}

// withoutPast takes away the tokens that came with an engine's first reading. They
// reach back to its start, which may be weeks before any window.
func withoutPast(s metrics.Snapshot) metrics.Snapshot {
	if s.Value(metrics.PastPromptTokens) == 0 {
		return s
	}
	ids, cells := series.Set(s).IDs(), slices.Clone(series.Set(s).Cells())
	for i, id := range ids {
		whole, isPast := wholeOf[metrics.Metric(id.Metric)]
		if !isPast {
			continue
		}
		at, found := slices.BinarySearchFunc(ids, series.ID{Metric: uint8(whole), Tier: id.Tier, Variant: metrics.DefaultClass}, series.Compare)
		if !found {
			continue
		}
		if rest, fits := cells[at].Total.Minus(cells[i].Total); fits {
			cells[at].Total, cells[i] = rest, series.Cell{}
		}
	}
	return metrics.Snapshot(series.NewSet(ids, cells, s.Start(), s.End()))
}
