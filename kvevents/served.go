package kvevents

import (
	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/internal/wide"
	"github.com/tierstat/tierstat/metrics"
)

// SetCounters gives the observer the engine's own counts.
func (o *Observer) SetCounters(c Counters) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.counters = c
}

func (o *Observer) withCounters(s metrics.Snapshot) metrics.Snapshot {
	c := o.counters
	if c.Time.IsZero() {
		return s
	}
	cells := map[series.ID]series.Cell{{Metric: uint8(metrics.PromptTokens), Variant: metrics.DefaultClass}: {Total: wide.From(c.PromptTokens)}}
	for tier, tokens := range map[string]uint64{"device": c.DeviceTokens + c.UnsplitTokens, "0:primary": c.HostTokens + c.ExternalTokens, "1:storage": c.StorageTokens + c.PeerTokens} {
		cells[series.ID{Metric: uint8(metrics.CachedTokens), Tier: tier, Variant: metrics.DefaultClass}] = series.Cell{Total: wide.From(tokens)}
	}
	return metrics.Snapshot(series.Set(s).Map(func(id series.ID) (series.ID, bool) { return id, id.Metric != uint8(metrics.CachedTokens) }).With(cells))
}
