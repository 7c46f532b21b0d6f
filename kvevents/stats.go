package kvevents

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/internal/wide"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

// Stats returns the totals so far, by the engine's clock. They have no prompt
// tokens and none of vLLM's series, because events cannot tell them.
func (o *Observer) Stats() metrics.Snapshot {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.withCounters(o.stats())
}

func (o *Observer) stats() metrics.Snapshot {
	if o.tracker == nil {
		return metrics.Snapshot{}
	}
	labels := map[string]string{"": ""} // from the tracker's to ours
	own := map[series.ID]series.Cell{}
	for _, t := range o.tiers {
		if t.seen {
			o.tracker.SetUsage(t.number, t.usage())
			labels[t.labelAs(spareType)] = t.label()
			var incomplete series.Cell
			if t.inDoubt() {
				incomplete.Gauge = 1
			}
			own[series.ID{Metric: uint8(metrics.Incomplete), Tier: t.label()}] = incomplete
		}
	}
	if o.layout.blockTokens > 0 {
		own[series.ID{Metric: uint8(metrics.ChunkTokens)}] = series.Cell{Gauge: float64(o.layout.blockTokens)}
	}
	if o.computedAfterWipe > 0 {
		own[series.ID{Metric: uint8(metrics.ComputedChunks), Variant: "cleared"}] = series.Cell{Total: wide.From(o.computedAfterWipe)}
	}
	known := series.Set(o.tracker.Stats()).Map(func(id series.ID) (series.ID, bool) {
		label, seen := labels[id.Tier]
		id.Tier = label
		return id, seen && o.eventsTell(id)
	})
	return metrics.Snapshot(known.With(own))
}

func (o *Observer) eventsTell(id series.ID) bool {
	switch metrics.Metric(id.Metric) {
	case metrics.RequestedChunks, metrics.CapacityRequests, metrics.CapacityMisses, metrics.CapacityFilled, metrics.ComputedChunks,
		metrics.StoredChunks, metrics.Clears, metrics.EvictionAge, metrics.TierChunks, metrics.TierCapacityChunks:
		return true
	case metrics.CachedTokens:
		return id.Tier != metrics.DeviceLabel
	case metrics.LostChunks:
		return id.Variant == "evicted"
	case metrics.TierBytes, metrics.TierCapacityBytes:
		return o.blockBytes() > 0
	}
	return false
}

func (t *tier) inDoubt() bool { return t.incomplete || t.reset != nil }

func (t *tier) usage() tiering.Usage {
	usage := tiering.Usage{Chunks: int64(t.held.len)}
	if t.reset != nil {
		usage.Chunks = int64(t.remembered()) // as it was, until events show a wipe
	}
	if t.evicts && !t.inDoubt() {
		usage.CapacityChunks = int64(t.peak)
	}
	return usage
}

// String prints the table of [Observer.Stats], after lines that say how to read it.
func (o *Observer) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	stats := o.withCounters(o.stats())
	var out strings.Builder
	if lacked, tokens := stats.Requested(), o.layout.blockTokens; lacked > 0 && tokens > 0 {
		fmt.Fprintf(&out, "The GPU lacked %s blocks of %d tokens, and ", humanize.Comma(int64(lacked)), tokens)
		if slices.ContainsFunc(o.lowerTiers(), func(t *tier) bool { return t.seen }) {
			fmt.Fprintf(&out, "%.1f%% of them were loaded from a lower tier.\n", 100*stats.Value(metrics.CachedTokens)/float64(lacked)/float64(tokens))
		} else {
			out.WriteString("no lower tier has announced any.\n")
		}
		out.WriteString("Below, a chunk is a block, and the curve's shares are of those blocks too: events do not show hits on the GPU.\n")
	}
	if g := o.layout.group; g.hybrid {
		kind := "its first"
		if g.final {
			kind = "a full-attention"
		}
		fmt.Fprintf(&out, "The model is hybrid. Only KV cache group %d, %s group, is counted; the others need space too.\n", g.index, kind)
	}
	for _, t := range o.tiers {
		switch {
		case !t.seen:
		case t.incomplete:
			fmt.Fprintf(&out, "The figures are incomplete until %+q has turned over: it may hold blocks whose events were not seen.\n", t.label())
		case t.reset != nil:
			fmt.Fprintf(&out, "The figures are incomplete until events show whether %+q survived the engine's reset.\n", t.label())
		}
	}
	return out.String() + "\n" + stats.String()
}
