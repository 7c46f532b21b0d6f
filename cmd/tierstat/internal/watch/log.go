package watch

import (
	"context"
	"fmt"
	"io"
	"maps"
	"sync"
	"time"

	"github.com/tierstat/tierstat/internal/view"
)

// quiet is how long a kind of message is not repeated.
const quiet = 10 * time.Second

// log carries messages to the terminal. It drops them rather than hold up the
// counting when nobody reads, or repeat itself when a fault lasts.
type log struct {
	lines chan string

	mu     sync.Mutex
	last   map[string]time.Time // by kind
	pruned time.Time
}

func newLog() *log { return &log{lines: make(chan string, 1024), last: map[string]time.Time{}} }

// occasionally logs a line, unless one of that kind has just been logged.
func (l *log) occasionally(kind, line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.last[kind]) < quiet {
		return
	}
	// Endpoints come and go with their pods.
	if time.Since(l.pruned) > quiet {
		maps.DeleteFunc(l.last, func(_ string, at time.Time) bool { return time.Since(at) > quiet })
		l.pruned = time.Now()
	}
	l.last[kind] = time.Now()
	select {
	case l.lines <- time.Now().Format(time.TimeOnly) + " " + view.Printable(line):
	default:
	}
}

// about logs a line about something, unless that same line has just been logged.
func (l *log) about(name, text string) { l.occasionally(name+text, name+": "+text) }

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
