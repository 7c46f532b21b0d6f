package tiering

import (
	"context"
	"reflect"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/tierstat/tierstat/internal/hist"
	"github.com/tierstat/tierstat/internal/ledger"
	"github.com/tierstat/tierstat/metrics"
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

// providedTracer is a tracer and the provider that gave it.
type providedTracer struct {
	trace.Tracer
	provider trace.TracerProvider
}

// tracerOf uses the parent's provider, so the host has nothing to configure. It
// remembers the last answer, because asking a provider takes a lock.
func (t *MetricsTracker) tracerOf(parent trace.Span) trace.Tracer {
	provider := parent.TracerProvider()
	if last := t.tracer.Load(); last != nil && last.provider == provider {
		return last.Tracer
	}
	tracer := provider.Tracer(tracerName)
	if reflect.TypeOf(provider).Kind() == reflect.Pointer { // Comparing another kind may panic.
		t.tracer.Store(&providedTracer{tracer, provider})
	}
	return tracer
}

// startSpan begins a child of the span in ctx. It runs the host's span
// processors, so the caller holds no lock.
func (t *MetricsTracker) startSpan(ctx context.Context, name string) childSpan {
	_, span := t.tracerOf(trace.SpanFromContext(ctx)).Start(ctx, name)
	return childSpan{span, span.SpanContext()}
}

func (s *childSpan) asParent() context.Context {
	return trace.ContextWithSpan(context.Background(), s.Span)
}

// An observation in its histogram's first bucket is too quick to need an exemplar.
var (
	slowLookup    = metrics.LookupSyncDelay.Describe().Bounds[0]
	slowRetry     = metrics.LookupAsyncDelay.Describe().Bounds[0]
	slowPromotion = metrics.PromotionLatency.Describe().Bounds[0]
)

// keepIfSlow makes d an exemplar if it is past the histogram's first bound.
func keepIfSlow(h *hist.Live, firstBound, d time.Duration, span *trace.SpanContext) {
	if d > firstBound && span.IsSampled() {
		keep(h, d, time.Now().UnixNano(), span)
	}
}

func keep(h *hist.Live, d time.Duration, unixNano int64, span *trace.SpanContext) {
	h.Keep(hist.Exemplar{Value: d, UnixNano: unixNano, TraceID: span.TraceID(), SpanID: span.SpanID()})
}

// requestSpan gathers a traced request's figures, under its shard's lock.
type requestSpan struct {
	childSpan
	tracker       *MetricsTracker
	began, waited time.Duration
	tiers         []spanTier  // of each place
	fewTiers      [3]spanTier // spares an allocation
	firstSlow     int64       // in Unix nanoseconds
	class         string      // empty until Served
	promptTokens  int64
}

type spanTier struct {
	queries, hits, retries int64
	cachedTokens           int64
	longestRetry           time.Duration
}

func (t *MetricsTracker) startRequestSpan(ctx context.Context, name string) *requestSpan {
	s := &requestSpan{childSpan: t.startSpan(ctx, name), tracker: t, began: t.now()}
	s.tiers = append(s.fewTiers[:0], make([]spanTier, len(t.places))...)
	return s
}

func (s *requestSpan) count(tier, queries, hits int) {
	s.tiers[ledger.PlaceOf(tier)].queries += int64(queries)
	s.tiers[ledger.PlaceOf(tier)].hits += int64(hits)
}

// traceAnswers gives all of a request's slow lookups the time of its first, to spare clock reads.
func (r Request) traceAnswers(tier, queries, hits int, took time.Duration) {
	s := r.span
	if s.count(tier, queries, hits); r.timed && took > slowLookup && s.context.IsSampled() {
		if s.firstSlow == 0 {
			s.firstSlow = time.Now().UnixNano()
		}
		keep(&r.state.shard.tallies[tier].syncDelay, took, s.firstSlow, &s.context)
	}
}

func (r Request) traceWait(tier int, delay time.Duration) {
	r.span.tiers[ledger.PlaceOf(tier)].longestRetry = max(r.span.tiers[ledger.PlaceOf(tier)].longestRetry, delay)
	keepIfSlow(&r.state.shard.tallies[tier].asyncDelay, slowRetry, delay, &r.span.context)
}

func (s *requestSpan) scansEnded(scans []scan) {
	s.waited = max(0, s.tracker.now()-s.began)
	for i := range scans {
		s.tiers[ledger.PlaceOf(i)].retries = int64(scans[i].retries)
	}
}

// spanKeys are the names of one tier's attributes.
type spanKeys struct{ queries, hits, retries, retryWait, cachedTokens attribute.Key }

func newSpanKeys(labels []string) (keys []spanKeys) {
	for _, label := range labels {
		prefix := attribute.Key("tierstat.tier." + label)
		keys = append(keys, spanKeys{prefix + ".queries", prefix + ".hits", prefix + ".retries", prefix + ".retry_wait_seconds", prefix + ".cached_tokens"})
	}
	return keys
}

// end leaves out the tiers that were never asked: the SDK keeps 128 attributes.
func (s *requestSpan) end() {
	attributes := append(make([]attribute.KeyValue, 0, s.likelyAttributes()), attribute.Float64("tierstat.wait_seconds", s.waited.Seconds()))
	cached := int64(0)
	for i, tier := range s.tiers {
		keys := &s.tracker.spanKeys[i]
		if tier.queries > 0 || tier.retries > 0 {
			attributes = append(attributes, keys.queries.Int64(tier.queries), keys.hits.Int64(tier.hits), keys.retries.Int64(tier.retries))
		}
		if tier.longestRetry > 0 {
			attributes = append(attributes, keys.retryWait.Float64(tier.longestRetry.Seconds()))
		}
		if cached += tier.cachedTokens; tier.cachedTokens > 0 {
			attributes = append(attributes, keys.cachedTokens.Int64(tier.cachedTokens))
		}
	}
	if s.class != "" {
		attributes = append(attributes, attribute.String("tierstat.class", s.class), attribute.Int64("tierstat.prompt_tokens", s.promptTokens), attribute.Int64("tierstat.cached_tokens", cached))
	}
	if s.promptTokens > 0 {
		attributes = append(attributes, attribute.Float64("tierstat.hit_rate", float64(cached)/float64(s.promptTokens)))
	}
	s.SetAttributes(attributes...)
	s.End()
}

// likelyAttributes sizes the list of attributes, which is most of a span's memory.
func (s *requestSpan) likelyAttributes() int {
	n := 1 + 3*min(len(s.tiers)-1, 4)
	if s.class != "" {
		n += 4 + min(len(s.tiers), 4)
	}
	return n
}
