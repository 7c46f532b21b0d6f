package tiering_test

import (
	"context"
	"errors"
	"math"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/backpressure"
	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

var errDisk = errors.New("disk on fire")

// newTracker has tiers "1:fs" and "2:obj" under 8 primary chunks of 100 bytes.
func newTracker(t require.TestingT, changes ...func(*tiering.Config)) *tiering.MetricsTracker {
	config := tiering.Config{Tiers: []tiering.Tier{{Type: "fs"}, {Type: "obj"}}, PrimaryChunks: 8, ChunkBytes: 100}
	for _, change := range changes {
		change(&config)
	}
	tracker, err := tiering.NewMetricsTracker(config)
	require.NoError(t, err)
	return tracker
}

func keyRange(first, n int) []lookup.Key {
	keys := make([]lookup.Key, n)
	for i := range keys {
		keys[i] = lookup.Key(first + i)
	}
	return keys
}

func TestABadConfigIsRefusedByTheFieldsName(t *testing.T) {
	fs := []tiering.Tier{{Type: "fs"}}
	for _, c := range []struct {
		field  string
		config tiering.Config
	}{
		{"PrimaryChunks", tiering.Config{PrimaryChunks: -1}},
		{"ChunkBytes", tiering.Config{ChunkBytes: -1}},
		{"ChunkBytes", tiering.Config{Tiers: fs}},
		{"TimeOneIn", tiering.Config{TimeOneIn: -1}},
		{"CurveChunks", tiering.Config{CurveChunks: []int{5, 0}}},
		{"CurveChunks", tiering.Config{CurveChunks: slices.Repeat([]int{1}, 65)}},
		{"Tiers[1].Type", tiering.Config{Tiers: append(fs, tiering.Tier{}), ChunkBytes: 1}},
		{"Tiers[0].Type", tiering.Config{Tiers: []tiering.Tier{{Type: "\xff"}}, ChunkBytes: 1}},
		{"Tiers[0].Type", tiering.Config{Tiers: []tiering.Tier{{Type: strings.Repeat("x", 129)}}, ChunkBytes: 1}},
		{"Tiers[1].Backpressure", tiering.Config{Tiers: slices.Repeat([]tiering.Tier{{Type: "fs", Backpressure: backpressure.Local()}}, 2), ChunkBytes: 1}},
		{"Tiers", tiering.Config{Tiers: make([]tiering.Tier, 257), ChunkBytes: 1}},
	} {
		_, err := tiering.NewMetricsTracker(c.config)
		require.ErrorContains(t, err, "Config."+c.field+" ")
	}
}

func TestTheZeroConfigAndTheLargestOneAreValid(t *testing.T) {
	for _, config := range []tiering.Config{{}, {PrimaryChunks: math.MaxInt, ChunkBytes: math.MaxInt64, TimeOneIn: math.MaxInt}} {
		tracker, err := tiering.NewMetricsTracker(config)
		require.NoError(t, err)
		request := tracker.NewRequest(t.Context())
		request.Touch(keyRange(0, 3))
		request.Lookup(tiering.Primary, 1, lookup.Hit, 1)
		request.Served(tiering.Reuse{Tokens: 3, Tiers: []int{1}, Computed: keyRange(1, 2)})
		tracker.SetUsage(tiering.Primary, tiering.Usage{Chunks: math.MaxInt64})
		requireHitRate(t, 1.0/3, tracker.Stats())
		require.NotEmpty(t, tracker.Stats().String())
	}
}

func TestNilAndZeroValuesDoNothing(t *testing.T) {
	for _, tracker := range []*tiering.MetricsTracker{nil, {}} {
		request := tracker.NewRequest(t.Context())
		require.Zero(t, request)
		require.False(t, request.Timed())
		request.Touch(keyRange(0, 2))
		request.Lookup(0, 1, lookup.Hit, 1)
		request.LookupBatch(0, keyRange(0, 1), []lookup.Result{lookup.Hit}, 1)
		request.Served(tiering.Reuse{Tokens: 1, Computed: keyRange(0, 1)})
		timer := request.Timer()
		require.Zero(t, timer.Lap())
		request.Allocated()
		request.Clone().Finish()
		tracker.ChunksStored(0, keyRange(0, 1))
		tracker.ChunksLost(0, keyRange(0, 1), 0)
		tracker.TierCleared(0)
		tracker.SetUsage(0, tiering.Usage{})
		tracker.DeviceLoaded(1, 1)
		tracker.DeviceStored(1, 1)
		for _, job := range []tiering.Job{tracker.StartPromotion(1, 1), tracker.StartCascade(1, 1), request.StartPromotion(1, 1), request.StartCascade(1, 1)} {
			require.Zero(t, job)
			job.Finish(jobs.Result{})
		}
		tracker.PromotionAllocationFailed()
		tracker.ChunksPromoted(1, keyRange(0, 1))
		tracker.ChunksUsed(keyRange(0, 1))
		tracker.ChunksEvicted(keyRange(0, 1))
		require.True(t, tracker.AdmitStore(1, 1))
		require.NoError(t, tracker.CheckIdle())
		require.Zero(t, tracker.Stats())
		require.Zero(t, tracker.TakeStats())
	}
}

func TestANilContextIsAnUntracedOne(t *testing.T) {
	tracker := newTracker(t)
	var none context.Context
	tracker.NewRequest(none).Lookup(0, 1, lookup.Hit, 1)
	require.EqualValues(t, 1, tracker.Stats().Hits())
}

func TestTheRecordingCallsReachEveryMetricInTheCatalog(t *testing.T) {
	var clock simulatedClock
	tracker := newTracker(t, clock.set, withDetector(&fakeDetector{latency: 1}))
	request := tracker.NewRequest(t.Context())
	request.Touch(keyRange(0, 3))
	request.LookupBatch(1, []lookup.Key{1, 1, 2}, []lookup.Result{lookup.Retry, lookup.Hit, lookup.Retry}, time.Second)
	request.Served(tiering.Reuse{Tokens: 2, Device: 1, Computed: keyRange(0, 1)})
	request.Finish()
	for _, start := range []func(int, int) tiering.Job{tracker.StartPromotion, tracker.StartCascade} {
		start(1, 1).Finish(jobs.Result{TransferTime: 1})
		start(1, 1).Finish(jobs.Result{Err: errDisk})
		start(1, 1)
		start(9, 1)
	}
	tracker.AdmitStore(1, 1)
	tracker.PromotionAllocationFailed()
	tracker.ChunksPromoted(1, []lookup.Key{1, 1})
	tracker.ChunksStored(1, keyRange(0, 2))
	tracker.ChunksLost(1, keyRange(0, 1), tiering.Evicted)
	tracker.TierCleared(1)
	touch(tracker, keyRange(0, 3))
	tracker.SetUsage(1, tiering.Usage{Chunks: 1, CapacityChunks: 2})
	tracker.DeviceLoaded(1, 1)
	tracker.DeviceStored(1, 1)
	clock.pass(time.Second)
	stats := tracker.Stats()
	for _, m := range metrics.Catalog() {
		if m.Describe().Appears == "" && !slices.Contains([]metrics.Metric{metrics.FailedChecks, metrics.UnstoredChunks, metrics.CapacitySampling}, m) {
			require.True(t, stats.Value(m) > 0 || stats.Histogram(m).Count() > 0, m.String())
		}
	}
	for series := range stats.All() {
		row := series.Metric.Describe()
		require.Equal(t, []bool{row.Tiers != metrics.NoTiers, row.Label != ""}, []bool{series.Tier != "", series.Variant != ""}, row.Name)
		if row.Variants != nil {
			require.Contains(t, row.Variants, series.Variant)
		}
	}
}

func TestImportingTheTrackerLinksNoExporter(t *testing.T) {
	deps, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(deps), "tierstat/metrics")
	require.NotContains(t, string(deps), "prometheus")
	require.NotContains(t, string(deps), "otel/sdk")
}
