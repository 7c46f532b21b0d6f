package main

import (
	"sync"
	"time"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/results"
	"github.com/tierstat/tierstat/examples/kvcache"
)

// faultLog notes when the in-process cache's disk changes its behaviour.
type faultLog struct {
	mu      sync.Mutex
	changes []faultChange
}

type faultChange struct {
	to kvcache.Fault
	at time.Time
}

func (l *faultLog) note(fault kvcache.Fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.changes = append(l.changes, faultChange{fault, time.Now()})
}

// during returns the faults that were on in a run, cut to its length.
func (l *faultLog) during(start time.Time, length time.Duration) (faults []results.Fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, change := range l.changes {
		fault := results.Fault{Name: string(change.to), From: max(change.at.Sub(start), 0), To: length}
		if i+1 < len(l.changes) {
			fault.To = min(l.changes[i+1].at.Sub(start), length)
		}
		if change.to != kvcache.Healthy && fault.From < fault.To {
			faults = append(faults, fault)
		}
	}
	return faults
}
