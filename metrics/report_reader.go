package metrics

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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
		lines := lineReader{from: bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))}
		for number := 1; ; number++ {
			line, err := lines.next()
			if err != nil && !errors.Is(err, io.EOF) {
				yield(Report{}, fmt.Errorf("tierstat report: reading line %d: %w", number, err))
				return
			}
			if len(line) > 0 && !yield(decodeLine(number, line)) || err != nil {
				return
			}
		}
	}
}

func decodeLine(number int, line []byte) (report Report, err error) {
	if err := report.decode(line); err != nil {
		return Report{}, LineError{number, err}
	}
	return report, nil
}

// lineReader differs from bufio.Scanner in that it outlives a line that is too long.
type lineReader struct {
	from    *bufio.Reader
	line    []byte
	midLine bool
}

// next returns a line without the space around it. It returns a long one as soon
// as it is past the limit, and leaves the skipping of the rest to the next call.
func (l *lineReader) next() ([]byte, error) {
	for l.midLine {
		if _, err := l.part(); err != nil {
			return nil, err
		}
	}
	for l.line = l.line[:0]; ; {
		part, err := l.part()
		l.line = append(l.line, part...)
		if !l.midLine {
			return bytes.TrimSpace(l.line), err
		}
		if len(l.line) > maxReportBytes+len("\r") {
			return l.line, nil
		}
	}
}

func (l *lineReader) part() ([]byte, error) {
	part, err := l.from.ReadSlice('\n')
	if l.midLine = errors.Is(err, bufio.ErrBufferFull); l.midLine {
		return part, nil
	}
	return part, err
}
