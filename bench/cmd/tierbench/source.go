package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/tierstat/tierstat/internal/workload"
)

// traceFile is a trace that knows how far it has been read.
type traceFile struct {
	file  *os.File
	size  int64 // zero for a pipe
	read  atomic.Int64
	trace *workload.Trace
	first *workload.Request
}

// openTrace reads the first request, to refuse a wrong file before the run.
func openTrace(path string) (*traceFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	t := &traceFile{file: file}
	if info, err := file.Stat(); err == nil {
		t.size = info.Size()
	}
	t.trace = workload.NewTrace(t)
	switch first, err := t.Next(); {
	case err == nil:
		t.first = &first
	case !errors.Is(err, io.EOF):
		return nil, errors.Join(err, file.Close())
	}
	return t, nil
}

func (t *traceFile) Read(p []byte) (int, error) {
	n, err := t.file.Read(p)
	t.read.Add(int64(n))
	return n, err
}

func (t *traceFile) Next() (workload.Request, error) {
	if first := t.first; first != nil {
		t.first = nil
		return *first, nil
	}
	request, err := t.trace.Next()
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%s: %w", t.file.Name(), err)
	}
	return request, err
}

// share returns how much of the file has been read, or zero if that is unknown.
func (t *traceFile) share() float64 {
	if t == nil || t.size == 0 {
		return 0
	}
	return float64(t.read.Load()) / float64(t.size)
}
