package trace

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tierstat/tierstat/internal/lines"
)

// file yields the records of one input. As a stream, it yields their requests.
type file struct {
	name   string
	reader *Reader
	source io.ReadCloser
	size   int64 // read so far
	*buffers
	scanner scanner
	record  record
	buffer  []uint64
	scope   int
	// backlog is requests that were read ahead. They come before the next record.
	backlog replay
	// listed counts the items read of a file that is one JSON list, and is negative in any other.
	listed int
	// newlines counts those in the scanner's text up to counted.
	newlines, counted int
	// unread is true while record is the file's first, which was read to learn its format.
	unread   bool
	requests int64
	// latest is the highest time so far, or untimed. model is the current request's.
	latest time.Duration
	model  string
}

func (f *file) Read(p []byte) (int, error) {
	n, err := f.source.Read(p)
	f.size += int64(n)
	f.reader.readBytes.Add(int64(n))
	return n, err
}

// buffers are what it takes to read a file. A session's line is megabytes long,
// so one file of sessions hands them on to the next.
type buffers struct {
	raw   *bufio.Reader
	lines *lines.Reader
}

func newBuffers() *buffers {
	return &buffers{raw: bufio.NewReaderSize(nil, 64<<10), lines: lines.NewReader(nil, MaxRequestBytes)}
}

func (f *file) start() (err error) {
	f.raw.Reset(f)
	var text io.Reader = f.raw
	magic, err := f.raw.Peek(2)
	if string(magic) == "\x1f\x8b" {
		text, err = gzip.NewReader(f.raw)
	} else if errors.Is(err, io.EOF) {
		text, err = bytes.NewReader(magic), nil
	}
	f.lines.Reset(text)
	return err
}

// readRecord reads the next request or session into f.record.
func (f *file) readRecord() (more bool, err error) {
	for {
		if more, err = f.findObject(); !more {
			return false, err
		}
		if f.scanner.record(&f.record, f.buffer); f.record.keys != nil {
			f.buffer = f.record.keys
		}
		if err := f.scanner.err; err != nil || !f.record.noRequest {
			return err == nil, err
		}
	}
}

// findObject moves the scanner to the next object, on a later line or in a list.
func (f *file) findObject() (more bool, err error) {
	for s := &f.scanner; ; {
		switch {
		case f.listed >= 0 && s.more(f.listed, ']'):
			f.listed++
			return true, nil
		case s.err != nil:
			return false, s.err
		case f.listed >= 0:
			f.listed = -1
		case s.ended():
			text, err := f.readText()
			if *s, f.newlines, f.counted = (scanner{text: text}), 0, 0; errors.Is(err, io.EOF) {
				return false, nil
			} else if err != nil {
				return false, err
			}
		case f.requests == 0 && s.take('['):
			f.listed = 0
		default:
			return true, nil
		}
	}
}

// readText returns the next line, or the rest of the file if it is a document.
func (f *file) readText() ([]byte, error) {
	text, err := f.lines.Next()
	switch tooLong := errors.Is(err, lines.ErrTooLong); {
	case f.requests == 0 && opensDocument(text, tooLong):
		if text, err = f.lines.Rest(maxSessionBytes); errors.Is(err, lines.ErrTooLong) {
			err = fmt.Errorf("%w: the limit for a session, a list, or JSON that spans lines, is %d MiB", ErrTooLarge, maxSessionBytes>>20)
		}
	case tooLong && bytes.Contains(text, []byte("}\r")):
		err = errors.New("lines must end in LF or CRLF, not CR alone")
	case tooLong:
		err = ErrTooLong
	}
	return text, err
}

// opensDocument reports whether a line starts a list, a long session, or JSON that is
// indented over many lines. A request that is merely cut off does not.
func opensDocument(line []byte, tooLong bool) bool {
	if bytes.HasPrefix(line, []byte("[")) {
		return true
	}
	if !bytes.HasPrefix(line, []byte("{")) || !tooLong && line[len(line)-1] == '}' {
		return false
	}
	beforeIDs, _, hasIDs := bytes.Cut(line, []byte(`"hash_ids"`))
	return bytes.Contains(beforeIDs, []byte(`"requests"`)) || !hasIDs && !tooLong
}

// position is a line of a file.
type position struct {
	file string
	line int
}

func (p position) String() string {
	if p.file == "" {
		return fmt.Sprintf("line %d", p.line)
	}
	return fmt.Sprintf("%s: line %d", p.file, p.line)
}

func (f *file) position() position {
	f.newlines += bytes.Count(f.scanner.text[f.counted:f.scanner.at], []byte("\n"))
	f.counted = f.scanner.at
	return position{f.name, max(f.lines.Number(), 1) + f.newlines}
}

// locate puts the file's name and the current line before an error.
func (f *file) locate(err error) error { return fmt.Errorf("%v: %w", f.position(), err) }

// readRequest understands the next record. A request that has no time is untimed.
func (f *file) readRequest() (request Request, more bool, err error) {
	if more, f.unread = f.unread, false; !more {
		more, err = f.readRecord()
	}
	if more && f.record.session != nil {
		err = errors.New("a session follows requests; keep sessions in files of their own")
	} else if more {
		request, err = f.reader.request(&f.record)
	}
	if err != nil {
		return Request{}, false, f.locate(err)
	} else if !more {
		return Request{}, false, nil
	}
	f.requests++
	f.noteUnread()
	if f.record.time == nil {
		request.At = untimed
	} else {
		f.reader.times.add(moment{request.At, f.position()})
	}
	return request, true, nil
}

func (f *file) next() (request Request, more bool, err error) {
	if request, more, _ = f.backlog.next(); !more {
		if request, more, err = f.readRequest(); more && f.record.isLaterTurn() {
			err = f.strayTurn()
		}
	}
	if err != nil {
		return Request{}, false, err
	} else if !more {
		return Request{}, false, f.reader.release(f)
	}
	if request.At == untimed {
		request.At = f.latest
	} else if request.At < f.latest {
		f.reader.summary.OutOfOrder++
	}
	f.latest, f.model = max(f.latest, request.At), request.Model
	return request, true, nil
}

func (f *file) takeKeys() []uint64 {
	if len(f.backlog.requests) > 0 {
		return f.backlog.takeKeys()
	}
	scopeKeys(f.record.keys, f.model, f.scope)
	return f.record.keys
}

// hold keeps the request that was just read, with its keys in a tree.
func (f *file) hold(request Request, prompts promptTree) heldRequest {
	return heldRequest{request, prompts.add(f.record.keys), f.scope}
}
