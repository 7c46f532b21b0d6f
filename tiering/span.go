package tiering

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/tierstat/tierstat/internal/hist"
)

const (
	tracerName      = "github.com/tierstat/tierstat/tiering"
	requestSpanName = "tierstat.request"
	cloneSpanName   = "tierstat.request.clone"
)

// childSpan keeps its context at hand, so that no method of the host's span is
// called under a lock.
type childSpan struct {
	trace.Span
	context trace.SpanContext
}

// startSpan uses the parent's provider, so the host has nothing to configure.
// It runs the host's span processors: hold no lock.
func startSpan(parent trace.Span, name string) childSpan {
	_, span := parent.TracerProvider().Tracer(tracerName).Start(trace.ContextWithSpan(context.Background(), parent), name)
	return childSpan{span, span.SpanContext()}
}

// keepIfSlow makes d an exemplar if it is past the histogram's first bound.
func keepIfSlow(h *hist.Live, bounds []time.Duration, d time.Duration, span *trace.SpanContext) {
	if d > bounds[0] && span.IsSampled() {
		h.Keep(hist.Exemplar{Value: d, UnixNano: time.Now().UnixNano(), TraceID: span.TraceID(), SpanID: span.SpanID()})
	}
}

// requestSpan gathers a traced request's figures, under its shard's lock.
type requestSpan struct {
	childSpan
	tracker       *MetricsTracker
	began, waited time.Duration
	tiers         []spanTier
}

type spanTier struct {
	queries, hits, retries int64
	longestRetry           time.Duration
}

func (t *MetricsTracker) startRequestSpan(parent trace.Span, name string) *requestSpan {
	return &requestSpan{childSpan: startSpan(parent, name), tracker: t, began: t.now(), tiers: make([]spanTier, len(t.labels))}
}

func (r Request) traceAnswers(tier, queries, hits int, took time.Duration) {
	r.span.tiers[tier].queries += int64(queries)
	r.span.tiers[tier].hits += int64(hits)
	if r.timed {
		keepIfSlow(&r.state.shard.tallies[tier].syncDelay, hist.SyncBounds, took, &r.span.context)
	}
}

func (r Request) traceWait(tier int, delay time.Duration) {
	r.span.tiers[tier].longestRetry = max(r.span.tiers[tier].longestRetry, delay)
	keepIfSlow(&r.state.shard.tallies[tier].asyncDelay, hist.AsyncBounds, delay, &r.span.context)
}

func (s *requestSpan) scansEnded(scans []scan) {
	s.waited = s.tracker.now() - s.began
	for i := range scans {
		s.tiers[i].retries = int64(scans[i].retried.Len())
	}
}

// spanKeys are the names of one tier's attributes.
type spanKeys struct{ queries, hits, retries, retryWait attribute.Key }

func newSpanKeys(labels []string) (keys []spanKeys) {
	for _, label := range labels {
		prefix := attribute.Key("tierstat.tier." + label)
		keys = append(keys, spanKeys{prefix + ".queries", prefix + ".hits", prefix + ".retries", prefix + ".retry_wait_seconds"})
	}
	return keys
}

// end leaves out the tiers that were never asked: the SDK keeps 128 attributes.
func (s *requestSpan) end() {
	attributes := append(make([]attribute.KeyValue, 0, 1+3*min(len(s.tiers), 4)), attribute.Float64("tierstat.wait_seconds", s.waited.Seconds()))
	for i, tier := range s.tiers {
		if tier == (spanTier{}) {
			continue
		}
		keys := &s.tracker.spanKeys[i]
		attributes = append(attributes, keys.queries.Int64(tier.queries), keys.hits.Int64(tier.hits), keys.retries.Int64(tier.retries))
		if tier.longestRetry > 0 {
			attributes = append(attributes, keys.retryWait.Float64(tier.longestRetry.Seconds()))
		}
	}
	s.SetAttributes(attributes...)
	s.End()
}
