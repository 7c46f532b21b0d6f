package results

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxRows is far above the handful of operations that a run has.
const maxRows = 1000

// Stored is a published run.
type Stored struct {
	Status Status
	// Summary has its Hardware and Throughput.
	Summary    Row
	Operations []Row
	// Server is empty if the run has no such file.
	Server ServerSummary
}

// Read opens a run of this format or an earlier one, by its folder or its report.
func Read(ctx context.Context, location string) (run Stored, err error) {
	if parent, file := filepath.Split(location); file == ReportFile {
		location = cmp.Or(parent, ".")
	}
	folder, err := open(ctx, location)
	if err != nil {
		return run, err
	}
	defer folder.Close()
	err = decode(ctx, folder, StatusFile, func(d *json.Decoder) error { return d.Decode(&run.Status) })
	switch version := run.Status.FormatVersion; {
	case version > FormatVersion:
		return run, fmt.Errorf("format version %d is newer than this tierbench reads (%d); upgrade it", version, FormatVersion)
	case errors.Is(err, fs.ErrNotExist):
		return run, fmt.Errorf("no %s; want a run's own folder, which ends in run_tag=TAG", StatusFile)
	case err != nil:
		return run, err
	case version < 1:
		return run, fmt.Errorf("%s has no format_version", StatusFile)
	}
	err = decode(ctx, folder, StatsFile, run.readRows)
	if errors.Is(err, fs.ErrNotExist) && run.Status.State == Running {
		return run, errors.New("the run has not published: it is still going, was killed, or could not upload")
	}
	if err != nil {
		return run, err
	}
	err = decode(ctx, folder, ServerFile, func(d *json.Decoder) error { return d.Decode(&run.Server) })
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if run.Server.FormatVersion < 2 {
		run.Server.HitRate = nil // it counted lookups; the tiers' hit_share add up to that figure
		if run.Server.Direct != nil {
			run.Server.Direct.HitRate = nil
		}
	}
	return run, err
}

func (s *Stored) readRows(decoder *json.Decoder) error {
	for number := 1; decoder.More(); number++ {
		var row Row
		switch err := decoder.Decode(&row); {
		case err != nil:
			return fmt.Errorf("row %d: %w", number, err)
		case number > maxRows:
			return fmt.Errorf("more than the limit of %d rows", maxRows)
		case row.Metric == "":
			return fmt.Errorf("row %d has no metric", number)
		case row.Metric != summaryMetric:
			s.Operations = append(s.Operations, row)
		case s.Summary.Metric != "":
			return fmt.Errorf("row %d is a second summary; want one run", number)
		default:
			s.Summary = row
		}
	}
	if s.Summary.Hardware == nil || s.Summary.Measurements.Throughput == nil {
		return errors.New("no summary row")
	}
	return nil
}

func decode(ctx context.Context, folder *Folder, name string, read func(*json.Decoder) error) error {
	file, err := folder.read(ctx, name)
	if err == nil {
		err = read(json.NewDecoder(transform.NewReader(bytes.NewReader(file), unicode.BOMOverride(transform.Nop))))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
