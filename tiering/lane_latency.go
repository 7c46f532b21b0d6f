package tiering

import (
	"time"

	"github.com/tierstat/tierstat/internal/hist"
)

// latencies is a histogram that finds its buckets in batches. The processor overlaps
// those searches, whereas a single one must end before the next clock read can begin.
type latencies struct {
	hist.Live
	waiting int
	batch   [64]time.Duration
}

func (l *latencies) add(d time.Duration) {
	l.batch[l.waiting] = d
	if l.waiting++; l.waiting == len(l.batch) {
		l.flush()
	}
}

func (l *latencies) flush() {
	if l.waiting > 0 {
		l.Start()
		l.ObserveAll(l.batch[:l.waiting])
		l.waiting = 0
	}
}
