package workload

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"
)

// Trace reads a Mooncake trace, one request a line, holding one line at a time.
type Trace struct {
	input   *bufio.Reader
	text    []byte // the current line
	line    int
	started bool
	origin  time.Duration // the first request's timestamp
	err     error
}

// NewTrace reads a trace from r: UTF-8, or UTF-16 with a byte-order mark.
func NewTrace(r io.Reader) *Trace {
	return &Trace{input: bufio.NewReaderSize(decode(r), 64<<10)}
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
		err := t.readLine()
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return Request{}, err
		case len(trim(t.text)) > 0:
			text := bytes.TrimRight(t.text, "\r\n")
			request, err := parse(text)
			if err != nil && bytes.Contains(text, []byte("}\r")) {
				err = fmt.Errorf("lines must end in LF or CRLF, not CR alone: %w", err)
			}
			return request, err
		case err != nil:
			return Request{}, io.EOF
		}
	}
}

// readLine is not a bufio.Scanner, which searches a long line again from its
// start after every read.
func (t *Trace) readLine() error {
	t.line++
	for t.text = t.text[:0]; len(t.text) <= MaxRequestBytes+len("\r"); {
		part, err := t.input.ReadSlice('\n')
		t.text = append(t.text, part...)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
	return ErrTooLong
}
