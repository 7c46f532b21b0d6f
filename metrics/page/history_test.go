package page

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tierstat/tierstat/internal/hist"
	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/internal/wide"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

const day = 24 * time.Hour

func TestAFrameKeepsEveryFigure(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		big := func() (u wide.Uint) {
			u.AddProduct(rapid.Uint64().Draw(t, "m"), rapid.Uint64().Draw(t, "n"))
			return u
		}
		cells := map[series.ID]series.Cell{}
		for i := range rapid.IntRange(1, 5).Draw(t, "series") {
			uppers := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) time.Duration { return time.Duration(rapid.Int64Min(0).Draw(t, "upper")) }), 1, 9).Draw(t, "uppers")
			h, err := hist.Restore(uppers, rapid.SliceOfN(rapid.Uint64Range(1, 1<<59), len(uppers), len(uppers)).Draw(t, "counts"), big(), nil)
			require.NoError(t, err)
			cells[series.ID{Metric: uint8(i)}] = rapid.SampledFrom([]series.Cell{{}, {Total: big()}, {Gauge: rapid.Float64().Draw(t, "gauge")}, {Histogram: h}}).Draw(t, "cell")
		}
		total := metrics.Snapshot(series.Collect(cells, time.Unix(1, 0), time.Unix(2, 0)))
		assert.Equal(t, total, newFrame(0, total, nil).snapshot())
	})
}

// busyEngine is a source in which every counter, gauge and histogram of a tracker is in use,
// at a steady pace. Its histograms span a factor of 1,000.
type busyEngine struct {
	ids   []series.ID
	began time.Time
	now   time.Duration
	last  metrics.Snapshot
}

func newBusyEngine(tb testing.TB, secondaries, classes int) *busyEngine {
	config := tiering.Config{PrimaryChunks: 1000, ChunkBytes: 1 << 20}
	for range secondaries {
		config.Tiers = append(config.Tiers, tiering.Tier{Type: "fs"})
	}
	tracker, err := tiering.NewMetricsTracker(config)
	require.NoError(tb, err)
	for tier := tiering.Device; tier <= secondaries; tier++ {
		tracker.SetUsage(tier, tiering.Usage{Chunks: 5, CapacityChunks: 10, Bytes: 5, CapacityBytes: 10})
		tracker.ChunksStored(tier, []lookup.Key{1})
	}
	for class := range classes {
		request := tracker.NewRequest(context.Background())
		request.Served(tiering.Reuse{Tokens: 1, Class: "tenant-" + strconv.Itoa(class)})
		request.Finish()
	}
	return &busyEngine{ids: series.Set(tracker.Stats()).IDs(), began: time.Now().Add(-day)}
}

func (e *busyEngine) Stats() metrics.Snapshot {
	if e.last.End().Sub(e.began.Round(0)) != e.now {
		e.last = e.at(e.now)
	}
	return e.last
}

func (e *busyEngine) at(now time.Duration) metrics.Snapshot {
	seconds := uint64(now / time.Second)
	var uppers []time.Duration
	var counts []uint64
	for upper := 1e5; upper < 1e8; upper *= 1.09 {
		uppers, counts = append(uppers, time.Duration(upper)), append(counts, 10*seconds)
	}
	histogram, _ := hist.Restore(uppers, counts, wide.From(seconds<<30), nil)
	cells := make([]series.Cell, len(e.ids))
	for i, id := range e.ids {
		switch m := metrics.Metric(id.Metric); {
		case m == metrics.FailedChecks:
		case m == metrics.PromptTokens:
			cells[i].Total = wide.From(100_000 * seconds)
		case m == metrics.TierChunks || m == metrics.TierBytes:
			cells[i].Gauge = 500 + 400*math.Sin(float64(seconds))
		case kinds[m] == metrics.KindGauge:
			cells[i].Gauge = 1000
		case kinds[m] == metrics.KindHistogram:
			cells[i].Histogram = histogram
		default:
			cells[i].Total = wide.From(1000 * seconds)
		}
	}
	return metrics.Snapshot(series.NewSet(e.ids, cells, e.began, e.began.Add(now)))
}

var kinds = func() (all []metrics.Kind) {
	for _, m := range metrics.Catalog() {
		all = append(all, m.Describe().Kind)
	}
	return all
}()

// afterADay returns a page whose source and engines have run for a day, and the memory that it holds.
// It skips the readings that no window would have kept.
func afterADay(source *busyEngine, engines int) (h handler, bytes uint64) {
	var all []Engine
	for i := range engines {
		all = append(all, Engine{Name: fmt.Sprintf("http://10.0.%d.%d:8000", i/250, i%250), Source: source})
	}
	before := heapBytes()
	r := newRecorder(source, Options{Engines: func() []Engine { return all }})
	r.began = source.began
	for source.now = 0; source.now <= day; source.now += tick {
		age, ticks := day-source.now, source.now/tick
		if age <= 6*time.Minute || age <= 90*time.Minute && ticks%16 == 0 || ticks%256 == 0 {
			r.record(source.now)
		}
	}
	source.now = day
	return handler{r, newAllowance()}, heapBytes() - before
}

func heapBytes() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func TestADayFitsItsMemoryAndItsPage(t *testing.T) {
	for _, c := range []struct{ secondaries, classes int }{{5, 64}, {40, 8}} {
		h, bytes := afterADay(newBusyEngine(t, c.secondaries, c.classes), 0)
		assert.Less(t, bytes, uint64(2<<20), c)
		page, status := get(h, "window=1d") // It has the most points.
		assert.Equal(t, http.StatusOK, status)
		assert.Less(t, len(page), 300_000, c)
		assert.Contains(t, page, "Drops and failures")
		assert.NotContains(t, page, "NaN")
	}
}

func TestAnyBudgetHoldsAndEveryWindowStaysNearItsLength(t *testing.T) {
	source := newBusyEngine(t, 1, 1)
	for _, budget := range []int{100, allBudget / 1000, oneBudget} {
		var h history
		for now := time.Duration(0); now <= 3*day; now += tick {
			// Readings are missing at first, as when a host is suspended.
			if h.wants(now) && (now/tick%64 == 0 || now > 3*day-10*time.Minute) {
				h = h.with(now, source.at(now)).within(budget, now)
				require.LessOrEqual(t, h.bytes(), budget)
			}
		}
		if budget == 100 {
			assert.Empty(t, h.frames)
			continue
		}
		for _, w := range windows {
			counted := h.counted(w, 3*day, source.at(3*day))
			length := counted.End().Sub(counted.Start())
			assert.InEpsilon(t, min(w.span, 3*day), length, 0.2, "%d bytes, %s", budget, w.key)
			assert.Equal(t, 100_000*length.Seconds(), counted.Value(metrics.PromptTokens, "tenant-0"))
		}
	}
}
