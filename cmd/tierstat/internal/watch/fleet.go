package watch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tierstat/tierstat/kvevents"
)

const (
	// handover is how long a new connection waits for an old one with the same identity to end.
	handover = time.Second
	// forgetAfter is how long an engine's figures outlast its connection. It covers a restart.
	forgetAfter = 15 * time.Minute
)

// fleet is the engines that are followed, each with its series in the registry.
type fleet struct {
	config     kvevents.Config
	maxEngines int
	registry   prometheus.Registerer

	mu      sync.Mutex
	engines map[identity]*engine
}

// claim returns an engine that the caller owns until it calls release.
func (f *fleet) claim(ctx context.Context, id identity) (*engine, error) {
	if e, err := f.claimTwin(id); e != nil || err != nil {
		return e, err
	}
	for pause(ctx, handover); ; id.twin++ {
		if e, err := f.claimTwin(id); e != nil || err != nil {
			return e, err
		}
	}
}

// claimTwin returns nil if another connection owns the engine.
func (f *fleet) claimTwin(id identity) (e *engine, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if e = f.engines[id]; e == nil {
		if e, err = f.add(id); err != nil {
			return nil, err
		}
	}
	if e.connected.Swap(true) {
		return nil, nil
	}
	return e, nil
}

func (f *fleet) add(id identity) (*engine, error) {
	if len(f.engines) >= f.maxEngines {
		f.forgetLeftBefore(time.Now().Add(-handover))
	}
	if len(f.engines) >= f.maxEngines {
		return nil, fmt.Errorf("it is from one engine more than -max-engines, which is %d", f.maxEngines)
	}
	observer, err := kvevents.NewObserver(f.config)
	if err != nil {
		return nil, err
	}
	e := &engine{identity: id, observer: observer}
	e.collector = newEngineCollector(e)
	if err := f.registry.Register(e.collector); err != nil {
		return nil, err
	}
	f.engines[id] = e
	return e, nil
}

func (f *fleet) release(e *engine) {
	f.mu.Lock()
	defer f.mu.Unlock()
	e.connected.Store(false)
	e.leftAt = time.Now()
}

// forgetDeparted drops engines that are gone for good, such as replaced pods, until ctx ends.
func (f *fleet) forgetDeparted(ctx context.Context) {
	for ctx.Err() == nil {
		f.mu.Lock()
		f.forgetLeftBefore(time.Now().Add(-forgetAfter))
		f.mu.Unlock()
		pause(ctx, time.Minute)
	}
}

func (f *fleet) forgetLeftBefore(deadline time.Time) {
	for id, e := range f.engines {
		if !e.connected.Load() && e.leftAt.Before(deadline) {
			f.registry.Unregister(e.collector)
			delete(f.engines, id)
		}
	}
}

// all returns the engines in a fixed order.
func (f *fleet) all() []*engine {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.SortedFunc(maps.Values(f.engines), func(a, b *engine) int {
		return cmp.Or(cmp.Compare(a.endpoint, b.endpoint), cmp.Compare(a.topic, b.topic),
			cmp.Compare(a.host, b.host), cmp.Compare(a.rank, b.rank), cmp.Compare(a.twin, b.twin))
	})
}
