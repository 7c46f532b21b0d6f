package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/tierstat/tierstat/examples/workload"
	"github.com/tierstat/tierstat/internal/trace"
)

// traceFile is a trace that prints its progress at each tenth of the file.
type traceFile struct {
	name     string
	reader   *trace.Reader
	out      *log.Logger
	tenths   int64
	requests int
	warned   []string
}

func openTrace(path string, reading trace.Options, out *log.Logger) (*traceFile, error) {
	reader, err := reading.Open(path)
	return &traceFile{name: path, reader: reader, out: out}, err
}

func (t *traceFile) close() { t.reader.Close() }

func (t *traceFile) Next() (workload.Request, error) {
	request, err := t.reader.Next()
	if t.requests == 0 || err != nil {
		t.warn()
	}
	if err != nil {
		return request, err
	}
	t.requests++
	if p := t.reader.Progress(); p.Taken < p.Total && p.Taken*10/p.Total > t.tenths {
		t.tenths = p.Taken * 10 / p.Total
		t.out.Printf("replaying: %d%%, %d requests", t.tenths*10, t.requests)
	}
	return request, nil
}

// warn logs what the reader has had to assume.
func (t *traceFile) warn() {
	for _, warning := range t.reader.Summary().Warnings() {
		if !slices.Contains(t.warned, warning) {
			t.warned = append(t.warned, warning)
			log.Printf("-trace: %s", warning)
		}
	}
}

// replay says "replay done" only when the last job has ended, so the figures
// served from then on are final.
func (t *traceFile) replay(ctx context.Context, e *engine, speed float64) error {
	defer context.AfterFunc(ctx, t.close)() // interrupts a read from a pipe
	start := time.Now()
	if err := e.play(ctx, t, speed); err != nil {
		return err
	}
	if e.caches.drain(ctx) != nil || ctx.Err() != nil {
		return nil // told to stop
	}
	if t.requests == 0 {
		return fmt.Errorf("%s holds no requests", t.name)
	}
	stats := e.caches.Stats()
	t.out.Printf("\n%s\nreplay done: %d requests, %d hits in %d chunks, %v; still serving",
		stats, t.requests, stats.Hits(), stats.Requested(), time.Since(start).Round(time.Millisecond))
	return nil
}
