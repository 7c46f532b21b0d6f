package watch

import (
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/recording"
	"github.com/tierstat/tierstat/kvevents"
)

// identity is all that tells engines apart.
type identity struct {
	// endpoint is the engine's URL, the endpoint of its events, or the file that holds them.
	endpoint string
	host     string // of an engine that connected to us
	// stream has no topic if endpoint is a URL, because such an engine is known before its events are.
	stream
	// twin counts from 0 among engines that are otherwise the same.
	twin int
}

func (id identity) peer() string {
	if id.twin > 0 {
		return id.host + "#" + strconv.Itoa(id.twin+1)
	}
	return id.host
}

func (id identity) String() string {
	parts := []string{escaped(id.endpoint)}
	if id.peer() != "" {
		parts = append(parts, "peer "+escaped(id.peer()))
	}
	if id.topic != "" {
		parts = append(parts, "topic "+escaped(id.topic))
	}
	return strings.Join(append(parts, "rank "+strconv.Itoa(id.rank)), ", ")
}

// escaped makes any bytes valid and printable, and keeps different texts different.
func escaped(text string) string {
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}

// engine is one rank of one engine, across its connections and restarts.
//
// Its figures change only through feed, miss, restart, count and leave. A recording
// is the list of those calls, which is why it gives the same figures again.
type engine struct {
	identity
	roster   *roster
	observer *kvevents.Observer

	received, replayed, missed, restarts atomic.Uint64
	// streaming is whether a session owns it, and readable whether its page was last read well.
	streaming, readable atomic.Bool

	// These are under the roster's lock.
	listed bool      // whether a target holds it
	seenAt time.Time // when it was last connected

	// These belong to the session that owns it.
	next     uint64    // the sequence number that is due
	lastTime time.Time // of the batch before that, or zero if it was not fed

	mu       sync.Mutex
	about    *recording.Engine // replaced, and never changed
	counters kvevents.Counters // the latest
	// blockTokens is from events, and sized is whether this run of the engine has told it.
	blockTokens int
	sized       bool
	fleet       *fleet // nil until it is known
	traits      traits // by which fleet was chosen
	left        bool
	collector   prometheus.Collector // nil when its labels have changed
	serial      uint64
	redactor    kvevents.Redactor
}

func (e *engine) connected() bool { return e.streaming.Load() || e.readable.Load() }

// describe changes what is known of the engine.
func (e *engine) describe(change func(*recording.Engine)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	about := *e.about
	if change(&about); about.Model != e.about.Model || about.Decodes != e.about.Decodes || string(about.Topic) != string(e.about.Topic) {
		e.about, e.collector = &about, nil
	}
}

// feed counts a batch. Its only errors are kvevents.ErrLimit.
func (e *engine) feed(batch *kvevents.Batch, kind recording.Kind) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	// The fleet must be chosen before the first block is stored.
	if !e.sized {
		if tokens := batch.BlockTokens(); tokens > 0 {
			e.blockTokens, e.sized = tokens, true
		}
	}
	e.joinFleet(true)
	err := e.observer.Observe(batch)
	e.blockTokens = e.observer.BlockTokens() // A partial block or another group's may have come first.
	if e.roster.recorder != nil {
		e.record(recording.Entry{Kind: kind, Batch: e.redactor.Append(nil, batch)})
	}
	if kind == recording.Replayed {
		e.replayed.Add(1)
	}
	e.received.Add(1)
	return err
}

// miss reports that batches were lost, and how many of them to count.
func (e *engine) miss(batches uint64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.observer.Missed()
	e.missed.Add(batches)
	e.record(recording.Entry{Kind: recording.Missed, Details: recording.Details{Batches: batches}})
}

// restart reports that the next batch is from a new run of the engine.
func (e *engine) restart() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.observer.Restarted()
	e.restarts.Add(1)
	e.next, e.lastTime, e.sized = 0, time.Time{}, false
	e.record(recording.Entry{Kind: recording.Restarted})
}

// count takes a reading of the engine's page.
func (e *engine) count(counters kvevents.Counters) {
	e.mu.Lock()
	defer e.mu.Unlock()
	// Where there are events, they show the restart.
	heard := e.received.Load() > 0
	if !heard && restartedBetween(e.counters, counters) {
		e.restarts.Add(1)
	}
	e.counters = counters
	e.joinFleet(heard)
	e.observer.SetCounters(counters)
	e.record(recording.Entry{Kind: recording.Counted, Details: recording.Details{Counters: &counters}})
}

func restartedBetween(before, after kvevents.Counters) bool {
	return after.PromptTokens < before.PromptTokens || !before.Started.IsZero() && !after.Started.Equal(before.Started)
}

// leave takes the engine out of its fleet, until it is heard of again.
func (e *engine) leave() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.left {
		e.left = true
		e.observer.LeaveFleet()
		e.record(recording.Entry{Kind: recording.Left})
	}
}

// joinFleet puts the engine in the fleet that suits what is known of it.
func (e *engine) joinFleet(heard bool) {
	traits := traitsOf(e.about, e.counters, e.blockTokens, heard)
	if traits == e.traits && !e.left {
		return
	}
	fleet := e.roster.fleets.move(e.fleet, traits)
	if fleet == nil {
		e.observer.LeaveFleet()
	} else {
		e.observer.JoinFleet(fleet.Fleet)
	}
	e.fleet, e.traits, e.left, e.collector = fleet, traits, false, nil
}

func (e *engine) record(entry recording.Entry) {
	if e.roster.recorder != nil {
		entry.Engine, entry.Serial = e.about, e.serial
		e.roster.recorder.Add(entry)
		e.serial++
	}
}

// allowFirst takes batch 1 for the first if it may be, because some publishers count from there.
func (e *engine) allowFirst(seq uint64, batch *kvevents.Batch) {
	if seq == 1 && e.next == 0 && batch.CouldBeFirst() {
		e.next = 1
	}
}

// skipTo gives up on the batches before seq.
func (e *engine) skipTo(seq uint64) {
	if seq == e.next {
		return
	}
	// Batches from before the first are not counted, because nobody was there to miss them.
	if e.received.Load() > 0 {
		e.miss(seq - e.next)
	} else {
		e.miss(0)
	}
	e.next, e.lastTime = seq, time.Time{}
}

// standing is what reports need of an engine, as of one moment.
type standing struct {
	*engine
	fleet    *fleet
	counters kvevents.Counters
	left     bool
	status   string
}

// counts reports whether the engine's own counts are known.
func (s standing) counts() bool { return s.counters.Engine != "" }

func (e *engine) standing() standing {
	e.mu.Lock()
	defer e.mu.Unlock()
	return standing{engine: e, fleet: e.fleet, counters: e.counters, left: e.left}
}
