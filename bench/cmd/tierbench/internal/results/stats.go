package results

import (
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/load"
)

const summaryMetric = "summary"

// Row is a line of stats.jsonl: an operation, or the summary.
type Row struct {
	Timestamp    string       `json:"timestamp"`
	Tag          string       `json:"tag"`
	TestName     string       `json:"test_name"`
	Metric       string       `json:"metric"`
	Measurements Measurements `json:"measurements"`
	// The summary alone has these.
	Hardware    *Hardware         `json:"hardware,omitempty"`
	Description string            `json:"description,omitempty"`
	Config      map[string]string `json:"config,omitempty"`
}

// Measurements are a row's numbers.
type Measurements struct {
	load.Stats
	*Throughput
}

// Throughput is what the summary adds to the figures of all requests.
type Throughput struct {
	DurationSeconds float64 `json:"duration_seconds"`
	Cores           int     `json:"cores"`
	RatePerCore     float64 `json:"rate_per_core"`
}

func (r *Run) rows() []Row {
	row := func(metric string, stats load.Stats) Row {
		return Row{Timestamp: r.timestamp(0), Tag: r.Tag, TestName: r.Name, Metric: metric, Measurements: Measurements{Stats: stats}}
	}
	var rows []Row
	for _, operation := range r.Measured.Operations {
		rows = append(rows, row(operation.Name, operation.Stats))
	}
	summary := row(summaryMetric, r.Measured.Total)
	summary.Measurements.Throughput = &Throughput{r.Measured.Elapsed.Seconds(), r.Cores, r.RatePerCore()}
	summary.Hardware, summary.Description, summary.Config = &r.Hardware, r.Description, r.Config
	return append(rows, summary)
}

// StatsJSONL returns stats.jsonl.
func (r *Run) StatsJSONL() ([]byte, error) { return encode("", r.rows()...) }
