package workload

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"time"
)

// Trace reads a Mooncake trace, one request a line, holding one line at a time.
type Trace struct {
	lines   *bufio.Scanner
	line    int
	started bool
	origin  time.Duration // the first request's timestamp
	err     error
}

// NewTrace reads a trace from r: UTF-8, or UTF-16 with a byte-order mark.
func NewTrace(r io.Reader) *Trace {
	lines := bufio.NewScanner(decode(r))
	lines.Buffer(make([]byte, 64<<10), MaxRequestBytes+len("\r\n"))
	return &Trace{lines: lines}
}

// Next returns the next request, timed from the first one, or io.EOF. Any
// other error names its line. After an error, Next keeps returning it.
func (t *Trace) Next() (Request, error) {
	if t.err != nil {
		return Request{}, t.err
	}
	request, err := t.read()
	if err != nil {
		if !errors.Is(err, io.EOF) {
			err = fmt.Errorf("line %d: %w", t.line, err)
		}
		t.err = err
		return Request{}, err
	}
	if !t.started {
		t.started, t.origin = true, request.At
	}
	request.At = max(request.At-t.origin, 0)
	return request, nil
}

func (t *Trace) read() (Request, error) {
	for {
		t.line++
		more := t.lines.Scan()
		// A failed read comes first: the scanner also hands over the part of
		// a line that preceded it.
		switch err := t.lines.Err(); {
		case errors.Is(err, bufio.ErrTooLong):
			return Request{}, ErrTooLong
		case err != nil:
			return Request{}, err
		case !more:
			return Request{}, io.EOF
		case len(trim(t.lines.Bytes())) > 0:
			return parse(t.lines.Bytes())
		}
	}
}
