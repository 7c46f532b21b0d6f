package watch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/recording"
	"github.com/tierstat/tierstat/kvevents"
)

const (
	// handover is how long a new connection waits for an old one with the same identity to end.
	handover = time.Second
	// leaveAfter is how long an engine may be away before its blocks count as held by no one.
	leaveAfter = 5 * time.Second
	// forgetAfter is how long an engine's figures outlast its connection. It covers a restart.
	forgetAfter = 15 * time.Minute
)

// roster is the engines that are followed.
type roster struct {
	config     kvevents.Config
	maxEngines int
	recorder   *recording.Writer // nil without -record
	fleets     fleets

	mu      sync.Mutex
	engines map[identity]*engine
	added   uint64
}

func newRoster(config kvevents.Config, maxEngines int) *roster {
	return &roster{config: config, maxEngines: maxEngines, fleets: fleets{config: config}, engines: map[identity]*engine{}}
}

// claim returns an engine whose batches the caller feeds until it calls release.
// If another caller has it, and keeps it for that patience, the engine is a twin.
func (r *roster) claim(ctx context.Context, id identity, patience time.Duration) (*engine, error) {
	if e, err := r.claimTwin(id); e != nil || err != nil {
		return e, err
	}
	for pause(ctx, patience); ; id.twin++ {
		if e, err := r.claimTwin(id); e != nil || err != nil {
			return e, err
		}
	}
}

// claimTwin returns nil if another connection owns the engine.
func (r *roster) claimTwin(id identity) (*engine, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e, err := r.find(id)
	if err != nil || e.streaming.Swap(true) {
		return nil, err
	}
	return e, nil
}

func (r *roster) release(e *engine) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e.streaming.Store(false)
	e.seenAt = time.Now()
}

// list returns an engine that is not forgotten until the caller calls unlist.
func (r *roster) list(id identity) (*engine, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e, err := r.find(id)
	if err == nil {
		e.listed = true
	}
	return e, err
}

// unlist is for an engine that is known to be gone.
func (r *roster) unlist(e *engine) {
	e.readable.Store(false)
	e.leave()
	r.mu.Lock()
	defer r.mu.Unlock()
	e.listed, e.seenAt = false, time.Now()
}

// find returns an engine, which it adds if need be.
func (r *roster) find(id identity) (*engine, error) {
	if e := r.engines[id]; e != nil {
		return e, nil
	}
	if len(r.engines) >= r.maxEngines {
		// Only the longest away makes room, because the others may be restarting.
		if away := r.awayFor(handover); len(away) > 0 {
			r.forget(slices.MinFunc(away, func(a, b *engine) int { return a.seenAt.Compare(b.seenAt) }))
		}
	}
	if len(r.engines) >= r.maxEngines {
		return nil, fmt.Errorf("it is from one engine more than -max-engines, which is %d", r.maxEngines)
	}
	observer, err := kvevents.NewObserver(r.config)
	if err != nil {
		return nil, err
	}
	about := &recording.Engine{Number: r.added, Endpoint: id.endpoint, Host: id.host, Rank: id.rank}
	r.engines[id] = &engine{identity: id, roster: r, observer: observer, about: about, seenAt: time.Now()}
	r.added++
	return r.engines[id], nil
}

// tend takes engines that stay away out of their fleets, and later drops them, until ctx ends.
func (r *roster) tend(ctx context.Context) {
	for ; ctx.Err() == nil; pause(ctx, time.Second) {
		r.mu.Lock()
		for _, e := range r.engines {
			if e.connected() {
				e.seenAt = time.Now()
			} else if time.Since(e.seenAt) >= leaveAfter {
				e.leave()
			}
		}
		for _, e := range r.awayFor(forgetAfter) {
			r.forget(e)
		}
		r.mu.Unlock()
	}
}

// awayFor returns the engines that nothing has held for so long.
func (r *roster) awayFor(d time.Duration) (away []*engine) {
	for _, e := range r.engines {
		if !e.listed && !e.connected() && time.Since(e.seenAt) > d {
			away = append(away, e)
		}
	}
	return away
}

func (r *roster) forget(e *engine) {
	e.leave()
	r.fleets.move(e.standing().fleet, traits{})
	delete(r.engines, e.identity)
}

// all returns the engines in a fixed order.
func (r *roster) all() []*engine {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.engines), func(a, b *engine) int {
		return cmp.Or(cmp.Compare(a.endpoint, b.endpoint), cmp.Compare(a.topic, b.topic),
			cmp.Compare(a.host, b.host), cmp.Compare(a.rank, b.rank), cmp.Compare(a.twin, b.twin))
	})
}
