package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/tierstat/tierstat/examples/workload"
)

// traceFile is a trace that prints its progress at each tenth of the file.
type traceFile struct {
	file     *os.File
	trace    *workload.Trace
	out      *log.Logger
	size     int64 // zero for a pipe
	tenths   int64
	requests int
}

func openTrace(path string, out *log.Logger) (*traceFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%s is a folder, not a trace file", path)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return &traceFile{file: file, trace: workload.NewTrace(file), out: out, size: info.Size()}, nil
}

func (t *traceFile) close() { t.file.Close() }

func (t *traceFile) Next() (workload.Request, error) {
	request, err := t.trace.Next()
	if err != nil {
		return request, err
	}
	t.requests++
	if read, err := t.file.Seek(0, io.SeekCurrent); err == nil && read < t.size && read*10/t.size > t.tenths {
		t.tenths = read * 10 / t.size
		t.out.Printf("replaying: %d%%, %d requests", t.tenths*10, t.requests)
	}
	return request, nil
}

// replay says "replay done" only when the last job has ended, so the figures
// served from then on are final.
func (t *traceFile) replay(ctx context.Context, e *engine, speed float64) error {
	defer context.AfterFunc(ctx, t.close)() // interrupts a read from a pipe
	start := time.Now()
	if err := e.play(ctx, t, speed); err != nil {
		return fmt.Errorf("%s: %w", t.file.Name(), err)
	}
	if e.cache.Drain(ctx) != nil || ctx.Err() != nil {
		return nil // told to stop
	}
	if t.requests == 0 {
		return fmt.Errorf("%s holds no requests", t.file.Name())
	}
	stats := e.cache.Tracker().Stats()
	t.out.Printf("\n%s\nreplay done: %d requests, %d hits in %d chunks, %v; still serving",
		stats, t.requests, stats.Hits(), stats.Requested(), time.Since(start).Round(time.Millisecond))
	return nil
}
