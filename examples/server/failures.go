package main

import (
	"log"
	"sync"
	"time"
)

// failurePause is the least time between two lines about one kind of job.
const failurePause = 5 * time.Second

// failureLog prints why jobs fail, without a line for each of the thousands
// that a broken disk can fail in a second.
type failureLog struct {
	out *log.Logger

	mu      sync.Mutex
	next    map[string]time.Time // by kind, when a line may be printed again
	skipped map[string]int       // by kind, the failures since the last line
}

func newFailureLog(out *log.Logger) *failureLog {
	return &failureLog{out: out, next: map[string]time.Time{}, skipped: map[string]int{}}
}

func (l *failureLog) add(kind string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	switch skipped := l.skipped[kind]; {
	case now.Before(l.next[kind]):
		l.skipped[kind]++
		return
	case skipped > 0:
		l.out.Printf("a %s failed: %v (and %d more since the last such line)", kind, err, skipped)
	default:
		l.out.Printf("a %s failed: %v", kind, err)
	}
	l.next[kind], l.skipped[kind] = now.Add(failurePause), 0
}
