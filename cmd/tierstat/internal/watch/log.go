package watch

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
)

// log carries messages to the terminal. It drops them rather than hold up the
// counting when nobody reads, or repeat itself when a fault lasts.
type log struct {
	lines chan string

	mu   sync.Mutex
	last map[string]time.Time // by kind; each endpoint has a fixed few
}

func newLog() *log { return &log{lines: make(chan string, 1024), last: map[string]time.Time{}} }

// occasionally logs a line, unless one of that kind was logged in the last ten seconds.
func (l *log) occasionally(kind, line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.last[kind]) < 10*time.Second {
		return
	}
	l.last[kind] = time.Now()
	select {
	case l.lines <- time.Now().Format(time.TimeOnly) + " " + cli.Printable(line):
	default:
	}
}

// print writes lines until ctx ends and none is left.
func (l *log) print(ctx context.Context, w io.Writer) {
	for ctx.Err() == nil || len(l.lines) > 0 {
		select {
		case line := <-l.lines:
			fmt.Fprintln(w, line)
		case <-ctx.Done():
		}
	}
}
