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

// HistoryCSV returns stats_history.csv.
func (r *Run) HistoryCSV() ([]byte, error) {
	header := slices.Concat(runColumns, []string{"second", "users", "planned"}, statsColumns,
		[]string{"active_promotions", "active_cascades", "stores_dropped", "failed_jobs", "allocation_failures", "requested_chunks"})
	for _, tier := range r.Watched.Figures.Tiers {
		header = append(header, "hits_"+tier.Label)
	}
	sheet := [][]string{header}
	for i, second := range r.Measured.History {
		at := time.Duration(i) * time.Second
		users := r.Plan.UsersAt(at + time.Second/2)
		cells := slices.Concat(r.runCells(at), numbers(float64(i), float64(users), float64(second.Planned)), statsCells(second.Stats))
		if i < len(r.Watched.History) && r.Watched.History[i].Known {
			cells = append(cells, trackerCells(r.Watched.History[i], r.Watched.Figures.Tiers)...)
		}
		sheet = append(sheet, cells)
	}
	return write(sheet, ',')
}

func trackerCells(s harvest.Second, tiers []harvest.Tier) []string {
	values := []float64{float64(s.Promotions), float64(s.Cascades), float64(s.StoresDropped), float64(s.FailedJobs), float64(s.AllocationFailures), float64(s.Requested)}
	for _, tier := range tiers {
		values = append(values, float64(s.Hits[tier.Label]))
	}
	return numbers(values...)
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
