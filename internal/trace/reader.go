package trace

import (
	"cmp"
	"container/heap"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// untimed is the time of the requests that come before a file's first timestamp.
// They sort before all others.
const untimed time.Duration = -1

// Reader yields the requests of one or more files, merged by time. It holds one
// line of each file in order of time, and the distinct blocks of any other. Only
// Progress and Close may be called while another call runs.
type Reader struct {
	interpreter
	inputs  []input
	started bool
	err     error

	queue queue
	// waiting is the sessions that Options.Sessions has not let begin yet.
	waiting []*queued
	streams int
	// current is the stream of the latest request. It is read on only at the next
	// call, so that a request from a pipe does not wait for the one after it.
	current                  *queued
	origin, earliest, latest time.Duration
	// times has those that the lines state.
	times       timeline
	scopes      int
	sessionKeys []uint64

	totalBytes           int64
	readBytes, heldBytes atomic.Int64

	mu   sync.Mutex
	open map[*file]bool // nil once closed
}

// Open finds the files of a trace. A path is a file, which may be compressed by
// gzip, a folder of such files, or "-" for standard input. Reading starts with
// the first call of Next.
func (o Options) Open(paths ...string) (*Reader, error) {
	var inputs []input
	var skipped []string
	for i, path := range paths {
		switch {
		case path != "-":
			found, others, err := findInputs(path)
			if err != nil {
				return nil, err
			}
			inputs, skipped = append(inputs, found...), append(skipped, others...)
		case slices.Contains(paths[:i], "-"):
			return nil, errors.New("standard input can be read only once")
		default:
			inputs = append(inputs, pipeInput("standard input", borrow(cmp.Or[io.Reader](o.Stdin, os.Stdin))))
		}
	}
	r := o.newReader(inputs...)
	r.summary.skipped = skippedDoubt(skipped)
	return r, nil
}

// NewReader reads a trace from r.
func (o Options) NewReader(r io.Reader) *Reader {
	return o.newReader(input{size: -1, open: borrow(r)})
}

func (o Options) newReader(inputs ...input) *Reader {
	r := &Reader{interpreter: interpreter{options: o}, inputs: inputs, origin: untimed, open: map[*file]bool{}}
	r.summary.Files = len(inputs)
	if !slices.ContainsFunc(inputs, func(in input) bool { return in.size < 0 }) {
		for _, in := range inputs {
			r.totalBytes += in.size
		}
	}
	return r
}

// Next returns the next request, or io.EOF. Any other error names its file and
// line. After an error, Next keeps returning it.
func (r *Reader) Next() (Request, error) {
	if r.err == nil {
		r.err = r.advance()
	}
	if r.err != nil {
		return Request{}, r.err
	}
	request := r.current.head
	if request.Keys = r.current.takeKeys(); !r.options.ReuseKeys {
		request.Keys = slices.Clone(request.Keys)
	}
	if r.summary.Requests++; r.origin == untimed {
		r.origin, r.earliest, r.latest = request.At, request.At, request.At
	}
	r.earliest, r.latest = min(r.earliest, request.At), max(r.latest, request.At)
	request.At = max(request.At-r.origin, 0)
	return request, nil
}

// advance makes the stream with the earliest request the current one.
func (r *Reader) advance() (err error) {
	more := false
	if !r.started {
		r.started = true
		err = r.start()
	} else {
		more, err = r.readOn()
	}
	if err != nil {
		return err
	}
	if len(r.queue) == 0 {
		return io.EOF
	}
	previous := r.current
	if r.current = r.queue[0]; previous != nil && previous != r.current {
		return r.checkScope(previous, more)
	}
	return nil
}

// readOn moves the current stream to its next request. If it is a session that has
// ended, the next one that waits begins.
func (r *Reader) readOn() (more bool, err error) {
	now := r.current.head.At
	if r.current.head, more, err = r.current.next(); more {
		heap.Fix(&r.queue, 0)
		return true, nil
	}
	heap.Pop(&r.queue)
	if _, isSession := r.current.stream.(*replay); isSession && len(r.waiting) > 0 {
		next := r.waiting[0]
		next.stream.(*replay).shift, next.head.At = now-next.head.At, now
		r.waiting = r.waiting[1:]
		heap.Push(&r.queue, next)
	}
	return false, err
}

// checkScope is called when the merge turns from one stream to another. Files
// that follow one another in time are parts of one trace, and hashes mean the
// same everywhere. But files that overlap may each have counted their own ids.
func (r *Reader) checkScope(previous *queued, overlap bool) error {
	a, aIsFile := previous.stream.(*file)
	b, bIsFile := r.current.stream.(*file)
	if !aIsFile || !bIsFile || r.options.Scope != "" {
		return nil
	}
	r.summary.FilesShareIDs = true
	if overlap && r.summary.scopeDoubt == nil && a.countsIDs() && b.countsIDs() {
		return r.doubt(&r.summary.scopeDoubt, fmt.Errorf("%s and %s overlap in time, and their ids are small numbers; %s", a.name, b.name, scopeAdvice))
	}
	return nil
}

func (f *file) countsIDs() bool { return len(f.record.keys) > 0 && f.record.firstID < maxCounter }

func (r *Reader) start() error {
	var spare *buffers
	for _, in := range r.inputs {
		if spare == nil {
			spare = newBuffers()
		}
		source, err := in.open()
		if err != nil {
			return err
		}
		f := &file{name: in.name, reader: r, source: source, buffers: spare, buffer: []uint64{}, latest: untimed, listed: -1}
		if err := r.hold(f); err != nil {
			return err
		}
		if err = f.start(); err == nil {
			f.unread, err = f.readRecord()
		}
		switch {
		case err != nil:
			return f.locate(err)
		case f.record.session != nil:
			err = r.addSessions(f)
		default:
			if r.options.Scope == FileScope {
				r.scopes++
				f.scope = r.scopes
			}
			spare, err = nil, r.addRequests(f, in.size >= 0)
		}
		if err != nil {
			return err
		}
	}
	slices.SortStableFunc(r.waiting, func(a, b *queued) int {
		return cmp.Or(cmp.Compare(a.sessionName, b.sessionName), cmp.Compare(a.head.At, b.head.At))
	})
	for open := 0; len(r.waiting) > 0 && (open < r.options.Sessions || r.options.Sessions == 0); open++ {
		heap.Push(&r.queue, r.waiting[0])
		r.waiting = r.waiting[1:]
	}
	return nil
}

// addRequests adds a file of requests. Some dialects are not in order of time, and are read ahead.
func (r *Reader) addRequests(f *file, stored bool) (err error) {
	switch {
	case f.record.format == dynamo:
		err = f.sortEvents()
	// A replay from a pipe cannot wait to see whether a session has later turns.
	case f.record.sessionID != nil && (stored || r.options.Strict):
		err = r.readTurns(f)
	}
	if err != nil {
		return err
	}
	return r.add(f, "")
}

// addSessions reads a file of sessions to its end.
func (r *Reader) addSessions(f *file) (err error) {
	for more, counted := true, int64(0); more; {
		if f.record.session == nil {
			return f.locate(errors.New("a request follows a session; keep sessions in files of their own"))
		}
		replay, err := r.newReplay(f.record)
		if err != nil {
			return f.locate(err)
		}
		replay.account(f.size - counted)
		counted = f.size
		if err := r.add(replay, filepath.Base(f.name)); err != nil {
			return err
		}
		if more, err = f.readRecord(); err != nil {
			return f.locate(err)
		}
	}
	return r.release(f)
}

func (r *Reader) add(s stream, sessionName string) error {
	head, more, err := s.next()
	if !more {
		return err
	}
	entry := &queued{stream: s, head: head, sessionName: sessionName, place: r.streams}
	r.streams++
	if _, isFile := s.(*file); isFile {
		entry.began = head.At
		heap.Push(&r.queue, entry)
		return nil
	}
	if r.waiting = append(r.waiting, entry); head.At < time.Second {
		r.summary.StartTogether++
	}
	return nil
}

// Summary returns what has been understood so far.
func (r *Reader) Summary() Summary {
	summary := r.summary
	summary.Span, summary.TimeDoubt = r.latest-r.earliest, cmp.Or(r.times.leap(), summary.TimeDoubt)
	// The later requests of a session are not on the timeline, and may fill its gap.
	if summary.Sessions == 0 {
		summary.Lull = r.times.lull()
	}
	summary.BlockTokens = cmp.Or(summary.BlockTokens, r.options.BlockTokens, DefaultBlockTokens)
	// Whole seconds from zero look like milliseconds, and only the pace gives them away.
	if r.options.TimeUnit == 0 && summary.TimeUnit == time.Millisecond && summary.TimeDoubt == nil &&
		summary.Span > 0 && summary.Requests > max(1000, 2*summary.Span.Milliseconds()) {
		summary.paceDoubt = errors.New("over 2,000 requests a second arrive if the timestamps are milliseconds; give -time-unit s if they are seconds")
	}
	return summary
}

// Progress counts bytes of the files as they are stored.
type Progress struct {
	Read int64
	// Taken is about how many stand for requests that Next has returned. It trails
	// Read when there are sessions, which are all read first.
	Taken int64
	// Total is zero if an input is a pipe.
	Total int64
}

// Progress returns how far the reading has come.
func (r *Reader) Progress() Progress {
	read := r.readBytes.Load()
	return Progress{Read: read, Taken: max(read-r.heldBytes.Load(), 0), Total: r.totalBytes}
}

// Close closes the files, and ends a Next that waits on a pipe or standard input.
func (r *Reader) Close() (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for f := range r.open {
		err = errors.Join(err, f.source.Close())
	}
	r.open = nil
	return err
}

func (r *Reader) hold(f *file) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open == nil {
		return errors.Join(os.ErrClosed, f.source.Close())
	}
	r.open[f] = true
	return nil
}

func (r *Reader) release(f *file) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.open[f] {
		return nil
	}
	delete(r.open, f)
	return f.source.Close()
}
