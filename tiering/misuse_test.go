package tiering_test

import (
	"math"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/conformance"
	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

func TestMisuseIsCountedAndHarmsNoOtherSeries(t *testing.T) {
	type tracker = *tiering.MetricsTracker
	type request = tiering.Request
	const chunkBytes = 1 << 61
	hit, none := []lookup.Result{lookup.Hit}, jobs.Result{}
	oneHit := map[string]float64{"chunk_queries 0:primary": 1, "chunk_hits 0:primary": 1}
	oneWrite := map[string]float64{"write_bytes 1:fs": chunkBytes}
	for _, c := range []struct {
		name, kind string
		call       func(tracker, request)
		others     map[string]float64
	}{
		{"a negative tier", "tier", func(_ tracker, r request) { r.Lookup(-1, 1, lookup.Hit, 0) }, nil},
		{"a batch on no tier", "tier", func(_ tracker, r request) { r.LookupBatch(3, keyRange(0, 1), hit, 0) }, nil},
		{"a job on the primary", "tier", func(t tracker, _ request) { t.StartPromotion(0, 1) }, nil},
		{"a store on no tier", "tier", func(t tracker, _ request) { t.AdmitStore(3, 1) }, nil},
		{"chunks from no tier", "tier", func(t tracker, _ request) { t.ChunksPromoted(3, keyRange(0, 1)) }, nil},
		{"the zero result", "result", func(_ tracker, r request) { r.Lookup(0, 1, 0, 0) }, nil},
		{"one bad result in a batch", "result", func(_ tracker, r request) { r.LookupBatch(0, keyRange(0, 2), []lookup.Result{255, lookup.Hit}, 0) }, oneHit},
		{"unequal slices", "length", func(_ tracker, r request) { r.LookupBatch(0, keyRange(0, 2), hit, 0) }, nil},
		{"a negative lookup time", "duration", func(_ tracker, r request) { r.Lookup(0, 1, lookup.Hit, math.MinInt64) }, oneHit},
		{"a negative transfer time", "duration", func(t tracker, _ request) { t.StartCascade(1, 1).Finish(jobs.Result{TransferTime: -1}) }, oneWrite},
		{"a negative job", "size", func(t tracker, _ request) { t.StartCascade(1, -1) }, nil},
		{"a negative store", "size", func(t tracker, _ request) { t.AdmitStore(1, -1) }, nil},
		{"a job whose bytes overflow", "size", func(t tracker, _ request) { t.StartCascade(1, 4) }, nil},
		{"jobs whose bytes overflow together", "size", func(t tracker, _ request) {
			defer t.StartCascade(1, 1).Finish(none)
			t.StartCascade(1, 3)
		}, oneWrite},
		{"more landed than asked for", "size", func(t tracker, _ request) { t.StartPromotion(1, 1).Finish(jobs.Result{Err: errDisk, Landed: 5}) },
			map[string]float64{"read_bytes 1:fs": chunkBytes, "promotion_job_failures 1:fs": 1}},
		{"a negative landing", "size", func(t tracker, _ request) { t.StartPromotion(1, 1).Finish(jobs.Result{Err: errDisk, Landed: -5}) },
			map[string]float64{"promotion_job_failures 1:fs": 1}},
		{"a second Finish, after its memory is reused", "double_finish", func(t tracker, _ request) {
			job := t.StartCascade(1, 1)
			job.Finish(none)
			t.StartCascade(1, 0)
			job.Finish(none)
		}, map[string]float64{"write_bytes 1:fs": chunkBytes, "active_cascade_jobs 1:fs": 1}},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tracker := newTracker(t, withDetector(&fakeDetector{}), func(c *tiering.Config) { c.ChunkBytes = chunkBytes })
				c.call(tracker, tracker.NewRequest(t.Context()))
				stats := tracker.Stats()
				require.InDelta(t, 1, stats.Value(metrics.Misuse, c.kind), 0)
				for series := range stats.All() {
					if name := conformance.SeriesName(series.ID); name != "tierstat_misuse "+c.kind {
						require.InDelta(t, c.others[name], series.Value, 0, name)
						require.Zero(t, series.Histogram.Sum(), name)
					}
				}
			})
		})
	}
}
