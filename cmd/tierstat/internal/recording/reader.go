package recording

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/tierstat/tierstat/kvevents"
)

const (
	entryFields = 5
	// maxValueBytes is room for the largest batch and the entry around it.
	maxValueBytes = kvevents.MaxBatchBytes + 1<<10
	// maxDescribed is the most engines in one file.
	maxDescribed = 1 << 20
)

var (
	errCutOff  = errors.New("it is cut off")
	errDamaged = errors.New("it is damaged")
	errJoined  = errors.New("it goes on with another run of watch, which must be a file of its own")
	errForeign = errors.New("it is neither a recording from `tierstat watch -record` nor a stream of msgpack batches of KV events")
)

// File is a recording's file or a plain stream, open for reading.
type File struct {
	Path string
	// Header is zero for a plain stream.
	Header Header
	// Err says why the file ended early, once it has. The entries before that stand.
	Err error

	file    *os.File
	values  *bufio.Scanner
	engines map[uint64]*Engine
	next    Entry
	order   int // among files whose entries have the same time
}

// Open reads a file as far as its first entry. A file that has none is an error, unless it has a header.
func Open(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &File{Path: path, file: file, engines: map[uint64]*Engine{}}
	if err := f.readStart(); err != nil {
		f.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// Close closes the file.
func (f *File) Close() { f.file.Close() }

// Plain reports whether the file is a plain stream. Its entries are batches, with no Engine or Serial.
func (f *File) Plain() bool { return f.Header.Version == 0 }

// ErrEmpty is in the error for a file that ends before it says what it is.
var ErrEmpty = errors.New("it is empty, or cut off at its start")

func (f *File) readStart() error {
	buffered := bufio.NewReader(f.file)
	var content io.Reader = buffered
	// Browsers and mail programs unpack files on the way.
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(buffered)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return ErrEmpty
		} else if err != nil {
			return err
		}
		content = unzipped
	}
	f.values = bufio.NewScanner(fillingReader{content})
	f.values.Buffer(make([]byte, 16<<10), maxValueBytes)
	f.values.Split(splitValues)
	if !f.values.Scan() {
		if err := f.whyEnded(); err != nil && !errors.Is(err, errCutOff) {
			return errForeign
		}
		return ErrEmpty
	}
	first := f.values.Bytes()
	if new(kvevents.Batch).Decode(first) == nil {
		f.takeBatch(first)
		return nil
	}
	switch err := readJSON(first, &f.Header); {
	case f.Header.Version > version:
		return fmt.Errorf("it is a recording of format %d, and this release reads up to %d: use a newer tierstat", f.Header.Version, version)
	case err != nil || f.Header.Version < 1:
		return errForeign
	}
	f.advance()
	return nil
}

// ended reports whether there is no next entry.
func (f *File) ended() bool { return f.next.Kind == "" }

// advance reads the next entry, which takes the memory of the one before.
func (f *File) advance() {
	for f.Err == nil && f.values.Scan() {
		if f.Plain() {
			f.takeBatch(f.values.Bytes())
			return
		}
		if f.Err = f.takeEntry(f.values.Bytes()); f.Err == nil && f.next.Kind != described {
			return
		}
	}
	if f.next = (Entry{}); f.Err == nil {
		f.Err = f.whyEnded()
	}
}

func (f *File) whyEnded() error {
	switch err := f.values.Err(); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errCutOff
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("it has a batch of over %d MiB", kvevents.MaxBatchBytes>>20)
	case errors.Is(err, gzip.ErrChecksum), errors.As(err, new(flate.CorruptInputError)):
		return fmt.Errorf("%w, so any of its figures may be wrong", errDamaged)
	default:
		return err
	}
}

// takeBatch makes an entry of a plain stream's value. One without a time keeps that of the batch before.
func (f *File) takeBatch(value []byte) {
	f.next.Kind, f.next.Batch = Batch, value
	if _, fields, err := msgp.ReadArrayHeaderBytes(value); err == nil {
		var number msgp.Number
		if _, err := number.UnmarshalMsg(fields); err == nil {
			f.next.Time = time.UnixMicro(int64(number.CoerceFloat() * 1e6))
		}
	}
}

func (f *File) takeEntry(value []byte) error {
	// Files that were joined with cat have more headers.
	if later := (Header{}); msgp.NextType(value) == msgp.StrType && readJSON(value, &later) == nil {
		if f.next.Kind = described; later.Run != f.Header.Run {
			return errJoined
		}
		return nil
	}
	fields, rest, errFields := msgp.ReadArrayHeaderBytes(value)
	kind, rest, errKind := msgp.ReadStringBytes(rest)
	micros, rest, errTime := msgp.ReadInt64Bytes(rest)
	number, rest, errEngine := msgp.ReadUint64Bytes(rest)
	serial, body, errSerial := msgp.ReadUint64Bytes(rest)
	if fields != entryFields || errors.Join(errFields, errKind, errTime, errEngine, errSerial) != nil {
		return errDamaged
	}
	f.next = Entry{Kind: Kind(kind), Time: time.UnixMicro(micros), Engine: f.engines[number], Serial: serial}
	switch {
	case f.next.Kind == described && len(f.engines) < maxDescribed:
		f.engines[number] = &Engine{Number: number}
		return readJSON(body, f.engines[number])
	case f.next.Engine == nil || kind == "":
		return errDamaged
	case f.next.Kind.hasBatch():
		f.next.Batch = body
		return nil
	}
	return readJSON(body, &f.next.Details)
}

func readJSON[T Header | Engine | Details](value []byte, into *T) error {
	text, _, err := msgp.ReadStringZC(value)
	if err != nil || json.NewDecoder(bytes.NewReader(text)).Decode(into) != nil {
		return errDamaged
	}
	return nil
}

// splitValues is a bufio.SplitFunc for msgpack.
func splitValues(data []byte, atEOF bool) (int, []byte, error) {
	rest, err := msgp.Skip(data)
	switch {
	case err == nil:
		return len(data) - len(rest), data[:len(data)-len(rest)], nil
	case !errors.Is(err, msgp.ErrShortBytes):
		return 0, nil, errDamaged
	case atEOF && len(data) > 0:
		return 0, nil, io.ErrUnexpectedEOF
	}
	return 0, nil, nil
}

// fillingReader fills the scanner's buffer at each read, so that a large value is not scanned again for each piece.
type fillingReader struct{ io.Reader }

func (r fillingReader) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = r.Reader.Read(p[n:])
		n += more
	}
	return n, err
}
