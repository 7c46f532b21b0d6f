package trace

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/tierstat/tierstat/internal/lines"
)

// traceName matches the files of a folder that are read.
var traceName = regexp.MustCompile(`(?i)^[^.].*\.(json|jsonl|ndjson)(\.gz)?$`)

// input is a file or a stream that has not been read yet.
type input struct {
	name string
	open func() (io.ReadCloser, error)
	// size is negative for a pipe.
	size int64
}

// pipeInput reads through a goroutine, so that Close can end a wait for the input
// to open or to deliver. The goroutine stays until the input gives way.
func pipeInput(name string, open func() (io.ReadCloser, error)) input {
	return input{name: name, size: -1, open: func() (io.ReadCloser, error) {
		from, to := io.Pipe()
		go func() {
			source, err := open()
			if err == nil {
				defer source.Close()
				_, err = io.Copy(to, source)
			}
			to.CloseWithError(err)
		}()
		return from, nil
	}}
}

func borrow(r io.Reader) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) { return io.NopCloser(r), nil }
}

// findInputs returns a file, or the traces in a folder by name.
func findInputs(path string) (inputs []input, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return os.Open(path) }
	if info.Mode().IsRegular() {
		return []input{{name: path, size: info.Size(), open: open}}, nil
	} else if !info.IsDir() {
		return []input{pipeInput(path, open)}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.IsDir() || !traceName.MatchString(e.Name()) })
	if len(entries) == 0 {
		return nil, fmt.Errorf("the folder %s holds no .json or .jsonl files", path)
	}
	for _, entry := range entries {
		found, err := findInputs(filepath.Join(path, entry.Name()))
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, found...)
	}
	return inputs, nil
}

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

// readRecord reads the next JSON object into f.record.
func (f *file) readRecord() (more bool, err error) {
	if f.scanner.ended() {
		text, err := f.readText()
		if f.scanner = (scanner{text: text}); errors.Is(err, io.EOF) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	if f.record = f.scanner.record(f.buffer); f.record.keys != nil {
		f.buffer = f.record.keys
	}
	return f.scanner.err == nil, f.scanner.err
}

// readText returns the next line, or the rest of the file if it is a document.
func (f *file) readText() ([]byte, error) {
	text, err := f.lines.Next()
	switch tooLong := errors.Is(err, lines.ErrTooLong); {
	case f.requests == 0 && opensDocument(text, tooLong):
		if text, err = f.lines.Rest(maxSessionBytes); errors.Is(err, lines.ErrTooLong) {
			err = fmt.Errorf("%w: the limit for a session, or JSON that spans lines, is %d MiB", ErrTooLarge, maxSessionBytes>>20)
		}
	case tooLong && bytes.Contains(text, []byte("}\r")):
		err = errors.New("lines must end in LF or CRLF, not CR alone")
	case tooLong:
		err = ErrTooLong
	}
	return text, err
}

// opensDocument reports whether a line starts a long session, or JSON that is
// indented over many lines. A request that is merely cut off does not.
func opensDocument(line []byte, tooLong bool) bool {
	if !bytes.HasPrefix(line, []byte("{")) || !tooLong && line[len(line)-1] == '}' {
		return false
	}
	beforeIDs, _, hasIDs := bytes.Cut(line, []byte(`"hash_ids"`))
	return bytes.Contains(beforeIDs, []byte(`"requests"`)) || !hasIDs && !tooLong
}

// locate puts the file's name and the current line before an error.
func (f *file) locate(err error) error {
	line := max(f.lines.Number(), 1) + bytes.Count(f.scanner.text[:f.scanner.at], []byte("\n"))
	if f.name == "" {
		return fmt.Errorf("line %d: %w", line, err)
	}
	return fmt.Errorf("%s: line %d: %w", f.name, line, err)
}

func (f *file) next() (request Request, more bool, err error) {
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
	}
	if !more {
		return Request{}, false, f.reader.release(f)
	}
	if f.record.time == nil {
		request.At = f.latest
	}
	if f.requests++; request.At < f.latest {
		f.reader.summary.OutOfOrder++
	}
	f.latest, f.model = max(f.latest, request.At), request.Model
	return request, true, nil
}

func (f *file) takeKeys() []uint64 {
	scopeKeys(f.record.keys, f.model, f.scope)
	return f.record.keys
}
