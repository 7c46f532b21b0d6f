package results

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/harvest"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/load"
)

var (
	runColumns   = []string{"timestamp", "tag", "test_name"}
	statsColumns = []string{"requests", "failures", "rate", "min", "mean", "p50", "p75", "p90", "p95", "p99", "p99_9", "p99_99", "max"}
)

func (r *Run) runCells(after time.Duration) []string {
	return []string{r.timestamp(after), r.Tag, r.Name}
}

func statsCells(s load.Stats) []string {
	return numbers(float64(s.Requests), float64(s.Failures), s.Rate, s.Min, s.Mean, s.P50, s.P75, s.P90, s.P95, s.P99, s.P999, s.P9999, s.Max)
}

// StatsCSV returns stats.csv.
func (r *Run) StatsCSV() ([]byte, error) {
	sheet := [][]string{slices.Concat(runColumns, []string{"metric"}, statsColumns,
		[]string{"duration_seconds", "cores", "rate_per_core", "memory_bytes", "cpu_model", "os", "arch", "go_version"})}
	for _, row := range r.rows() {
		cells := slices.Concat(r.runCells(0), []string{row.Metric}, statsCells(row.Measurements.Stats))
		if t, h := row.Measurements.Throughput, row.Hardware; t != nil {
			cells = slices.Concat(cells, numbers(t.DurationSeconds, float64(t.Cores), t.RatePerCore, float64(h.MemoryBytes)),
				[]string{h.CPUModel, h.OS, h.Arch, h.GoVersion})
		}
		sheet = append(sheet, cells)
	}
	return write(sheet, ',')
}

// HitRatesCSV returns hit_rates.csv. An empty class or tier stands for all of them.
func (r *Run) HitRatesCSV() ([]byte, error) {
	sheet := [][]string{{"tag", "test_name", "class", "tier", "prompt_tokens", "cached_tokens", "hit_rate"}}
	figures, _ := r.Server.Best()
	for _, class := range append([]harvest.Class{{Reuse: figures.Reuse}}, figures.Classes...) {
		if class.HitRate == nil {
			continue
		}
		for _, tier := range append([]harvest.TierReuse{{CachedTokens: *class.CachedTokens, HitRate: *class.HitRate}}, class.ByTier...) {
			sheet = append(sheet, append([]string{r.Tag, r.Name, class.Name, tier.Label}, numbers(*class.PromptTokens, tier.CachedTokens, tier.HitRate)...))
		}
	}
	return write(sheet, ',')
}

// FailuresCSV returns failures.csv.
func (r *Run) FailuresCSV() ([]byte, error) {
	sheet := [][]string{{"tag", "test_name", "metric", "cause", "count", "first_seen", "last_seen"}}
	for _, f := range r.Measured.Failures {
		sheet = append(sheet, []string{r.Tag, r.Name, load.Request, f.Cause, strconv.FormatInt(f.Count, 10), r.timestamp(f.First), r.timestamp(f.Last)})
	}
	return write(sheet, ',')
}

// TracesTSV returns traces.txt.
func (r *Run) TracesTSV() ([]byte, error) {
	source := "actual_start"
	if r.Measured.OpenLoop {
		source = "planned_start"
	}
	sheet := [][]string{{"time", "name", "duration_ms", "latency_source", "trace_id", "err"}}
	for _, span := range r.Measured.Spans {
		sheet = append(sheet, []string{r.timestamp(span.Start), span.Name, numbers(load.Milliseconds(span.Duration))[0], source, span.TraceID, span.Err})
	}
	return write(sheet, '\t')
}

func numbers(values ...float64) []string {
	cells := make([]string, len(values))
	for i, value := range values {
		cells[i] = strconv.FormatFloat(value, 'f', -1, 64)
	}
	return cells
}

// write pads every row to the header's length. No number here is negative, so
// any cell that a spreadsheet would take for a formula is text.
func write(sheet [][]string, separator rune) ([]byte, error) {
	for i, row := range sheet {
		sheet[i] = make([]string, len(sheet[0]))
		for j, cell := range row {
			if strings.IndexAny(strings.TrimLeftFunc(cell, unicode.IsSpace), "=+-@") == 0 {
				cell = "'" + cell
			}
			sheet[i][j] = cell
		}
	}
	var file bytes.Buffer
	writer := csv.NewWriter(&file)
	writer.Comma = separator
	err := writer.WriteAll(sheet)
	return file.Bytes(), err
}
