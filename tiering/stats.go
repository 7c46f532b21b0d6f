package tiering

import (
	"sync"
	"time"

	"github.com/tierstat/tierstat/internal/hist"
	"github.com/tierstat/tierstat/internal/ledger"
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
	*ledger.Sheet
	end   time.Time
	taken metrics.Snapshot

	// These are the sums of what the shards have counted outside their tallies.
	served servedTotals
	tokens []wide.Uint // of each class in turn: its prompt tokens, then the cached ones of each place

	conflicts, late, strangers ledger.Ratio

	// These are empty between reads, when they are traded for the parts' own.
	spareTallies []tally
	spareLatency [2]hist.Live
}

func (r *reader) init(t *MetricsTracker) {
	r.Sheet, r.end, r.spareTallies = ledger.NewSheet(t.places), t.clock.start(), newTallies(len(t.labels))
	for tier := range t.labels {
		r.addTally(&tally{}, tier) // Idle tallies are skipped later, and their series exist from the start.
	}
}

func (t *MetricsTracker) read(take bool) metrics.Snapshot {
	if !t.on() {
		return metrics.Snapshot{}
	}
	// Detectors and the clock may be the host's code, so they run before the lock is taken.
	latencies := make([]float64, len(t.config.Tiers))
	for i, tier := range t.config.Tiers {
		if tier.Backpressure != nil {
			latencies[i] = t.lanes[i][cascade].storeLatency()
		}
	}
	end := t.windowEnd()

	r := &t.reader
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readShards(t)
	for i := range t.lanes {
		r.readPromotions(&t.lanes[i][promotion])
		r.readCascades(&t.lanes[i][cascade], latencies[i])
	}
	r.readDevice(t)
	r.Cell(metrics.AllocationFailures, ledger.NoTier).Total = wide.From(t.allocationFailures.Load())
	r.writeChecks(t)
	for kind, count := range t.misuses {
		r.Variant(metrics.Misuse, ledger.NoTier, string(kind)).Total = wide.From(count.Load())
	}

	if end.After(r.end) { // Takes stay in order if the clock steps back.
		r.end = end
	}
	total := r.Snapshot(t.clock.start(), r.end)
	if !take {
		return total
	}
	since := total.Minus(r.taken)
	r.taken = total
	return since
}

func (r *reader) readShards(t *MetricsTracker) {
	classes := t.classes.known.Load().all
	width := 1 + len(t.places)
	r.tokens = append(r.tokens, make([]wide.Uint, len(classes)*width-len(r.tokens))...)
	for i := range t.shards.all {
		sh := t.shards.all[i].Load()
		if sh == nil {
			continue
		}
		sh.mu.Lock()
		r.spareTallies, sh.tallies = sh.tallies, r.spareTallies
		r.served.drain(&sh.served)
		for c, class := range classes {
			class.drain(sh, r.tokens[c*width:][:width])
		}
		sh.mu.Unlock()
		for tier := range r.spareTallies {
			if tally := &r.spareTallies[tier]; tally.queries > 0 || tally.abandoned > 0 {
				r.addTally(tally, tier)
			}
		}
	}
	for c, class := range classes {
		tokens := r.tokens[c*width:][:width]
		r.Variant(metrics.PromptTokens, ledger.NoTier, class.label).Total = tokens[0]
		for place, cached := range tokens[1:] {
			r.Variant(metrics.CachedTokens, ledger.TierAt(place), class.label).Total = cached
		}
	}
}

func (r *reader) addTally(tally *tally, tier int) {
	r.Cell(metrics.ChunkQueries, tier).Total.Add(tally.queries)
	r.Cell(metrics.ChunkHits, tier).Total.Add(tally.hits)
	r.Cell(metrics.AbandonedRetries, tier).Total.Add(tally.abandoned)
	tally.queries, tally.hits, tally.abandoned = 0, 0, 0
	drain(&tally.syncDelay, r.Cell(metrics.LookupSyncDelay, tier))
	drain(&tally.asyncDelay, r.Cell(metrics.LookupAsyncDelay, tier))
}

func (r *reader) readPromotions(l *lane) {
	r.readLane(l, metrics.ReadBytes, metrics.ReadTime, metrics.PromotionFailures, metrics.ActivePromotions, metrics.PrimaryWriteUsage)
	drain(&r.spareLatency[0], r.Variant(metrics.PromotionLatency, l.tier, "success"))
	drain(&r.spareLatency[1], r.Variant(metrics.PromotionLatency, l.tier, "failure"))
	fates := l.tracker.outcomes.read(l.tier)
	r.Variant(metrics.PromotedChunks, l.tier, "used").Total = wide.From(fates[used])
	r.Variant(metrics.PromotedChunks, l.tier, "wasted").Total = wide.From(fates[wasted])
}

func (r *reader) readCascades(l *lane, storeLatency float64) {
	totals := r.readLane(l, metrics.WriteBytes, metrics.WriteTime, metrics.CascadeFailures, metrics.ActiveCascades, metrics.PrimaryReadUsage)
	r.Cell(metrics.StoresDropped, l.tier).Total = totals.storesDropped
	r.Cell(metrics.ChunksDropped, l.tier).Total = totals.chunksDropped
	r.GaugeIf(l.detector != nil, metrics.StoreLatency, l.tier, storeLatency)
}

func (r *reader) readLane(l *lane, bytes, transferTime, failures, active, usage metrics.Metric) laneTotals {
	totals, oldest := l.read(&r.spareLatency)
	r.Cell(bytes, l.tier).Total = totals.bytes
	r.Cell(transferTime, l.tier).Total = totals.transferTime
	r.Cell(failures, l.tier).Total = wide.From(totals.failures)
	r.Cell(active, l.tier).Gauge = float64(totals.inFlight)
	r.Variant(metrics.OldestJobAge, l.tier, l.direction.String()).Gauge = oldest.Seconds()
	if pinned, all := r.Cell(usage, l.tier), l.tracker.config.PrimaryChunks; all > 0 {
		pinned.Gauge = float64(totals.pinned) / float64(all)
	}
	return totals
}

func (r *reader) readDevice(t *MetricsTracker) {
	loaded, stored := t.device.read()
	r.Cell(metrics.DeviceLoadBytes, ledger.NoTier).Total = loaded.bytes
	r.Cell(metrics.DeviceLoadTime, ledger.NoTier).Total = loaded.time
	r.Cell(metrics.DeviceStoreBytes, ledger.NoTier).Total = stored.bytes
	r.Cell(metrics.DeviceStoreTime, ledger.NoTier).Total = stored.time
}

func drain(from *hist.Live, into *series.Cell) { into.Histogram = from.DrainInto(into.Histogram) }
