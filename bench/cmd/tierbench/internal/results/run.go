// Package results is the format of a run's folder: it writes the files, on disk
// or in a bucket, and reads back those that a comparison needs.
package results

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/harvest"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/load"
)

// FormatVersion rises when an older release would misread a run. In format 1,
// hit_rate was the share of requested chunks that lookups found.
const FormatVersion = 2

// The files of a run.
const (
	StatsFile    = "stats.jsonl"
	StatsCSVFile = "stats.csv"
	HistoryFile  = "stats_history.csv"
	HitRatesFile = "hit_rates.csv"
	FailuresFile = "failures.csv"
	TracesFile   = "traces.txt"
	ServerFile   = "server_summary.json"
	ReportFile   = "report.html"
	LogFile      = "logs.txt"
	StatusFile   = "status.json"
)

// Run is everything that is known about a run.
type Run struct {
	Name, Tag string
	// Description says in words what was loaded, and how.
	Description string
	// Config has every flag that applies, by name.
	Config   map[string]string
	Plan     load.Plan
	Hardware Hardware
	// Cores is what the throughput per core is divided by.
	Cores    int
	Measured load.Result
	// Watched is read from the target itself; Server may be from Prometheus.
	Watched harvest.Window
	Server  ServerSummary
	// Faults are those of the in-process cache, in order.
	Faults []Fault
	Status Status
}

// Fault is a time in which a disk fault was on, counted from the start of the run.
type Fault struct {
	Name     string
	From, To time.Duration
}

// RatePerCore returns successful requests a second and core.
func (r *Run) RatePerCore() float64 { return r.Measured.Total.Rate / float64(max(1, r.Cores)) }

func (r *Run) timestamp(after time.Duration) string {
	return r.Measured.Start.Add(after).UTC().Format("2006-01-02T15:04:05.000000Z")
}

// State says how far a run got.
type State string

// The states. Running is also what a killed run leaves behind.
const (
	Running     State = "running"
	Completed   State = "completed"
	Interrupted State = "interrupted"
	Failed      State = "failed"
)

// Status is status.json.
type Status struct {
	FormatVersion int   `json:"format_version"`
	State         State `json:"state"`
	// ExitCode is nil while the run goes on.
	ExitCode       *int      `json:"exit_code"`
	StatsGenerated bool      `json:"stats_generated"`
	Error          string    `json:"error,omitempty"`
	Warnings       []string  `json:"warnings,omitempty"`
	Thresholds     []Verdict `json:"thresholds,omitempty"`
}

// Verdict says whether a run met one threshold.
type Verdict struct {
	Flag string `json:"flag"`
	// Limit and Measured are shares of 1, or milliseconds. Measured is nil if it
	// is unknown, which never passes.
	Limit    float64  `json:"limit"`
	Measured *float64 `json:"measured"`
	Passed   bool     `json:"passed"`
	// Text says the same in words.
	Text string `json:"text"`
}

// JSON returns the file.
func (s Status) JSON() []byte {
	s.FormatVersion = FormatVersion
	file, _ := encode("  ", s) // nothing in a Status can fail
	return file
}

// The sources of a [ServerSummary].
const (
	FromTracker    = "tracker"
	FromPrometheus = "prometheus"
)

// ServerSummary is server_summary.json.
type ServerSummary struct {
	FormatVersion int    `json:"format_version"`
	Source        string `json:"source"`
	// Error says why figures are null, or what they lack.
	Error string `json:"error,omitempty"`
	harvest.Figures
	// Direct is the target's own account, when the source is Prometheus.
	Direct *harvest.Figures `json:"direct,omitempty"`
}

// Best returns the source's figures, or the target's own if those are missing or less whole.
func (s ServerSummary) Best() (figures harvest.Figures, source string) {
	if s.Direct != nil && s.Direct.Known() && (!s.Known() || s.Incomplete && !s.Direct.Incomplete) {
		return *s.Direct, FromTracker
	}
	return s.Figures, s.Source
}

// ServerJSON returns server_summary.json.
func (r *Run) ServerJSON() ([]byte, error) {
	summary := r.Server
	summary.FormatVersion = FormatVersion
	return encode("  ", summary)
}

func encode[T any](indent string, values ...T) ([]byte, error) {
	var file bytes.Buffer
	encoder := json.NewEncoder(&file)
	encoder.SetIndent("", indent)
	for _, value := range values {
		if err := encoder.Encode(value); err != nil {
			return nil, err
		}
	}
	return file.Bytes(), nil
}
