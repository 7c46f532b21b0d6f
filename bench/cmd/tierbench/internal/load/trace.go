package load

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/tierstat/tierstat/examples/workload"
)

// aheadBytes bounds what is parsed before the run. It holds Mooncake's public
// traces several times over.
const aheadBytes = 16 << 20

// Trace is a trace file whose start is parsed before the run: that finds a bad
// line early, and parsing costs more than all the rest of a request's overhead.
type Trace struct {
	file  *countedFile
	size  int64 // zero for a pipe
	rest  *workload.Trace
	ahead []workload.Request
	// aheadSize is how much of the file had been read for ahead.
	aheadSize int64
	taken     atomic.Int64
}

type countedFile struct {
	*os.File
	read atomic.Int64
}

func (f *countedFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	f.read.Add(int64(n))
	return n, err
}

// OpenTrace opens a file, or a pipe, of which it waits for one request only.
func OpenTrace(path string) (*Trace, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	t := &Trace{file: &countedFile{File: file}}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		t.size = info.Size()
	}
	t.rest = workload.NewTrace(t.file)
	for len(t.ahead) == 0 || t.size > 0 && t.file.read.Load() < aheadBytes {
		request, err := t.parse()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, errors.Join(err, file.Close())
		}
		t.ahead = append(t.ahead, request)
	}
	t.aheadSize = t.file.read.Load()
	return t, nil
}

// Next implements workload.Source.
func (t *Trace) Next() (workload.Request, error) {
	if i := t.taken.Add(1) - 1; i < int64(len(t.ahead)) {
		return t.ahead[i], nil
	}
	return t.parse()
}

func (t *Trace) parse() (workload.Request, error) {
	request, err := t.rest.Next()
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%s: %w", t.file.Name(), err)
	}
	return request, err
}

// Share returns about how much of the file has been taken, or zero if that is
// unknown. It is safe to call beside Next.
func (t *Trace) Share() float64 {
	if t == nil || t.size == 0 {
		return 0
	}
	done := float64(t.file.read.Load())
	if taken, ahead := float64(t.taken.Load()), float64(len(t.ahead)); taken < ahead {
		done = float64(t.aheadSize) * taken / ahead
	}
	return done / float64(t.size)
}

// Close closes the file.
func (t *Trace) Close() error { return t.file.Close() }
