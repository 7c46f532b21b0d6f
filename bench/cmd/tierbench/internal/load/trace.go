package load

import (
	"errors"
	"io"
	"sync/atomic"

	"github.com/tierstat/tierstat/examples/workload"
	"github.com/tierstat/tierstat/internal/trace"
)

// aheadBytes bounds what is parsed before the run. It holds Mooncake's public
// traces several times over.
const aheadBytes = 16 << 20

// Trace is a trace whose start is parsed before the run: that finds a bad line
// early, and parsing costs more than all the rest of a request's overhead.
type Trace struct {
	*trace.Reader
	ahead []workload.Request
	// aheadSize is how much of the trace ahead stands for.
	aheadSize int64
	taken     atomic.Int64
	warnings  atomic.Pointer[[]string]
}

// OpenTrace opens a file or a folder, or a pipe, of which it waits for one
// request only.
func OpenTrace(path string, reading trace.Options) (*Trace, error) {
	reader, err := reading.Open(path)
	if err != nil {
		return nil, err
	}
	t := &Trace{Reader: reader}
	for len(t.ahead) == 0 || reader.Progress().Total > 0 && t.aheadSize < aheadBytes {
		request, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, errors.Join(err, reader.Close())
		}
		t.ahead, t.aheadSize = append(t.ahead, request), reader.Progress().Taken
	}
	t.warnings.Store(new(reader.Summary().Warnings()))
	return t, nil
}

// Next implements workload.Source.
func (t *Trace) Next() (workload.Request, error) {
	if i := t.taken.Add(1) - 1; i < int64(len(t.ahead)) {
		return t.ahead[i], nil
	}
	request, err := t.Reader.Next()
	if err != nil {
		t.warnings.Store(new(t.Summary().Warnings()))
	}
	return request, err
}

// Warnings says what the reader had to assume: about the start of the trace, or
// about all of it once it has ended. It is safe to call beside Next.
func (t *Trace) Warnings() []string {
	if t == nil {
		return nil
	}
	return *t.warnings.Load()
}

// Share returns about how much of the trace has been taken, or zero if that is
// unknown. It is safe to call beside Next.
func (t *Trace) Share() float64 {
	if t == nil || t.Progress().Total == 0 {
		return 0
	}
	progress := t.Progress()
	done := float64(progress.Taken)
	if taken, ahead := float64(t.taken.Load()), float64(len(t.ahead)); taken < ahead {
		done = float64(t.aheadSize) * taken / ahead
	}
	return done / float64(progress.Total)
}
