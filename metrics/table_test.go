package metrics_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/internal/view"
	"github.com/tierstat/tierstat/internal/view/parts"
	"github.com/tierstat/tierstat/internal/wide"
	"github.com/tierstat/tierstat/metrics"
)

// shownFigures are a snapshot's values by series.
type shownFigures map[metrics.ID]uint64

func (f shownFigures) snapshot() metrics.Snapshot {
	cells := map[series.ID]series.Cell{}
	for id, value := range f {
		cell := series.Cell{Total: wide.From(value)}
		if id.Metric.Describe().Kind == metrics.KindGauge {
			cell = series.Cell{Gauge: float64(value)}
		}
		cells[series.ID{Metric: uint8(id.Metric), Tier: id.Tier, Variant: id.Variant}] = cell
	}
	return metrics.Snapshot(series.Collect(cells, time.Unix(1, 0), time.Unix(2, 0)))
}

func (f shownFigures) parts() parts.Snapshot { return parts.Of(series.Set(f.snapshot())) }

// gpuOnly served half of 10,000 tokens from its device, and computed 400 chunks of 10 tokens.
func gpuOnly() shownFigures {
	return shownFigures{
		{Metric: metrics.PromptTokens, Variant: "default"}:                    10_000,
		{Metric: metrics.CachedTokens, Tier: "device", Variant: "default"}:    5000,
		{Metric: metrics.CachedTokens, Tier: "0:primary", Variant: "default"}: 0,
		{Metric: metrics.LostChunks, Tier: "device", Variant: "expired"}:      300,
		{Metric: metrics.ComputedChunks, Variant: "expired"}:                  300,
		{Metric: metrics.ComputedChunks, Variant: "new"}:                      100,
		{Metric: metrics.ChunkTokens}:                                         10,
		{Metric: metrics.RequestedChunks}:                                     900,
		{Metric: metrics.CacheSize}:                                           150,
		{Metric: metrics.CapacityRequests, Variant: "100"}:                    900,
		{Metric: metrics.CapacityMisses, Variant: "100"}:                      450,
		{Metric: metrics.CapacityRequests, Variant: "200"}:                    900,
		{Metric: metrics.CapacityMisses, Variant: "200"}:                      90,
	}
}

func TestTheTableHasNoEmptyColumnMarksTodayAndRanksFindings(t *testing.T) {
	s := gpuOnly().snapshot()
	require.Len(t, s.Findings(), 1)
	assert.Equal(t, `tier              device
served            50.0%
chunks expired    300
hit rate          50.0% of 10,000 prompt tokens
chunks computed   400: about 75.0% expired, 25.0% new

                     today
LRU chunks   100     150     200
would hit    50.0%   -       ≥90.0%

1. ttl, +30.0 points: `+s.Findings()[0].Text+"\n", s.String())
}

func TestACurveInDoubtIsShownAsNotFitting(t *testing.T) {
	f := gpuOnly()
	f[metrics.ID{Metric: metrics.FailedChecks, Variant: "curve"}] = 1
	assert.Contains(t, f.snapshot().String(), "≥90.0%\nThis curve does not fit this cache")
	assert.Contains(t, f.snapshot().String(), "\ndoubt (curve): "+f.snapshot().Doubts()[0].Text+"\n")
	assert.Contains(t, f.parts().CurveChart().Note, "does not fit")
	assert.Contains(t, f.parts().CurveTable().Note, "does not fit")
}

func TestTheSplitAccountsForEveryToken(t *testing.T) {
	shares := func(f shownFigures) (all []string) {
		for _, group := range f.parts().Split().Groups {
			for _, part := range group.Parts {
				all = append(all, part.Name+" "+part.Text())
			}
		}
		return all
	}
	f := gpuOnly()
	assert.Equal(t, []string{"device 50.0%", "expired 30.0%", "new 10.0%", "other 10.0%"}, shares(f))
	assert.Equal(t, []view.Mark{{Name: "today: 150 chunks", At: 150}}, f.parts().CurveChart().Marks)

	delete(f, metrics.ID{Metric: metrics.LostChunks, Tier: "device", Variant: "expired"})
	assert.Equal(t, []string{"device 50.0%", "cause unknown 50.0%"}, shares(f), "no tier has said what it holds")

	delete(f, metrics.ID{Metric: metrics.PromptTokens, Variant: "default"})
	f[metrics.ID{Metric: metrics.Incomplete, Tier: "device"}] = 1
	assert.Equal(t, []string{"device ≥55.6%", "cause unknown 44.4%"}, shares(f), "events alone show 9,000 tokens")
	assert.Equal(t, "≥55.6%", f.parts().Headline().Value)
}

func TestEventsWithoutAReadingOfTheEnginesTokensAreNotAHitRateOfZero(t *testing.T) {
	f := gpuOnly()
	f[metrics.ID{Metric: metrics.PromptTokens, Variant: "default"}] = 0
	f[metrics.ID{Metric: metrics.CachedTokens, Tier: "device", Variant: "default"}] = 0
	assert.Equal(t, "unknown", f.parts().Headline().Value)
	assert.True(t, f.parts().Split().Empty())
}

func TestALongCurveEndsSoonAfterItFlattensAndKeepsToday(t *testing.T) {
	f := gpuOnly()
	f[metrics.ID{Metric: metrics.CacheSize}] = 900
	for size := 300; size <= 1200; size += 100 {
		f[metrics.ID{Metric: metrics.CapacityRequests, Variant: strconv.Itoa(size)}] = 900
		f[metrics.ID{Metric: metrics.CapacityMisses, Variant: strconv.Itoa(size)}] = 90
	}
	assert.Contains(t, f.snapshot().String(), "LRU chunks   100     200      300      900\n")
	assert.Equal(t, []float64{100, 200, 300, 900}, f.parts().CurveChart().At)
}
