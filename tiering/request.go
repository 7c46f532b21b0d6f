package tiering

import (
	"context"
	"math"
	"math/rand/v2"

	"go.opentelemetry.io/otel/trace"

	"github.com/tierstat/tierstat/internal/sample"
)

// Request records one inference request. It is a small value, safe to copy and
// to use from several goroutines. The zero Request does nothing.
type Request struct {
	state *requestState
	// generation is the state's when this request began. States are reused, so
	// a request whose generation has passed is finished.
	generation uint64
	span       *requestSpan // nil unless the request is traced
	timed      bool
}

// requestState belongs to one shard for life, whose lock guards all the rest.
type requestState struct {
	shard      *shard
	generation uint64
	scans      []scan // of each tier
	allocated  bool
	touched    bool
	served     bool
	// history has a bit for each earlier generation, the latest lowest: whether it was served.
	history uint64
	touch
}

func newRequestState(sh *shard) *requestState {
	s := &requestState{shard: sh, scans: make([]scan, len(sh.tracker.labels))}
	for i := range s.scans {
		s.scans[i] = scan{seen: sh.tables.NewSet()}
	}
	return s
}

// NewRequest begins a request. If ctx holds a recording span, the request
// leaves a child span when it finishes. A request that is never finished is
// ordinary garbage.
func (t *MetricsTracker) NewRequest(ctx context.Context) Request {
	if !t.on() {
		return Request{}
	}
	state := t.shards.pick().borrowState()
	r := Request{state: state, generation: state.generation}
	r.timed = t.config.TimeOneIn <= 1 || t.chooseTimed()
	if trace.SpanFromContext(ctx).IsRecording() {
		r.span = t.startRequestSpan(ctx, requestSpanName)
	}
	return r
}

// chooseTimed is random on the real clock. On the host's it follows the order of
// the requests, so that a simulation repeats exactly.
func (t *MetricsTracker) chooseTimed() bool {
	if t.clock.host == nil {
		return rand.N(t.config.TimeOneIn) == 0
	}
	return sample.Hash(t.requests.Add(1)) < math.MaxUint64/uint64(t.config.TimeOneIn)
}

// Timed reports whether the request's lookups feed the delay histograms. If
// not, the host may skip its clock reads and pass zero durations.
func (r Request) Timed() bool { return r.timed }

// Allocated reports that the request has its memory. Later lookups record
// nothing, and retries that are still open count as abandoned.
func (r Request) Allocated() {
	s := r.state
	if s == nil {
		return
	}
	s.shard.mu.Lock()
	if r.scanning() {
		r.endScans()
		s.allocated = true
	}
	s.shard.mu.Unlock()
}

// Finish ends the request, whether it completed or was aborted. It implies
// Allocated, and is safe to repeat.
func (r Request) Finish() {
	s := r.state
	if s == nil {
		return
	}
	s.shard.lockNoting()
	if r.finished() {
		s.shard.mu.Unlock()
		return
	}
	if !s.allocated {
		r.endScans()
	}
	s.generation++
	if s.history <<= 1; s.served {
		s.history |= 1
	}
	s.allocated, s.touched, s.served = false, false, false
	s.shard.mu.Unlock()
	s.shard.returnState(s)
	if r.span != nil {
		r.span.end()
	}
}

// Clone copies the request for a trial such as preemption. Keys already counted
// stay counted, open retries stay open, and Timed, Touch and Served carry over.
// From then on the two are independent, and each needs its own Finish.
func (r Request) Clone() Request {
	s := r.state
	if s == nil {
		return r
	}
	copied := s.shard.borrowState()
	s.shard.mu.Lock()
	if r.finished() {
		s.shard.mu.Unlock()
		s.shard.returnState(copied)
		return r
	}
	copied.allocated, copied.touched, copied.served = s.allocated, s.touched, s.served
	copied.touch = s.touch
	for i := range s.scans {
		copied.scans[i].copyFrom(&s.scans[i])
	}
	s.shard.mu.Unlock()
	clone := Request{state: copied, generation: copied.generation, timed: r.timed}
	if r.span != nil {
		clone.span = s.shard.tracker.startRequestSpan(r.span.asParent(), cloneSpanName)
	}
	return clone
}

// The methods below need the shard's lock.

func (r Request) finished() bool { return r.generation != r.state.generation }

func (r Request) scanning() bool { return !r.finished() && !r.state.allocated }

func (r Request) endScans() {
	s := r.state
	if r.span != nil {
		r.span.scansEnded(s.scans)
	}
	for i := range s.scans {
		scan := &s.scans[i]
		if scan.open > 0 {
			s.shard.tallies[i].abandoned += uint64(scan.open)
		}
		scan.reset()
	}
}
