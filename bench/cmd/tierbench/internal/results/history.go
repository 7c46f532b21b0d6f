package results

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/harvest"
	"github.com/tierstat/tierstat/metrics"
)

// column is a figure of the tracker's in one second. An unknown one leaves its cell empty.
type column struct {
	name string
	of   func(metrics.Snapshot) (value float64, known bool)
}

// HistoryCSV returns stats_history.csv.
func (r *Run) HistoryCSV() ([]byte, error) {
	columns := columnsFor(r.Watched.Figures)
	header := slices.Concat(runColumns, []string{"second", "users", "planned"}, statsColumns)
	for _, c := range columns {
		header = append(header, c.name)
	}
	sheet := [][]string{append(header, "fault")}
	for i, second := range r.Measured.History {
		at := time.Duration(i) * time.Second
		middle := at + second.Length/2
		cells := slices.Concat(r.runCells(at), numbers(float64(i), float64(r.Plan.UsersAt(at+time.Second/2)), float64(second.Planned)), statsCells(second.Stats))
		for _, c := range columns {
			cell := ""
			if i < len(r.Watched.History) && harvest.WasRead(r.Watched.History[i]) {
				if value, known := c.of(r.Watched.History[i]); known {
					cell = numbers(value)[0]
				}
			}
			cells = append(cells, cell)
		}
		sheet = append(sheet, append(cells, r.faultAt(middle)))
	}
	return write(sheet, ',')
}

func columnsFor(figures harvest.Figures) []column {
	counted := func(name string, m metrics.Metric, labels ...string) column {
		return column{name, func(s metrics.Snapshot) (float64, bool) { return s.Value(m, labels...), true }}
	}
	columns := []column{
		counted("active_promotions", metrics.ActivePromotions),
		counted("active_cascades", metrics.ActiveCascades),
		counted("stores_dropped", metrics.StoresDropped),
		{"failed_jobs", func(s metrics.Snapshot) (float64, bool) {
			return s.Value(metrics.PromotionFailures) + s.Value(metrics.CascadeFailures), true
		}},
		counted("allocation_failures", metrics.AllocationFailures),
		counted("requested_chunks", metrics.RequestedChunks),
	}
	for _, tier := range figures.Tiers {
		columns = append(columns, counted("hits_"+tier.Label, metrics.ChunkHits, tier.Label))
	}
	columns = append(columns, column{"hit_rate", metrics.Snapshot.HitRate})
	if figures.HitRate != nil {
		columns = append(columns, counted("prompt_tokens", metrics.PromptTokens))
	}
	for _, tier := range figures.ByTier {
		columns = append(columns, counted("cached_tokens_"+tier.Label, metrics.CachedTokens, tier.Label))
	}
	for _, cause := range slices.SortedFunc(slices.Values(figures.Causes), func(a, b harvest.Cause) int { return cmp.Compare(a.Name, b.Name) }) {
		columns = append(columns, counted("computed_"+cause.Name, metrics.ComputedChunks, cause.Name))
	}
	for _, tier := range figures.Contents {
		columns = append(columns, column{"fullness_" + tier.Label, func(s metrics.Snapshot) (float64, bool) { return harvest.FullnessOf(s, tier.Label) }})
	}
	return columns
}

func (r *Run) faultAt(at time.Duration) string {
	i := sort.Search(len(r.Faults), func(i int) bool { return r.Faults[i].To > at })
	if i < len(r.Faults) && r.Faults[i].From <= at {
		return r.Faults[i].Name
	}
	return ""
}
