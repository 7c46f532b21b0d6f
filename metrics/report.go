package metrics

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tierstat/tierstat/internal/series"
)

const (
	reportVersion = 1
	// maxReportBytes has room for the largest snapshot and its metadata.
	maxReportBytes   = maxSnapshotBytes + 1<<20
	maxMetadataBytes = 64 << 10
)

var errReportTooLong = fmt.Errorf("it is past the limit of %d MiB", maxReportBytes>>20)

// Report is what a [Reporter] gives its [Sink]. It round-trips through
// encoding/json.
type Report struct {
	// Time is the wall time at which the source was read.
	Time time.Time
	// Elapsed is the time since the reporter began, or since [Reporter.ResetElapsed].
	Elapsed time.Duration
	// Metadata is a copy of [ReporterOptions.Metadata].
	Metadata map[string]string
	// Delta is what was counted since the last report that the sink stored.
	Delta Snapshot
}

type reportJSON[Delta snapshotJSON[[]seriesJSON] | json.RawMessage] struct {
	Version  int               `json:"version"`
	Time     string            `json:"time"`
	Elapsed  *time.Duration    `json:"elapsed_ns"`
	Metadata map[string]string `json:"metadata,omitempty"`
	Delta    Delta             `json:"delta"`
}

func (in *reportJSON[Delta]) version() int { return in.Version }

// MarshalJSON writes the report on one line, under a format version. It refuses
// a report that is too long to be read back.
func (r Report) MarshalJSON() ([]byte, error) {
	data, err := json.Marshal(reportJSON[snapshotJSON[[]seriesJSON]]{reportVersion, r.Time.UTC().Format(time.RFC3339Nano), &r.Elapsed, r.Metadata, r.Delta.toJSON()})
	if len(data) > maxSnapshotBytes {
		// Such a report is rare, and reading it back is the simplest check of every limit.
		err = new(Report).decode(data)
	}
	if err != nil {
		return nil, fmt.Errorf("tierstat report: %w", err)
	}
	return data, nil
}

// UnmarshalJSON reads what MarshalJSON wrote, in this release or an earlier one.
// It refuses a newer format, a wrong shape and more than 17 MiB, and then leaves
// r as it was.
func (r *Report) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil // By the convention of encoding/json, null changes nothing.
	}
	if r == nil {
		return errors.New("tierstat report: decoding into a nil pointer")
	}
	if err := r.decode(data); err != nil {
		return fmt.Errorf("tierstat report: %w", err)
	}
	return nil
}

func (r *Report) decode(data []byte) error {
	if len(data) > maxReportBytes {
		return errReportTooLong
	}
	var in reportJSON[json.RawMessage]
	if err := unmarshalVersioned(data, &in, reportVersion); err != nil {
		return err
	}
	at, timeErr := time.Parse(time.RFC3339, in.Time)
	switch {
	case len(in.Delta) == 0 || in.Delta[0] != '{':
		return errors.New(`"delta" is missing or not an object`)
	case timeErr != nil || !series.Storable(at):
		return fmt.Errorf(`"time" is %.40q; it must look like 2027-01-31T12:00:00Z, within the years 1970 to 2261`, in.Time)
	case in.Elapsed == nil || *in.Elapsed < 0:
		return errors.New(`"elapsed_ns" is missing or negative`)
	}
	delta, err := decodeSet(in.Delta)
	if err != nil {
		return fmt.Errorf(`"delta": %w`, err)
	}
	*r = Report{at, *in.Elapsed, in.Metadata, Snapshot(delta)}
	return nil
}
