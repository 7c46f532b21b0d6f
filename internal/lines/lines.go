// Package lines reads users' text files line by line, in bounded memory.
package lines

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrTooLong is the error for text past its limit.
var ErrTooLong = errors.New("the text is too long")

// Decode returns r as UTF-8. It takes UTF-8, or the UTF-16 that a byte-order
// mark announces.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// ReadAll decodes all of r, or stops with ErrTooLong once it is past limit bytes.
func ReadAll(r io.Reader, limit int) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(Decode(r), int64(limit)+1))
	if len(text) > limit {
		return nil, ErrTooLong
	}
	return trim(text), err
}

// Reader yields the lines that are not blank. Unlike a bufio.Scanner, it goes
// on after a line that is too long, and does not search a long line again from
// its start after every read.
type Reader struct {
	from    *bufio.Reader
	limit   int
	line    []byte
	number  int
	midLine bool
	ended   bool
}

// NewReader reads lines of up to limit bytes from the decoded r.
func NewReader(r io.Reader, limit int) *Reader {
	return &Reader{from: bufio.NewReader(Decode(r)), limit: limit}
}

// Reset makes the Reader start over on from, and keeps its memory.
func (r *Reader) Reset(from io.Reader) {
	r.from.Reset(Decode(from))
	*r = Reader{from: r.from, limit: r.limit, line: r.line}
}

// Number is the current line's number, from 1.
func (r *Reader) Number() int { return r.number }

// Next returns a line without the space around it, or io.EOF. The line is valid
// until the next call. As soon as a line is past the limit, Next returns its
// start with ErrTooLong, and leaves it to the next call to skip the remainder.
func (r *Reader) Next() ([]byte, error) {
	for r.midLine {
		r.line = r.line[:0]
		if err := r.readPart(); err != nil {
			return nil, err
		}
	}
	for !r.ended {
		r.number++
		r.line = r.line[:0]
		for more := true; more; more = r.midLine {
			if err := r.readPart(); err != nil {
				return nil, err
			}
			if len(bytes.TrimSuffix(bytes.TrimSuffix(r.line, []byte("\n")), []byte("\r"))) > r.limit {
				return trim(r.line), ErrTooLong
			}
		}
		if line := trim(r.line); len(line) > 0 {
			return line, nil
		}
	}
	return nil, io.EOF
}

// Rest returns the current line and all that follows it, for text that turns out
// to be one document. Past limit bytes it returns ErrTooLong.
func (r *Reader) Rest(limit int) ([]byte, error) {
	for !r.ended && len(r.line) <= limit {
		if err := r.readPart(); err != nil {
			return nil, err
		}
	}
	if len(r.line) > limit {
		return nil, ErrTooLong
	}
	return trim(r.line), nil
}

// readPart appends the input to the line, up to a line end or a buffer's worth.
func (r *Reader) readPart() error {
	part, err := r.from.ReadSlice('\n')
	r.line = append(r.line, part...)
	r.midLine, r.ended = errors.Is(err, bufio.ErrBufferFull), errors.Is(err, io.EOF)
	if r.midLine || r.ended {
		return nil
	}
	return err
}

// trim drops white space, and the byte-order mark that starts a line where two
// saved files were joined.
func trim(text []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
}
