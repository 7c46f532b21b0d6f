package race

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tierstat/tierstat/backpressure"
	"github.com/tierstat/tierstat/tiering"
)

const (
	ourName    = "tierstat"
	chunkBytes = 1 << 20
)

// newTracker has a primary and tiers-1 secondary tiers, each with a detector.
func newTracker(tiers, primaryChunks, timeOneIn int) *tiering.MetricsTracker {
	return must(tiering.NewMetricsTracker(trackerConfig(tiers, primaryChunks, timeOneIn)))
}

func trackerConfig(tiers, primaryChunks, timeOneIn int) tiering.Config {
	config := tiering.Config{PrimaryChunks: primaryChunks, ChunkBytes: chunkBytes, TimeOneIn: timeOneIn}
	for range tiers - 1 {
		config.Tiers = append(config.Tiers, tiering.Tier{Type: "fs", Backpressure: backpressure.Local()})
	}
	return config
}

func tierstat(timeOneIn int) library {
	return library{ourName, func(tiers int) func(int) recorder {
		tracker := newTracker(tiers, 10_000, timeOneIn)
		return func(slots int) recorder { return newTrackerRecorder(tracker, slots) }
	}}
}

type trackerRecorder struct {
	tracker  *tiering.MetricsTracker
	requests []tiering.Request
}

func newTrackerRecorder(tracker *tiering.MetricsTracker, slots int) *trackerRecorder {
	return &trackerRecorder{tracker, make([]tiering.Request, slots, slots+8)} // padded
}

func (r *trackerRecorder) begin(slot int) {
	r.requests[slot] = r.tracker.NewRequest(context.Background())
}

func (r *trackerRecorder) end(slot int) {
	r.requests[slot].Allocated()
	r.requests[slot].Finish()
}

func (r *trackerRecorder) single(slot int, s *scan) {
	request := r.requests[slot]
	for i, key := range s.keys {
		request.Lookup(s.tier, key, s.results[i], s.took[i])
	}
}

func (r *trackerRecorder) batched(slot int, s *scan) {
	r.requests[slot].LookupBatch(s.tier, s.keys, s.results, s.total)
}

func (r *trackerRecorder) clocked(slot int, s *scan) {
	request := r.requests[slot]
	timer := request.Timer()
	for i, key := range s.keys {
		request.Lookup(s.tier, key, s.results[i], timer.Lap())
	}
}

// scrapedTierstat is also scraped every 10 ms, for as long as it records.
var scrapedTierstat = library{ourName, func(tiers int) func(int) recorder {
	tracker := newBusyTracker(tiers)
	registry, due := trackerRegistry(tracker), new(atomic.Bool)
	return func(slots int) recorder {
		return &scrapedRecorder{newTrackerRecorder(tracker.MetricsTracker, slots), registry, due}
	}
}}

type scrapedRecorder struct {
	*trackerRecorder
	registry *prometheus.Registry
	due      *atomic.Bool
}

func (r *scrapedRecorder) begin(slot int) {
	if !r.due.Load() && !r.due.Swap(true) {
		time.AfterFunc(10*time.Millisecond, func() {
			scrape(r.registry)
			r.due.Store(false)
		})
	}
	r.trackerRecorder.begin(slot)
}
