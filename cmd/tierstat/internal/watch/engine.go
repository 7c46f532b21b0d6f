package watch

import (
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tierstat/tierstat/kvevents"
)

// identity is all that tells engines apart.
type identity struct {
	endpoint string
	host     string // of an engine that connected to us
	stream
	// twin counts from 0 among engines that are otherwise the same.
	twin int
}

func (id identity) labels() prometheus.Labels {
	peer := id.host
	if id.twin > 0 {
		peer += "#" + strconv.Itoa(id.twin+1)
	}
	// Quoting makes any bytes valid and printable, and keeps different topics different.
	topic := strconv.Quote(id.topic)
	return prometheus.Labels{"endpoint": id.endpoint, "peer": peer, "topic": topic[1 : len(topic)-1], "rank": strconv.Itoa(id.rank)}
}

func (id identity) String() string {
	labels := id.labels()
	parts := []string{id.endpoint}
	for _, name := range []string{"peer", "topic", "rank"} {
		if labels[name] != "" {
			parts = append(parts, name+" "+labels[name])
		}
	}
	return strings.Join(parts, ", ")
}

// engine is one rank of one engine, across its connections and restarts.
type engine struct {
	identity
	observer  *kvevents.Observer
	collector prometheus.Collector

	// connected is whether a session owns it. It changes under the fleet's lock, as does leftAt.
	connected atomic.Bool
	leftAt    time.Time

	received, replayed, missed, restarts atomic.Uint64

	// These belong to the session that owns it.
	next          uint64    // the sequence number that is due
	lastTime      time.Time // of the batch before that, or zero if it was not fed
	skippedBefore uint64    // the session's count of bad messages at that batch
}

func (e *engine) restart() {
	e.observer.Restarted()
	e.restarts.Add(1)
	e.next, e.lastTime = 0, time.Time{}
}

// skipTo gives up on the batches before seq.
func (e *engine) skipTo(seq uint64) {
	if seq == e.next {
		return
	}
	e.observer.Missed()
	// Batches from before the first are not counted, because nobody was there to miss them.
	if e.received.Load() > 0 {
		e.missed.Add(seq - e.next)
	}
	e.next, e.lastTime = seq, time.Time{}
}
