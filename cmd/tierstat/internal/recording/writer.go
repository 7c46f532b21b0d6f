package recording

import (
	"bufio"
	"compress/gzip"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tinylib/msgp/msgp"
)

const (
	// MinLimit is the least room that a folder may be given.
	MinLimit = 1 << 20
	// parts is how many files share the limit. The oldest is deleted as a whole.
	parts = 16
	// flushInterval is how much a process that is killed may lose.
	flushInterval = time.Second
	// Past maxQueuedBytes, the disk is not keeping up. entryBytes is about what an entry takes besides its batch.
	maxQueuedBytes, entryBytes = 32 << 20, 256

	extension = ".msgpack.gz"
)

// ownName matches the files that a Writer makes, which are the only ones that it deletes.
var ownName = regexp.MustCompile(`^tierstat-\d{8}T\d{6}\.\d{3}Z-[A-Z2-7]{8}-\d{6,}\.msgpack\.gz$`)

var errSlowDisk = errors.New("the disk is too slow")

// Writer keeps the latest entries in a folder. Adding one never waits for the disk.
type Writer struct {
	dir    string
	limit  int64
	report func(error)
	lost   atomic.Uint64

	mu          sync.Mutex
	queue       []Entry
	queuedBytes int
	latest      time.Time

	hurry, closing, closed chan struct{}

	// These belong to the goroutine that writes.
	header  Header
	part    *part
	encoded []byte
}

// part is the file that is being written.
type part struct {
	file      *os.File
	buffered  *bufio.Writer
	zipped    *gzip.Writer
	bytes     int64
	described map[uint64]*Engine
}

// Write takes what gzip has made.
func (p *part) Write(zipped []byte) (int, error) {
	p.bytes += int64(len(zipped))
	return p.buffered.Write(zipped)
}

// NewWriter begins a recording that takes about limit bytes at most, earlier ones in dir included.
// Later faults go to report, and cost the entries that they hit.
func NewWriter(dir string, limit int64, settings Settings, report func(error)) (*Writer, error) {
	w := &Writer{
		dir: dir, limit: limit, report: report, header: Header{Version: version, Run: rand.Text()[:8], Settings: settings},
		hurry: make(chan struct{}, 1), closing: make(chan struct{}), closed: make(chan struct{}),
	}
	if err := w.openPart(); err != nil {
		return nil, err
	}
	go w.run()
	return w, nil
}

// Add queues an entry, and gives it its time. Nothing that e points to may change afterwards.
func (w *Writer) Add(e Entry) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.queuedBytes > maxQueuedBytes {
		w.lost.Add(1)
		w.report(errSlowDisk)
		return
	}
	// Files are merged by time, so it must not go back with the wall clock.
	if now := time.Now().Round(0); now.After(w.latest) {
		w.latest = now
	}
	e.Time = w.latest
	w.queue = append(w.queue, e)
	if w.queuedBytes += entryBytes + len(e.Batch); w.queuedBytes > maxQueuedBytes/32 {
		select {
		case w.hurry <- struct{}{}:
		default:
		}
	}
}

// Lost counts the entries that could not be kept.
func (w *Writer) Lost() uint64 { return w.lost.Load() }

// Close writes what is queued, and ends the file.
func (w *Writer) Close() {
	close(w.closing)
	<-w.closed
}

func (w *Writer) run() {
	defer close(w.closed)
	for ticks := time.Tick(flushInterval); ; w.writeQueue() {
		select {
		case <-ticks:
		case <-w.hurry:
		case <-w.closing:
			w.writeQueue()
			if err := w.closePart(); err != nil {
				w.report(err)
			}
			return
		}
	}
}

func (w *Writer) writeQueue() {
	w.mu.Lock()
	queue := w.queue
	w.queue, w.queuedBytes = nil, 0
	w.mu.Unlock()
	if len(queue) == 0 {
		return
	}
	if err := w.write(queue); err != nil {
		w.lost.Add(uint64(len(queue)))
		w.report(err)
		_ = w.closePart() // The next entries try a new file.
	}
}

func (w *Writer) write(entries []Entry) error {
	for _, e := range entries {
		if w.part == nil || w.part.bytes >= w.limit/parts {
			if err := errors.Join(w.closePart(), w.openPart()); err != nil {
				return err
			}
		}
		w.encoded = w.encoded[:0]
		if w.part.described[e.Engine.Number] != e.Engine {
			w.part.described[e.Engine.Number] = e.Engine
			w.encoded = appendJSON(appendStart(w.encoded, described, e), e.Engine)
		}
		if w.encoded = appendStart(w.encoded, e.Kind, e); e.Kind.hasBatch() {
			w.encoded = append(w.encoded, e.Batch...)
		} else {
			w.encoded = appendJSON(w.encoded, e.Details)
		}
		if _, err := w.part.zipped.Write(w.encoded); err != nil {
			return err
		}
	}
	return w.part.flush()
}

func appendStart(dst []byte, kind Kind, e Entry) []byte {
	dst = msgp.AppendString(msgp.AppendArrayHeader(dst, entryFields), string(kind))
	return msgp.AppendUint64(msgp.AppendUint64(msgp.AppendInt64(dst, e.Time.UnixMicro()), e.Engine.Number), e.Serial)
}

func appendJSON[T Header | *Engine | Details](dst []byte, value T) []byte {
	text, _ := json.Marshal(value) // These types have nothing that JSON cannot hold.
	return msgp.AppendStringFromBytes(dst, text)
}

func (p *part) flush() error { return errors.Join(p.zipped.Flush(), p.buffered.Flush()) }

func (w *Writer) openPart() error {
	if err := os.MkdirAll(w.dir, 0o700); err != nil {
		return err
	}
	if err := w.makeRoom(); err != nil {
		return err
	}
	name := fmt.Sprintf("tierstat-%s-%s-%06d%s", time.Now().UTC().Format("20060102T150405.000Z"), w.header.Run, w.header.Part, extension)
	file, err := os.OpenFile(filepath.Join(w.dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	p := &part{file: file, buffered: bufio.NewWriterSize(file, 64<<10), described: map[uint64]*Engine{}}
	p.zipped, _ = gzip.NewWriterLevel(p, gzip.BestSpeed) // The level is valid.
	_, err = p.zipped.Write(appendJSON(nil, w.header))
	if err = errors.Join(err, p.flush()); err != nil {
		// A full disk would otherwise gather an empty file for each try.
		return errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	w.part = p
	w.header.Part++
	return nil
}

func (w *Writer) closePart() error {
	p := w.part
	if w.part = nil; p == nil {
		return nil
	}
	return errors.Join(p.zipped.Close(), p.buffered.Flush(), p.file.Close())
}

// makeRoom deletes the oldest files until a new one fits, with room for it to run over.
func (w *Writer) makeRoom() error {
	files, err := os.ReadDir(w.dir)
	if err != nil {
		return err
	}
	room := w.limit - 2*w.limit/parts
	for _, file := range slices.Backward(files) {
		info, err := file.Info()
		if err != nil || !ownName.MatchString(file.Name()) {
			continue
		}
		if room -= info.Size(); room < 0 {
			if err := os.Remove(filepath.Join(w.dir, file.Name())); err != nil && !errors.Is(err, os.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}
