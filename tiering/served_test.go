package tiering_test

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/metrics/prom"
	"github.com/tierstat/tierstat/tiering"
)

func serve(tracker *tiering.MetricsTracker, reuse tiering.Reuse) {
	request := tracker.NewRequest(context.Background())
	request.Served(reuse)
	request.Finish()
}

func requireHitRate(t *testing.T, want float64, s metrics.Snapshot) {
	t.Helper()
	rate, known := s.HitRate()
	require.True(t, known)
	require.InDelta(t, want, rate, 0.0005)
}

func TestTheHitRateIsWhatWasDeliveredWhateverTheLookupsSaid(t *testing.T) {
	hits := slices.Repeat([]lookup.Result{lookup.Hit}, 10)
	for name, c := range map[string]struct {
		lookups [][]lookup.Result // of each tier
		reuse   tiering.Reuse
		want    float64
	}{
		"all found on a hung disk":      {[][]lookup.Result{nil, hits}, tiering.Reuse{Tokens: 160}, 0},
		"a load fails after 4 of 10":    {[][]lookup.Result{nil, hits}, tiering.Reuse{Tokens: 160, Tiers: []int{0, 64}}, 0.4},
		"hits after a first miss":       {[][]lookup.Result{append([]lookup.Result{lookup.Miss}, hits[1:]...)}, tiering.Reuse{Tokens: 160}, 0},
		"two tiers with the same five":  {[][]lookup.Result{hits[:5], hits[:5]}, tiering.Reuse{Tokens: 160, Tiers: []int{80}}, 0.5},
		"a last chunk that is not full": {[][]lookup.Result{hits[:1]}, tiering.Reuse{Tokens: 300, Tiers: []int{256}}, 0.853},
	} {
		t.Run(name, func(t *testing.T) {
			tracker := newTracker(t)
			request := tracker.NewRequest(t.Context())
			request.Touch(keyRange(0, 10))
			for tier, results := range c.lookups {
				request.LookupBatch(tier, keyRange(0, len(results)), results, 0)
			}
			_, known := tracker.Stats().HitRate()
			require.False(t, known)
			require.NotContains(t, tracker.Stats().String(), "hit rate")
			request.Allocated()
			request.Served(c.reuse)
			requireHitRate(t, c.want, tracker.Stats())
		})
	}
}

func TestAbortedRequestsDoNotLowerTheHitRate(t *testing.T) {
	tracker := newTracker(t)
	for range 10 {
		touch(tracker, keyRange(0, 10))
		serve(tracker, tiering.Reuse{Tokens: 100, Tiers: []int{100}})
	}
	requireHitRate(t, 1, tracker.Stats())
}

func TestTokensCountByTierAndByClass(t *testing.T) {
	tracker := newTracker(t)
	serve(tracker, tiering.Reuse{Tokens: 1000, Device: 600, Tiers: []int{200}})
	serve(tracker, tiering.Reuse{Tokens: 50, Tiers: []int{0, 0, 50}, Class: "always"})
	serve(tracker, tiering.Reuse{Tokens: 50, Class: "never"})
	byTier := func(device, primary, obj uint64) []metrics.TierTokens {
		return []metrics.TierTokens{{Label: "device", Tokens: device}, {Label: "0:primary", Tokens: primary}, {Label: "1:fs"}, {Label: "2:obj", Tokens: obj}}
	}
	stats := tracker.Stats()
	require.Equal(t, []metrics.ReuseStats{
		{Class: "always", PromptTokens: 50, CachedTokens: 50, Tiers: byTier(0, 0, 50)},
		{Class: "default", PromptTokens: 1000, CachedTokens: 800, Tiers: byTier(600, 200, 0)},
		{Class: "never", PromptTokens: 50, Tiers: byTier(0, 0, 0)},
	}, stats.Classes())
	require.Equal(t, metrics.ReuseStats{PromptTokens: 1100, CachedTokens: 850, Tiers: byTier(600, 200, 50)}, stats.Reuse())
	require.EqualValues(t, 600, stats.Tier(tiering.Device).CachedTokens)
}

func TestOnlyTheFirstServedCounts(t *testing.T) {
	tracker, reuse := newTracker(t), tiering.Reuse{Tokens: 1, Computed: keyRange(0, 1)}
	request := tracker.NewRequest(t.Context())
	request.Served(reuse)
	request.Served(reuse)
	request.Clone().Served(reuse)
	request.Finish()
	fresh := tracker.NewRequest(t.Context())
	request.Served(reuse)
	require.Equal(t, []float64{1, 1}, []float64{tracker.Stats().Value(metrics.PromptTokens), tracker.Stats().Value(metrics.ComputedChunks)})
	fresh.Served(reuse)
	require.InDelta(t, 2, tracker.Stats().Value(metrics.PromptTokens), 0)
}

func TestWrongTokenCountsAreMisuseAndNeverLiftTheRateAboveOne(t *testing.T) {
	for _, reuse := range []tiering.Reuse{
		{Tokens: -1}, {Tokens: -1, Device: -1}, {Tokens: 5, Device: -3, Tiers: []int{5}}, {Tokens: 5, Device: 3, Tiers: []int{3}},
		{Tokens: math.MaxInt, Device: math.MaxInt, Tiers: []int{math.MaxInt, 2}}, {Device: 1}, {Tokens: 5, Tiers: []int{1, 1, 1, 1}},
	} {
		tracker := newTracker(t)
		for range 3 {
			serve(tracker, reuse)
		}
		stats := tracker.Stats()
		require.InDelta(t, 3, stats.Value(metrics.Misuse), 0, "%+v", reuse)
		require.LessOrEqual(t, stats.Value(metrics.CachedTokens), stats.Value(metrics.PromptTokens), "%+v", reuse)
	}
}

func TestAnyClassesGiveAValidScrapeWithBoundedLabels(t *testing.T) {
	tracker := newTracker(t)
	long := strings.Repeat("é", 5000)
	names := []string{"\xff", "\xfe", "a\"b\\\n\x00", long + "1", long + "2", "\x1b[2J"}
	for i := len(names); i < 100; i++ {
		names = append(names, strconv.Itoa(i))
	}
	for _, name := range slices.Concat(names, names, []string{"", "default", "other"}) {
		serve(tracker, tiering.Reuse{Tokens: 1, Class: name})
	}
	stats := tracker.Stats()
	require.Len(t, stats.Classes(), 64+2)
	for _, class := range stats.Classes() {
		if class.Class != "other" {
			require.EqualValues(t, 2, class.PromptTokens, class.Class)
		}
	}
	require.InDelta(t, 2*36+1, stats.Value(metrics.PromptTokens, "other"), 0)
	require.NotContains(t, stats.String(), "\x1b")

	registry := prometheus.NewPedanticRegistry()
	require.NoError(t, registry.Register(prom.NewCollector(tracker, prom.Options{})))
	_, err := registry.Gather()
	require.NoError(t, err)
	data, err := json.Marshal(stats)
	require.NoError(t, err)
	var back metrics.Snapshot
	require.NoError(t, json.Unmarshal(data, &back))
	require.Equal(t, stats, back)

	for _, name := range []string{"", "\xff", long + "1", "50", "past the limit"} {
		request := tracker.NewRequest(t.Context())
		reuse := tiering.Reuse{Tokens: 9, Tiers: []int{1, 2}, Class: name}
		require.Zero(t, testing.AllocsPerRun(100, func() {
			clone := request.Clone()
			clone.Served(reuse)
			clone.Finish()
		}))
	}
}

func TestDeviceTransfersCountUnderVLLMsNames(t *testing.T) {
	tracker := newTracker(t)
	tracker.DeviceLoaded(10, time.Second)
	tracker.DeviceLoaded(20, -1)
	tracker.DeviceStored(7, 2*time.Second)
	tracker.DeviceStored(-1, time.Second)
	got := map[string]float64{}
	for series := range tracker.Stats().All() {
		if series.Value > 0 {
			got[series.Metric.String()+series.Variant] = series.Value
		}
	}
	require.Equal(t, map[string]float64{
		"vllm:kv_offload_load_bytes_total": 30, "vllm:kv_offload_load_time_total": 1,
		"vllm:kv_offload_store_bytes_total": 7, "vllm:kv_offload_store_time_total": 2,
		"tierstat_misuse_totalduration": 1, "tierstat_misuse_totalsize": 1,
	}, got)
}

func TestARequestsSpanShowsItsHitRate(t *testing.T) {
	ctx, spans := startTrace(t, sdktrace.AlwaysSample())
	request := newTracker(t).NewRequest(ctx)
	request.Served(tiering.Reuse{Tokens: 1000, Device: 600, Tiers: []int{0, 200}, Class: "chat"})
	request.Finish()
	got := attributesOf(spans.Ended()[0])
	delete(got, "tierstat.wait_seconds")
	require.Equal(t, map[string]string{
		"tierstat.class": "chat", "tierstat.prompt_tokens": "1000", "tierstat.cached_tokens": "800", "tierstat.hit_rate": "0.8",
		"tierstat.tier.device.cached_tokens": "600", "tierstat.tier.1:fs.cached_tokens": "200",
	}, got)
}
