package kvevents

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/tierstat/tierstat/internal/ledger"
	"github.com/tierstat/tierstat/internal/wide"
	"github.com/tierstat/tierstat/kvevents/internal/mirror"
	"github.com/tierstat/tierstat/metrics"
)

// Stats returns the totals so far, by the engine's clock. They have none of vLLM's
// series, and no prompt tokens unless [Observer.SetCounters] has given them.
func (o *Observer) Stats() metrics.Snapshot {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.stats()
}

func (o *Observer) stats() metrics.Snapshot {
	a := o.account
	if a == nil {
		return metrics.Snapshot{}
	}
	o.writeTokens()
	if o.hasBlocks() {
		o.writeContents()
	}
	o.writeDoubts()
	a.sheet.GaugeIf(a.blockTokens > 0, metrics.ChunkTokens, ledger.NoTier, float64(a.blockTokens))
	if engine := o.engine(); engine != a.engine {
		a.sheet.GaugeIf(false, metrics.EngineKind, ledger.NoTier, 0)
		a.sheet.Flag(metrics.EngineKind, ledger.NoTier, string(engine), true)
		a.engine = engine
	}
	end := a.start
	for _, t := range [...]time.Time{o.latestBatch, o.served.latest.Time} {
		if t.After(end) {
			end = t
		}
	}
	return a.sheet.Snapshot(a.start, end)
}

// hasBlocks reports whether an event has named a block.
func (o *Observer) hasBlocks() bool {
	return slices.ContainsFunc(o.mirror.Tiers(), func(t mirror.Tier) bool { return t.Seen })
}

// offloads reports whether an event has named a tier below the GPU.
func (o *Observer) offloads() bool {
	return slices.ContainsFunc(o.mirror.Tiers()[mirror.RAM:], func(t mirror.Tier) bool { return t.Seen })
}

// engine returns the kind of engine, or what it was last taken for.
func (o *Observer) engine() Engine {
	switch named := o.served.latest.Engine; {
	case named == VLLM || named == SGLang:
		return named
	case o.mirror.SGLang:
		return SGLang
	case o.mirror.BlockTokens > 0:
		return VLLM
	}
	return o.account.engine
}

func label(t *mirror.Tier) string {
	if t.Number() == mirror.GPU {
		return metrics.DeviceLabel
	}
	return strconv.Itoa(ledger.TierAt(t.Number())) + ":" + cmp.Or(t.Name, "primary")
}

// writeTokens writes what each tier served: by the engine's count, or else as events imply.
func (o *Observer) writeTokens() {
	a, s := o.account, &o.served
	if s.known() {
		a.sheet.Variant(metrics.PromptTokens, ledger.NoTier, metrics.DefaultClass).Total = wide.From(s.totals.prompt)
		a.sheet.Cell(metrics.PastPromptTokens, ledger.NoTier).Total = wide.From(s.pastPrompt)
	}
	for i := range o.mirror.Tiers() {
		t, tier := &o.mirror.Tiers()[i], ledger.TierAt(i)
		a.sheet.Name(tier, label(t))
		tokens, known := a.loaded[i]*uint64(a.blockTokens), t.Seen && i != mirror.GPU || a.loaded[i] > 0
		if s.known() {
			tokens, known = s.cached[i], known || s.cached[i] > 0 || i == mirror.GPU && s.latest.UnsplitTokens == 0
		}
		if known {
			a.sheet.Variant(metrics.CachedTokens, tier, metrics.DefaultClass).Total = wide.From(tokens)
		}
		if s.pastCached[i] > 0 {
			a.sheet.Cell(metrics.PastCachedTokens, tier).Total = wide.From(s.pastCached[i])
		}
		if !t.Seen {
			// Of a tier that sends no events, the ledger has nothing to write.
			bytes := float64(t.Capacity) * float64(a.blockTokens) * float64(o.config.TokenBytes)
			a.sheet.GaugeIf(t.Capacity > 0, metrics.TierCapacityChunks, tier, float64(t.Capacity))
			a.sheet.GaugeIf(bytes > 0, metrics.TierCapacityBytes, tier, bytes)
			a.sheet.Name(tier, "")
		}
	}
}

func (o *Observer) writeContents() {
	a, loaded := o.account, o.account.allLoaded()
	served := ledger.Served{Requests: a.parts, Chunks: a.computed - min(a.computed, a.generated) + loaded, HitsLow: loaded, HitsHigh: loaded, Apart: !o.offloads()}
	requests, misses := a.overlap.offsets(a.standing(o.served.totals), o.mirror.JoinedLate(), a.blockTokens)
	served.Offsets = ledger.Offsets{Requests: requests + int64(a.generated), Misses: misses + int64(a.generated), New: misses}
	for i := range o.mirror.Tiers() {
		t, tier := &o.mirror.Tiers()[i], ledger.TierAt(i)
		// Storage may be shared, or older than the engine, and then serves more than its events show.
		if served.Unsized = served.Unsized || i > mirror.RAM && a.loaded[i] > 0; t.Seen {
			blocks, capacity := o.mirror.Usage(t)
			a.ledger.SetUsage(tier, ledger.Usage{Chunks: int64(blocks), CapacityChunks: int64(capacity)})
			state, _ := o.mirror.State(t)
			a.sheet.Flag(metrics.Incomplete, tier, "", state != mirror.Complete)
		}
	}
	a.ledger.Write(a.sheet, served)
}
