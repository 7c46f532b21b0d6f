package tiering

import (
	"strconv"
	"sync"
	"time"

	"github.com/tierstat/tierstat/internal/capacity"
	"github.com/tierstat/tierstat/internal/contents"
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
	origin *series.Origin
	end    time.Time
	taken  metrics.Snapshot

	// These are the sums of what the shards have counted outside their tallies. The
	// curve and the contents count the chunks that they are given themselves.
	requested, computed uint64
	tokens              []wide.Uint // of each class in turn: its prompt tokens, then the cached ones of each place
	causes              contents.Causes

	sizeLabels []string
	points     []capacity.Point

	// These are empty between reads, when they are traded for the parts' own.
	spareTallies []tally
	spareLatency [2]hist.Live
	spareAges    []hist.Live
}

func (r *reader) init(t *MetricsTracker, sizes []int64) {
	r.sheet, r.origin, r.end = newSheet(t.places), new(series.Origin), t.clock.start()
	r.spareTallies, r.spareAges = newTallies(len(t.labels)), make([]hist.Live, len(t.places))
	r.points = make([]capacity.Point, len(sizes))
	for _, size := range sizes {
		r.sizeLabels = append(r.sizeLabels, strconv.FormatInt(size, 10))
	}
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
	r.readCurve(t)
	r.readContents(t)
	r.readUsage(t)
	r.readDevice(t)
	r.cell(metrics.AllocationFailures, noTier).Total = wide.From(t.allocationFailures.Load())
	for kind, count := range t.misuses {
		r.variant(metrics.Misuse, noTier, string(kind)).Total = wide.From(count.Load())
	}

	if end.After(r.end) { // Takes stay in order if the clock steps back.
		r.end = end
	}
	ids, cells := r.copy()
	total := metrics.Snapshot(series.NewSet(ids, cells, t.clock.start(), r.end).From(r.origin))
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
		r.requested, r.computed, sh.requested, sh.computed = r.requested+sh.requested, r.computed+sh.computed, 0, 0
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
		r.variant(metrics.PromptTokens, noTier, class.label).Total = tokens[0]
		for place, cached := range tokens[1:] {
			r.variant(metrics.CachedTokens, tierAt(place), class.label).Total = cached
		}
	}
}

func (r *reader) addTally(tally *tally, tier int) {
	r.cell(metrics.ChunkQueries, tier).Total.Add(tally.queries)
	r.cell(metrics.ChunkHits, tier).Total.Add(tally.hits)
	r.cell(metrics.AbandonedRetries, tier).Total.Add(tally.abandoned)
	tally.queries, tally.hits, tally.abandoned = 0, 0, 0
	drain(&tally.syncDelay, r.cell(metrics.LookupSyncDelay, tier))
	drain(&tally.asyncDelay, r.cell(metrics.LookupAsyncDelay, tier))
}

func (r *reader) readPromotions(l *lane) {
	r.readLane(l, metrics.ReadBytes, metrics.ReadTime, metrics.PromotionFailures, metrics.ActivePromotions, metrics.PrimaryWriteUsage)
	drain(&r.spareLatency[0], r.variant(metrics.PromotionLatency, l.tier, "success"))
	drain(&r.spareLatency[1], r.variant(metrics.PromotionLatency, l.tier, "failure"))
	fates := l.tracker.outcomes.read(l.tier)
	r.variant(metrics.PromotedChunks, l.tier, "used").Total = wide.From(fates[used])
	r.variant(metrics.PromotedChunks, l.tier, "wasted").Total = wide.From(fates[wasted])
}

func (r *reader) readCascades(l *lane, storeLatency float64) {
	totals := r.readLane(l, metrics.WriteBytes, metrics.WriteTime, metrics.CascadeFailures, metrics.ActiveCascades, metrics.PrimaryReadUsage)
	r.cell(metrics.StoresDropped, l.tier).Total = totals.storesDropped
	r.cell(metrics.ChunksDropped, l.tier).Total = totals.chunksDropped
	r.gaugeIf(l.detector != nil, metrics.StoreLatency, l.tier, storeLatency)
}

func (r *reader) readLane(l *lane, bytes, transferTime, failures, active, usage metrics.Metric) laneTotals {
	totals, oldest := l.read(&r.spareLatency)
	r.cell(bytes, l.tier).Total = totals.bytes
	r.cell(transferTime, l.tier).Total = totals.transferTime
	r.cell(failures, l.tier).Total = wide.From(totals.failures)
	r.cell(active, l.tier).Gauge = float64(totals.inFlight)
	r.variant(metrics.OldestJobAge, l.tier, l.direction.String()).Gauge = oldest.Seconds()
	if pinned, all := r.cell(usage, l.tier), l.tracker.config.PrimaryChunks; all > 0 {
		pinned.Gauge = float64(totals.pinned) / float64(all)
	}
	return totals
}

func (r *reader) readCurve(t *MetricsTracker) {
	requested := r.requested
	if t.curve != nil {
		requested = t.curve.Read(r.requested, r.points)
	}
	r.cell(metrics.RequestedChunks, noTier).Total = wide.From(requested)
	for i, point := range r.points {
		r.variant(metrics.CapacityRequests, noTier, r.sizeLabels[i]).Total = wide.From(requested)
		r.variant(metrics.CapacityMisses, noTier, r.sizeLabels[i]).Total = wide.From(point.Misses)
		filled := r.variant(metrics.CapacityFilled, noTier, r.sizeLabels[i])
		if filled.Gauge = 0; point.Filled {
			filled.Gauge = 1
		}
	}
}

func (r *reader) readContents(t *MetricsTracker) {
	var sampled contents.Tally
	sampled, r.spareAges = t.contents.Read(r.spareAges)
	for state, chunks := range r.causes.Update(r.computed, sampled) {
		r.variant(metrics.ComputedChunks, noTier, contents.State(state).Cause()).Total = wide.From(chunks)
	}
	for place := range t.flows {
		f, tier := &t.flows[place], tierAt(place)
		stored := f.chunks[contents.Held].Load()
		r.cell(metrics.StoredChunks, tier).Total = wide.From(stored)
		r.cell(metrics.Clears, tier).Total = wide.From(f.clears.Load())
		for _, state := range lossStates[1:] {
			r.variant(metrics.LostChunks, tier, state.Cause()).Total = wide.From(f.chunks[state].Load())
		}
		if stored > 0 {
			drain(&r.spareAges[place], r.cell(metrics.EvictionAge, tier))
		}
	}
}

func (r *reader) readUsage(t *MetricsTracker) {
	for place := range t.usages {
		u, reported := t.usages[place].read()
		if !reported {
			continue
		}
		tier, chunkBytes := tierAt(place), t.config.ChunkBytes
		chunks, bytes := inBothUnits(u.Chunks, u.Bytes, chunkBytes)
		chunksKnown, bytesKnown := u.units(chunkBytes)
		r.gaugeIf(chunksKnown, metrics.TierChunks, tier, chunks)
		r.gaugeIf(bytesKnown, metrics.TierBytes, tier, bytes)
		chunks, bytes = inBothUnits(u.CapacityChunks, u.CapacityBytes, chunkBytes)
		r.gaugeIf(chunks > 0, metrics.TierCapacityChunks, tier, chunks)
		r.gaugeIf(bytes > 0, metrics.TierCapacityBytes, tier, bytes)
	}
}

func (r *reader) readDevice(t *MetricsTracker) {
	loaded, stored := t.device.read()
	r.cell(metrics.DeviceLoadBytes, noTier).Total = loaded.bytes
	r.cell(metrics.DeviceLoadTime, noTier).Total = loaded.time
	r.cell(metrics.DeviceStoreBytes, noTier).Total = stored.bytes
	r.cell(metrics.DeviceStoreTime, noTier).Total = stored.time
}

func drain(from *hist.Live, into *series.Cell) { into.Histogram = from.DrainInto(into.Histogram) }
