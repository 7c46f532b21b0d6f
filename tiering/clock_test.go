package tiering_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/backpressure"
	"github.com/tierstat/tierstat/jobs"
	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

type simulatedClock struct {
	now   time.Time
	reads int
}

func (s *simulatedClock) set(c *tiering.Config) {
	c.Now = func() time.Time {
		s.reads++
		return s.now
	}
}

func (s *simulatedClock) pass(d time.Duration) { s.now = s.now.Add(d) }

func TestASimulationRepeatsExactlyFromAnyEpoch(t *testing.T) {
	simulate := func(epoch time.Time) []byte {
		clock := simulatedClock{now: epoch}
		tracker := newTracker(t, clock.set, withDetector(backpressure.Local()), func(c *tiering.Config) { c.TimeOneIn = 3 })
		for i := range 100 {
			request := tracker.NewRequest(t.Context())
			request.Lookup(1, 1, lookup.Retry, 0)
			job := request.StartPromotion(1, 1)
			clock.pass(288 * time.Millisecond)
			job.Finish(jobs.Result{})
			request.Lookup(1, 1, lookup.Hit, time.Duration(i))
			if tracker.AdmitStore(1, 1) {
				tracker.StartCascade(1, 1)
			}
			request.Finish()
		}
		stats := tracker.Stats()
		fs := stats.Tier(1)
		require.Equal(t, 288*time.Millisecond, fs.PromotionLatency.Mean())
		require.Equal(t, 288*time.Millisecond, fs.AsyncDelay.Mean())
		require.InDelta(t, 33, fs.AsyncDelay.Count(), 15)
		require.InDelta(t, 99*0.288, fs.Cascades.OldestSeconds, 1e-9)
		require.NotZero(t, fs.StoresDropped)
		require.Equal(t, 28800*time.Millisecond, stats.End().Sub(stats.Start()))
		data, err := json.Marshal(stats)
		require.NoError(t, err)
		var back metrics.Snapshot
		require.NoError(t, json.Unmarshal(data, &back))
		require.Equal(t, stats, back)
		return data
	}
	for _, epoch := range []time.Time{{}, time.Unix(0, 0), time.Unix(1_800_000_000, 0), time.Unix(-5, 0), time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)} {
		require.Equal(t, string(simulate(epoch)), string(simulate(epoch)))
	}
}

func TestAClockThatStepsBackDoesNoHarm(t *testing.T) {
	clock := simulatedClock{now: time.Unix(1_800_000_000, 0)}
	tracker := newTracker(t, clock.set)
	request := tracker.NewRequest(t.Context())
	begin := func(key lookup.Key) tiering.Job {
		request.Lookup(1, key, lookup.Retry, 0)
		tracker.ChunksStored(1, []lookup.Key{key})
		return request.StartPromotion(1, 1)
	}
	end := func(key lookup.Key, job tiering.Job) {
		request.Lookup(1, key, lookup.Hit, 0)
		tracker.ChunksLost(1, []lookup.Key{key}, tiering.Evicted)
		job.Finish(jobs.Result{})
	}
	clock.pass(time.Minute)
	straddling, first := begin(1), tracker.TakeStats()
	clock.pass(-time.Hour)
	later := begin(2)
	clock.pass(2 * time.Second)
	end(1, straddling)
	end(2, later)

	second := tracker.TakeStats()
	for _, h := range []metrics.Histogram{second.Tier(1).AsyncDelay, second.Tier(1).PromotionLatency, second.Tier(1).EvictionAge} {
		require.Equal(t, []float64{2, 2}, []float64{float64(h.Count()), h.Sum()})
	}
	require.Equal(t, first.End(), second.Start())
	require.Equal(t, first.End(), second.End())
}

func TestAClockThatPanicsIsMisuse(t *testing.T) {
	broken := true
	config := tiering.Config{Now: func() time.Time {
		if broken {
			panic("bug")
		}
		return time.Time{}
	}}
	_, err := tiering.NewMetricsTracker(config)
	require.ErrorContains(t, err, "Config.Now")
	broken = false
	tracker, err := tiering.NewMetricsTracker(config)
	require.NoError(t, err)
	broken = true
	tracker.NewRequest(t.Context()).Lookup(0, 1, lookup.Retry, 0)
	require.Positive(t, tracker.Stats().Value(metrics.Misuse, "duration"))
}

func TestATimerReadsTheClockOnceALapAndNeverWhenUntimed(t *testing.T) {
	var clock simulatedClock
	tracker := newTracker(t, clock.set, func(c *tiering.Config) { c.TimeOneIn = 2 })
	seen := map[bool]bool{}
	for range 20 {
		request := tracker.NewRequest(t.Context())
		clock.reads = 0
		timer := request.Timer()
		var laps []time.Duration
		for _, step := range []time.Duration{3, -1, 5} {
			clock.pass(step)
			laps = append(laps, timer.Lap())
		}
		if seen[request.Timed()] = true; request.Timed() {
			require.Equal(t, []time.Duration{3, 0, 5}, laps)
			require.Equal(t, 4, clock.reads)
		} else {
			require.Equal(t, []time.Duration{0, 0, 0}, laps)
			require.Zero(t, clock.reads)
		}
	}
	require.Len(t, seen, 2)
}

func TestAJobThatIsNoticedLateKeepsItsOwnLatency(t *testing.T) {
	for late, want := range map[time.Duration]time.Duration{700 * time.Millisecond: 300 * time.Millisecond, time.Hour: 0, -time.Hour: time.Second} {
		var clock simulatedClock
		tracker := newTracker(t, clock.set)
		job := tracker.StartPromotion(1, 1)
		clock.pass(time.Second)
		job.FinishAt(clock.now.Add(-late), jobs.Result{})
		require.Equal(t, want, tracker.Stats().Tier(1).PromotionLatency.Mean())
		require.NoError(t, tracker.CheckIdle())
	}
}
