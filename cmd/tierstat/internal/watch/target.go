package watch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/enginepage"
	"github.com/tierstat/tierstat/cmd/tierstat/internal/recording"
	"github.com/tierstat/tierstat/kvevents"
)

const (
	// lastReadPatience is how long the reading for the last tables may take.
	lastReadPatience = time.Second
	// Counters that begin again maxRestarts times, each within restartWindow of the last, are not one engine's.
	maxRestarts, restartWindow = 3, time.Minute
	// startJitter is how far two readings of one process's start may differ.
	startJitter = time.Second
)

var errBalanced = errors.New("its counters keep going back, as behind a load balancer; give each engine's own address, or use dns+http://")

// target follows one engine by its URL: it reads the page, and connects to the events of each rank there.
type target struct {
	engineURL
	*watcher
	client *enginepage.Client
	// tried is closed once the page has been asked for, and the ranks are known if they can be.
	tried chan struct{}

	// These belong to follow.
	last        kvevents.Counters // of the lowest rank
	restarts    int               // in a row
	restartedAt time.Time
	hangUps     map[endpoint]context.CancelFunc
	sessions    sync.WaitGroup

	mu      sync.Mutex
	engines map[int]*engine // by rank
	trouble error           // with the page, or nil
}

func (w *watcher) newTarget(u engineURL) *target {
	dial := func(ctx context.Context) (net.Conn, error) {
		return w.dialer.DialContext(ctx, "tcp", u.address().place)
	}
	return &target{
		engineURL: u, watcher: w, client: enginepage.NewClient(u.page, dial),
		tried: make(chan struct{}), hangUps: map[endpoint]context.CancelFunc{}, engines: map[int]*engine{},
	}
}

// follow runs until ctx ends. Unless all of watch is stopping, the engine is then gone.
func (t *target) follow(ctx context.Context) {
	defer t.client.Close()
	// A publisher keeps nothing for those who are not subscribed, so that cannot wait for a slow page.
	t.subscribe(ctx, []int{0})
	t.read(ctx)
	close(t.tried)
	for pause(ctx, t.poll); ctx.Err() == nil; pause(ctx, t.poll) {
		t.read(ctx)
	}
	t.sessions.Wait()
	if t.stopping() {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastReadPatience)
		defer cancel()
		if page, err := t.client.Read(last); err == nil {
			_ = t.take(page) // The tables then show the reading before.
		}
		return
	}
	t.keepRanks(nil)
	t.targets.remove(t.String())
}

func (t *target) read(ctx context.Context) {
	page, err := t.client.Read(ctx)
	if ctx.Err() != nil {
		return
	}
	if err == nil {
		err = t.take(page)
		t.subscribe(ctx, t.ranks())
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.engines {
		e.readable.Store(err == nil)
	}
	switch {
	case err != nil && (t.trouble == nil || t.trouble.Error() != err.Error()):
		t.note("cannot read its /metrics: " + err.Error())
	case err == nil && t.trouble != nil:
		t.note("its /metrics can be read again")
	}
	t.trouble = err
}

func (t *target) note(text string) { t.log.about(t.String(), text) }

// take gives each rank its counters.
func (t *target) take(page enginepage.Page) error {
	ranks := slices.Sorted(maps.Keys(page.Ranks))
	lowest := page.Ranks[ranks[0]]
	if lowest.Started.Sub(t.last.Started).Abs() <= startJitter {
		lowest.Started = t.last.Started
	}
	if err := t.checkRestarts(lowest); err != nil {
		return err
	}
	t.keepRanks(ranks)
	for _, rank := range ranks {
		e, err := t.roster.list(identity{endpoint: t.String(), stream: stream{rank: rank}})
		if err != nil {
			return err
		}
		t.mu.Lock()
		t.engines[rank] = e
		t.mu.Unlock()
		counters := page.Ranks[rank]
		counters.Time, counters.Started = time.Now().Round(0), lowest.Started
		e.describe(func(about *recording.Engine) { about.Model, about.Decodes = page.Model, page.Decodes })
		e.readable.Store(true)
		e.count(counters)
	}
	return nil
}

// checkRestarts refuses readings that jump about, as each jump would count an engine's whole past again.
func (t *target) checkRestarts(counters kvevents.Counters) error {
	restarted := restartedBetween(t.last, counters)
	if t.last = counters; time.Since(t.restartedAt) > restartWindow {
		t.restarts = 0
	}
	if restarted {
		t.restarts, t.restartedAt = t.restarts+1, time.Now()
	}
	if t.restarts >= maxRestarts {
		return errBalanced
	}
	if restarted {
		t.note("it has restarted; its totals here go on")
	}
	return nil
}

// keepRanks lets all other ranks go.
func (t *target) keepRanks(ranks []int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for rank, e := range t.engines {
		if _, kept := slices.BinarySearch(ranks, rank); !kept {
			t.roster.unlist(e)
			delete(t.engines, rank)
		}
	}
}

func (t *target) ranks() []int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Sorted(maps.Keys(t.engines))
}

// subscribe connects to the events of these ranks, and of no others.
func (t *target) subscribe(ctx context.Context, ranks []int) {
	if len(ranks) == 0 {
		return
	}
	wanted := map[endpoint]bool{}
	for _, rank := range ranks {
		if e, found := t.eventsOf(rank, ranks[0]); found {
			wanted[e] = true
		}
	}
	if t.eventPort > 0 && t.replay.port > 0 && max(t.replay.port-t.eventPort, t.eventPort-t.replay.port) < len(ranks) {
		t.note(fmt.Sprintf("with %d ranks, -replay %d clashes with the ports of its events; %s", len(ranks), t.replay.port, howToMoveReplay))
	}
	for e, hangUp := range t.hangUps {
		if !wanted[e] {
			hangUp()
			delete(t.hangUps, e)
		}
	}
	for e := range wanted {
		// It may be followed already, also for another engine.
		s := &source{endpoint: e, watcher: t.watcher, target: t}
		if !t.sources.add(s.String(), s) {
			continue
		}
		ctx, hangUp := context.WithCancel(ctx)
		t.hangUps[e] = hangUp
		t.sessions.Go(func() {
			if s.connect(ctx); !t.stopping() {
				t.sources.remove(s.String())
			}
		})
	}
}

// identify returns the engine that publishes as rank. It waits for the first reading of the page.
func (t *target) identify(ctx context.Context, rank int) identity {
	select {
	case <-t.tried:
	case <-ctx.Done():
	}
	// Replicas that run on their own may be numbered in one place and not in the other.
	if ranks := t.ranks(); len(ranks) == 1 {
		rank = ranks[0]
	}
	return identity{endpoint: t.String(), stream: stream{rank: rank}}
}

// state says how the page was last read. Both results are zero before the first try.
func (t *target) state() (kind kvevents.Engine, trouble error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.engines {
		return e.standing().counters.Engine, t.trouble
	}
	return "", t.trouble
}
