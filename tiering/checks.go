package tiering

import (
	"math"

	"github.com/tierstat/tierstat/internal/ledger"
	"github.com/tierstat/tierstat/internal/wide"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
)

// servedTotals is what the checks need to know of the calls of Served.
type servedTotals struct {
	ledger.Served
	// calls is those that counted, and late those that came after Finish.
	calls, late uint64
	// compared is those that gave both tokens and chunks, and conflicts those of them
	// that no size of chunk fits.
	compared, conflicts uint64
	// paired is those that had a Touch and computed chunks, and strangers those of them
	// whose computed chunks do not end as the touched ones do.
	paired, strangers uint64
	// These are the hits of the calls that fit, which give the size of a chunk.
	hitTokens, hitChunks uint64
	// tightest has the most tokens that a chunk can have, by the computed parts so far.
	tightest text
}

// drain moves the counts of from into s.
func (s *servedTotals) drain(from *servedTotals) {
	s.Requests, s.Chunks = s.Requests+from.Requests, s.Chunks+from.Chunks
	s.HitsLow, s.HitsHigh = s.HitsLow+from.HitsLow, s.HitsHigh+from.HitsHigh
	s.calls, s.late = s.calls+from.calls, s.late+from.late
	s.compared, s.conflicts = s.compared+from.compared, s.conflicts+from.conflicts
	s.paired, s.strangers = s.paired+from.paired, s.strangers+from.strangers
	s.hitTokens, s.hitChunks = s.hitTokens+from.hitTokens, s.hitChunks+from.hitChunks
	*from = servedTotals{}
}

// text is some tokens and the chunks that hold them. The last chunk may be short or left
// out, and the first may have been served in part.
type text struct{ tokens, chunks float64 }

// whole returns the fewest of its chunks that are full.
func (a text) whole() float64 { return a.chunks - 2 }

// agrees reports whether one size of chunk fits both texts.
func (a text) agrees(b text) bool {
	return a.tokens*b.whole() <= b.tokens*(a.chunks+1) && b.tokens*a.whole() <= a.tokens*(b.chunks+1)
}

// fitsHits is sharper than agrees for a hit of one chunk, such as a short system prompt.
// Chunks that hit are whole, so they have a chunk's tokens, and so many tokens are a chunk.
func (s *servedTotals) fitsHits(hit, rest, prompt text) bool {
	if rest.whole() > 0 && (s.tightest.chunks == 0 || rest.tokens*s.tightest.chunks < s.tightest.tokens*rest.whole()) {
		s.tightest = text{rest.tokens, rest.whole()}
	}
	if hit.chunks == 0 {
		return hit.tokens == 0 || hit.tokens*s.tightest.chunks < 0.95*s.tightest.tokens || s.tightest.chunks == 0
	}
	return 2*hit.tokens*(prompt.chunks+1) >= hit.chunks*prompt.tokens
}

// noteServed needs the shard's lock.
func (s *requestState) noteServed(tokens, cached int, keys []lookup.Key) {
	sh, totals, computed := s.shard, &s.shard.served, len(keys)
	totals.calls++
	touched := s.touched && s.chunks > 0
	if touched && computed > 1 {
		// One of the two calls may have a short last chunk that the other leaves out.
		if totals.paired++; keys[computed-1] != s.last[1] && keys[computed-2] != s.last[1] && keys[computed-1] != s.last[0] {
			totals.strangers++
		}
	}
	if tokens <= 0 {
		return
	}
	if touched {
		low := max(0, s.chunks-computed)
		high := low
		if computed == 0 { // The host may not report them, so the tokens have to tell.
			hits := float64(s.chunks) * float64(cached) / float64(tokens)
			low, high = int(hits), int(math.Ceil(hits))
		}
		totals.Requests, totals.Chunks = totals.Requests+1, totals.Chunks+uint64(s.chunks)
		totals.HitsLow, totals.HitsHigh = totals.HitsLow+uint64(low), totals.HitsHigh+uint64(high)
	}
	// The part that was computed is held against the whole prompt. A host that gives
	// only one of them has it held against the last request's.
	this, other := text{float64(tokens - cached), float64(computed)}, sh.lastText
	switch whole := (text{float64(tokens), float64(s.chunks)}); {
	case computed > 0 && s.touched:
		other = whole
	case touched:
		this = whole
	case computed == 0:
		return
	}
	sh.lastText = this
	hits, fits := 0, this.agrees(other)
	if touched && computed > 0 {
		hits = max(0, s.chunks-computed)
		fits = totals.fitsHits(text{float64(cached), float64(hits)}, this, other) && fits
	}
	if totals.compared++; !fits {
		totals.conflicts++
	} else if hits > 0 {
		totals.hitTokens, totals.hitChunks = totals.hitTokens+uint64(cached), totals.hitChunks+uint64(hits)
	}
}

const (
	enoughCalls        = 50
	toleratedConflicts = 0.04
	// In a cache that can fill gaps, a prompt's end need not be computed.
	toleratedStrangers = 0.98
	// A host may learn that a request was aborted before it learns what it was served.
	toleratedLate = 0.4
)

func (r *reader) writeChecks(t *MetricsTracker) {
	s := &r.served
	r.Doubt("tokens", r.conflicts.Fails(s.conflicts, s.compared, enoughCalls, toleratedConflicts))
	r.Doubt("late", r.late.Fails(s.late, s.late+s.calls, enoughCalls, toleratedLate))
	r.Cell(metrics.ServedRequests, ledger.NoTier).Total = wide.From(s.calls)
	r.GaugeIf(s.hitChunks > 0 && s.hitTokens > 0, metrics.ChunkTokens, ledger.NoTier, math.Ceil(float64(s.hitTokens)/float64(s.hitChunks)-0.1))

	s.Troubles = r.Cell(metrics.AllocationFailures, ledger.NoTier).Total.Uint64()
	for tier := 1; tier < len(t.labels); tier++ {
		for _, m := range []metrics.Metric{metrics.PromotionFailures, metrics.CascadeFailures, metrics.StoresDropped, metrics.AbandonedRetries} {
			s.Troubles += r.Cell(m, tier).Total.Uint64()
		}
	}
	for c := range len(r.tokens) / (1 + len(t.places)) {
		for tier := Device; tier <= Primary; tier++ {
			s.Unsized = s.Unsized || r.tokens[c*(1+len(t.places))+1+ledger.PlaceOf(tier)].Uint64() > 0 && !t.ledger.Has(tier)
		}
	}
	s.OtherKeys = r.strangers.Fails(s.strangers, s.paired, enoughCalls, toleratedStrangers)
	t.ledger.Write(r.Sheet, s.Served)
}
