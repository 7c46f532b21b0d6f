package load

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"
)

const (
	maxEvenSpans    = 2000
	maxFailedSpans  = 200
	maxSlowestSpans = 20
)

// TraceID identifies a request to the target and in the sampled spans.
type TraceID struct {
	run, number uint64
	// Sampled is whether the request is in the even sample, as it stands.
	Sampled bool
}

// ID returns the trace's id as 32 hexadecimal digits.
func (t TraceID) ID() string { return fmt.Sprintf("%016x%016x", t.run, t.number) }

// Parent returns the value of a W3C traceparent header.
func (t TraceID) Parent() string {
	flags := 0
	if t.Sampled {
		flags = 1
	}
	return fmt.Sprintf("00-%s-%016x-%02x", t.ID(), t.number+1, flags)
}

// Span is one sampled request.
type Span struct {
	// Start is counted from the start of the run.
	Start, Duration time.Duration
	Name, TraceID   string
	// Err is empty for a success.
	Err string
}

// sampler keeps requests from all over a run of any length: when it is full it
// drops every other one. It also keeps the slowest, and the first failures.
type sampler struct {
	run uint64
	// mask has the bits that are zero in the number of a sampled request.
	mask                  atomic.Uint64
	even, failed, slowest []Sample
}

func newSampler() *sampler { return &sampler{run: rand.Uint64() | 1} }

func (p *sampler) trace(number uint64) TraceID {
	return TraceID{p.run, number, number&p.mask.Load() == 0}
}

func (p *sampler) add(s Sample) {
	if p.trace(s.Trace.number).Sampled {
		if p.even = append(p.even, s); len(p.even) >= maxEvenSpans {
			p.mask.Store(p.mask.Load()<<1 | 1)
			p.even = slices.DeleteFunc(p.even, func(s Sample) bool { return !p.trace(s.Trace.number).Sampled })
		}
	}
	if s.Err != nil && len(p.failed) < maxFailedSpans {
		p.failed = append(p.failed, s)
	}
	if len(p.slowest) < maxSlowestSpans || s.latency() > p.slowest[maxSlowestSpans-1].latency() {
		at, _ := slices.BinarySearchFunc(p.slowest, s, func(a, b Sample) int { return cmp.Compare(b.latency(), a.latency()) })
		p.slowest = slices.Insert(p.slowest[:min(len(p.slowest), maxSlowestSpans-1)], at, s)
	}
}

func (p *sampler) spans() []Span {
	kept := slices.Concat(p.even, p.failed, p.slowest)
	slices.SortFunc(kept, func(a, b Sample) int {
		return cmp.Or(cmp.Compare(a.Planned, b.Planned), cmp.Compare(a.Trace.number, b.Trace.number))
	})
	var spans []Span
	for _, s := range slices.CompactFunc(kept, func(a, b Sample) bool { return a.Trace.number == b.Trace.number }) {
		name := Request
		if s.Err == nil {
			name = s.Origin.String()
		}
		spans = append(spans, Span{s.Planned, s.latency(), name, s.Trace.ID(), causeOf(s.Err)})
	}
	return spans
}
