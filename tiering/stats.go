package tiering

import (
	"slices"
	"sync"
	"time"

	"github.com/tierstat/tierstat/internal/hist"
	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/internal/wide"
	"github.com/tierstat/tierstat/metrics"
)

// Stats returns everything since the tracker was made. It takes nothing from
// any other reader, so scrapes, exporters and reporters all use it.
func (t *MetricsTracker) Stats() metrics.Snapshot { return t.read(false) }

// TakeStats returns everything since the last take. Each event is in exactly
// one take, so only one reader, the host, should call it. It does not affect Stats.
func (t *MetricsTracker) TakeStats() metrics.Snapshot { return t.read(true) }

// reader gathers the tracker's parts into snapshots. Recording calls never take
// its lock, and it holds each of theirs only to copy or swap a few words.
type reader struct {
	mu sync.Mutex
	sheet
	capacities   int
	spareTallies []tally
	spareLatency [2]hist.Live
	end          int64
	taken        metrics.Snapshot
}

func (r *reader) init(t *MetricsTracker, capacities []int64) {
	r.sheet, r.capacities = newSheet(t, capacities), len(capacities)
	r.spareTallies = newTallies(len(t.labels))
	r.end = t.epoch.UnixNano()
}

func (t *MetricsTracker) read(take bool) metrics.Snapshot {
	if t == nil || t.labels == nil {
		return metrics.Snapshot{}
	}
	latencies := make([]float64, len(t.config.Tiers))
	for i, tier := range t.config.Tiers {
		if tier.Backpressure != nil {
			latencies[i] = t.storeLatency(tier.Backpressure)
		}
	}

	r := &t.reader
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readLookups(t)
	for i := range t.lanes {
		r.readPromotions(&t.lanes[i][promotion])
		r.readCascades(&t.lanes[i][cascade], latencies[i])
	}
	r.readAnswers(t) // after the lookups, so that no hit is read before its Touch
	r.cell(metrics.AllocationFailures, Primary).Total = wide.From(t.allocationFailures.Load())
	for kind := range t.misuses {
		r.variant(metrics.Misuse, Primary, kind).Total = wide.From(t.misuses[kind].Load())
	}

	r.end = max(r.end, time.Now().UnixNano()) // takes stay in order if the wall clock steps back
	total := metrics.Snapshot(series.NewSet(r.ids, slices.Clone(r.cells), t.epoch.UnixNano(), r.end))
	if !take {
		return total
	}
	since := total.Minus(r.taken)
	r.taken = total
	return since
}

func (r *reader) readLookups(t *MetricsTracker) {
	for i := range t.shards.all {
		sh := t.shards.all[i].Load()
		if sh == nil {
			continue
		}
		r.spareTallies = sh.swapTallies(r.spareTallies)
		for tier := range r.spareTallies {
			tally := &r.spareTallies[tier]
			if tally.queries == 0 && tally.abandoned == 0 {
				continue
			}
			r.cell(metrics.ChunkQueries, tier).Total.Add(tally.queries)
			r.cell(metrics.ChunkHits, tier).Total.Add(tally.hits)
			r.cell(metrics.AbandonedRetries, tier).Total.Add(tally.abandoned)
			tally.queries, tally.hits, tally.abandoned = 0, 0, 0
			drain(&tally.syncDelay, r.cell(metrics.LookupSyncDelay, tier))
			drain(&tally.asyncDelay, r.cell(metrics.LookupAsyncDelay, tier))
		}
	}
}

func (r *reader) readPromotions(l *lane) {
	r.readLane(l, metrics.ReadBytes, metrics.ReadTime, metrics.PromotionFailures, metrics.ActivePromotions, metrics.PrimaryWriteUsage)
	for result := range r.spareLatency {
		drain(&r.spareLatency[result], r.variant(metrics.PromotionLatency, l.tier, result))
	}
}

func (r *reader) readCascades(l *lane, storeLatency float64) {
	totals := r.readLane(l, metrics.WriteBytes, metrics.WriteTime, metrics.CascadeFailures, metrics.ActiveCascades, metrics.PrimaryReadUsage)
	r.cell(metrics.StoresDropped, l.tier).Total = totals.storesDropped
	r.cell(metrics.ChunksDropped, l.tier).Total = totals.chunksDropped
	if l.detector != nil {
		r.cell(metrics.StoreLatency, l.tier).Gauge = storeLatency
	}
}

func (r *reader) readLane(l *lane, bytes, transferTime, failures, active, usage metrics.Metric) laneTotals {
	totals, oldest := l.read(&r.spareLatency)
	r.cell(bytes, l.tier).Total = totals.bytes
	r.cell(transferTime, l.tier).Total = totals.transferTime
	r.cell(failures, l.tier).Total = wide.From(totals.failures)
	r.cell(active, l.tier).Gauge = float64(totals.inFlight)
	r.variant(metrics.OldestJobAge, l.tier, int(l.direction)).Gauge = oldest.Seconds()
	if primaryChunks := l.tracker.config.PrimaryChunks; primaryChunks > 0 {
		r.cell(usage, l.tier).Gauge = float64(totals.pinned) / float64(primaryChunks)
	}
	return totals
}

func (r *reader) readAnswers(t *MetricsTracker) {
	curve := t.curve.Totals()
	r.cell(metrics.RequestedChunks, Primary).Total = wide.From(curve.Requested)
	for i, misses := range curve.Misses[:r.capacities] {
		r.variant(metrics.CapacityMisses, Primary, i).Total = wide.From(misses)
	}
	for tier := 1; tier < len(t.labels); tier++ {
		for fate, chunks := range t.outcomes.read(tier) {
			r.variant(metrics.PromotedChunks, tier, fate).Total = wide.From(chunks)
		}
	}
}

func drain(from *hist.Live, into *series.Cell) { into.Histogram = from.DrainInto(into.Histogram) }
