package load

import (
	"sync"
	"time"
)

// The operations, besides one for each [Origin].
const (
	// Request is every request, from its planned start to its end.
	Request = "request"
	// StartDelay and Service are the two parts of a request in an open loop:
	// before its actual start, and after.
	StartDelay = "start_delay"
	Service    = "service"
)

// Origin is the deepest tier that a request's cached prefix came from.
type Origin uint8

// The origins.
const (
	Primary Origin = iota
	Disk
	Uncached
	origins
)

// String returns the name of the origin's operation.
func (o Origin) String() string {
	return [origins]string{"request_from_primary", "request_from_disk", "request_uncached"}[o]
}

// Sample is one request. Its times are in order, and counted from the start of
// the run.
type Sample struct {
	Planned, Started, Ended time.Duration
	// Unsent marks a request that was given up before it could start.
	Unsent bool
	Trace  TraceID
	Origin Origin
	Err    error
}

func (s Sample) latency() time.Duration { return s.Ended - s.Planned }

// Operation is one kind of request, or one part of each.
type Operation struct {
	Name string
	Stats
}

// Result is all that was measured.
type Result struct {
	Start    time.Time
	Elapsed  time.Duration
	OpenLoop bool
	// Total is the [Request] operation.
	Total Stats
	// Operations starts with Request, and leaves out others that never happened.
	Operations []Operation
	History    []Second
	Failures   []Failure
	Spans      []Span
}

// Empty reports whether no request succeeded.
func (r Result) Empty() bool { return r.Total.Requests == r.Total.Failures }

// Recorder takes samples from any number of goroutines.
type Recorder struct {
	openLoop bool

	mu                         sync.Mutex
	finished                   bool
	total, startDelay, service *latencies
	byOrigin                   [origins]*latencies
	history                    history
	failures                   failures
	sampler                    *sampler
}

// NewRecorder returns an empty recorder.
func NewRecorder(openLoop bool) *Recorder {
	r := &Recorder{
		openLoop: openLoop,
		total:    newLatencies(), startDelay: newLatencies(), service: newLatencies(),
		history: newHistory(), failures: failures{}, sampler: newSampler(),
	}
	for i := range r.byOrigin {
		r.byOrigin[i] = newLatencies()
	}
	return r
}

// Trace returns the identity of the run's request with the given number.
func (r *Recorder) Trace(number uint64) TraceID { return r.sampler.trace(number) }

// Record adds a request, unless the recorder has finished.
func (r *Recorder) Record(s Sample) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.finished {
		return
	}
	failed := s.Err != nil
	r.total.add(s.latency(), failed)
	if failed {
		r.failures.add(s.Err, s.Ended)
	} else {
		r.byOrigin[s.Origin].add(s.latency(), false)
	}
	if r.openLoop {
		r.startDelay.add(s.Started-s.Planned, s.Unsent)
		if !s.Unsent {
			r.service.add(s.Ended-s.Started, failed)
		}
	}
	r.history.add(s)
	r.sampler.add(s)
}

// Counts returns the requests so far, and how many of them failed.
func (r *Recorder) Counts() (requests, failures int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.total.count(), r.total.failures
}

// Failures returns the failures so far, the commonest cause first.
func (r *Recorder) Failures() []Failure {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failures.list()
}

// Finish ends the run that began at start. Call it once.
func (r *Recorder) Finish(start time.Time) Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finished = true
	elapsed := time.Since(start)
	total := r.total.stats(elapsed)
	operations := []Operation{{Request, total}}
	include := func(name string, l *latencies) {
		if l.count() > 0 {
			operations = append(operations, Operation{name, l.stats(elapsed)})
		}
	}
	for origin, l := range r.byOrigin {
		include(Origin(origin).String(), l)
	}
	include(StartDelay, r.startDelay)
	include(Service, r.service)
	return Result{start, elapsed, r.openLoop, total, operations, r.history.finish(elapsed), r.failures.list(), r.sampler.spans()}
}
