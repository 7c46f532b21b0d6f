package metrics

import (
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/tierstat/tierstat/internal/lines"
)

// LineError says why [ReadReports] skipped a line.
type LineError struct {
	// Line counts from 1.
	Line int
	Err  error
}

func (e LineError) Error() string { return fmt.Sprintf("tierstat report: line %d: %v", e.Line, e.Err) }

// Unwrap returns the cause.
func (e LineError) Unwrap() error { return e.Err }

// ReadReports yields the reports in JSON Lines, in order. For a line that is not
// a report, such as one cut off by a crash, it yields a [LineError] and goes on.
// Any other error is r's own, and is the last thing yielded.
func ReadReports(r io.Reader) iter.Seq2[Report, error] {
	return func(yield func(Report, error) bool) {
		if r == nil {
			yield(Report{}, errors.New("tierstat report: the reader is nil"))
			return
		}
		for reader := lines.NewReader(r, maxReportBytes); ; {
			var report Report
			line, err := reader.Next()
			switch {
			case err == nil:
				err = report.decode(line)
			case errors.Is(err, lines.ErrTooLong):
				err = errReportTooLong
			case errors.Is(err, io.EOF):
				return
			default:
				yield(Report{}, fmt.Errorf("tierstat report: reading line %d: %w", reader.Number(), err))
				return
			}
			if err != nil {
				report, err = Report{}, LineError{reader.Number(), err}
			}
			if !yield(report, err) {
				return
			}
		}
	}
}
