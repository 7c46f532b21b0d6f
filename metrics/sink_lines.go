package metrics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// NewJSONLinesSink returns a sink that writes each report to w as one line, in
// one call. After a write that stopped part-way, the next begins a new line.
// Several reporters may share the sink. For a file, use [NewFileSink].
func NewJSONLinesSink(w io.Writer) Sink {
	var lines lineWriter
	return SinkFunc(func(_ context.Context, report Report) error {
		if w == nil {
			return errors.New("tierstat: the sink's writer is nil")
		}
		lines.Lock()
		defer lines.Unlock()
		return lines.write(w, report)
	})
}

// NewFileSink returns a sink that appends JSON Lines to a file, which it creates
// if need be. A last line that a crash cut off spoils no new report. The file is
// open only during a write, so it can be rotated and there is nothing to close.
func NewFileSink(path string) (Sink, error) {
	path, err := filepath.Abs(path) // The host may change its directory later.
	if err == nil {
		err = appendTo(path, func(*os.File) error { return nil })
	}
	if err != nil {
		return nil, fmt.Errorf("tierstat report: %w", err)
	}
	var lines lineWriter
	return SinkFunc(func(_ context.Context, report Report) error {
		lines.Lock()
		defer lines.Unlock()
		return appendTo(path, func(file *os.File) error {
			if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
				lines.midLine = info.Size() > 0 && !newlineAt(path, info.Size()-1)
			}
			return lines.write(file, report)
		})
	}), nil
}

func appendTo(path string, write func(*os.File) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	// A network file system may say that it is full only at Close.
	return cmp.Or(write(file), file.Close())
}

// newlineAt is false if it cannot tell: a blank line too many does no harm.
func newlineAt(path string, offset int64) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var found [1]byte
	_, _ = file.ReadAt(found[:], offset)
	return found[0] == '\n'
}

type lineWriter struct {
	sync.Mutex
	midLine bool
}

// write succeeds exactly when a reader will find the report. That takes its
// closing brace, but not its newline.
func (l *lineWriter) write(w io.Writer, report Report) error {
	line, err := report.MarshalJSON()
	if err != nil {
		return err
	}
	wasMidLine := l.midLine
	if wasMidLine {
		line = slices.Insert(line, 0, '\n')
	}
	line = append(line, '\n')
	l.midLine = true // This stands if w panics.
	n, err := w.Write(line)
	if n <= 0 {
		l.midLine = wasMidLine
	} else {
		l.midLine = line[min(n, len(line))-1] != '\n'
	}
	if n >= len(line)-1 {
		return nil
	}
	return cmp.Or(err, io.ErrShortWrite)
}
