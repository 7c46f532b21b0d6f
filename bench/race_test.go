package bench

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"
)

// BenchmarkRaces runs cmd/compare's races, for benchstat and the profiler.
func BenchmarkRaces(b *testing.B) {
	for _, table := range Tables() {
		for _, race := range table.Races {
			for _, contender := range race.Contenders {
				b.Run(fmt.Sprintf("%s/cores=%d/%s", race.Name, race.Cores, contender.Name), func(b *testing.B) {
					defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(race.Cores))
					team := race.newTeam(contender)
					b.ReportAllocs()
					b.ResetTimer()
					done := team.run(func(n int) bool { return n*len(team.operations) < b.N })
					b.ReportMetric(float64(b.Elapsed())/float64(done)/race.Units, "ns/unit")
				})
			}
		}
	}
}

func TestAPeerCountsWhatTheTrackerCounts(t *testing.T) {
	requests, _ := shape{keys: 300, scans: 3, retries: 0.5}.requests()
	for _, m := range []mode{single, batched, clocked} {
		tracker, bound := newTracker(1, 0, 1), bindClientGolang(1)
		for _, rec := range []recorder{newTrackerRecorder(tracker, 1), newPeerRecorder(bound, 1)} {
			operation := replay(rec, 1, m, requests, 0)
			for n := range 10 {
				operation(n)
			}
		}
		ours, theirs := tracker.Stats().Tier(0), bound[0].(*clientGolangTier)
		require.Positive(t, ours.AsyncDelay.Count())
		require.EqualValues(t, ours.Queries, testutil.ToFloat64(theirs.queries))
		require.EqualValues(t, ours.Hits, testutil.ToFloat64(theirs.hits))
	}
}

func TestBothRegistriesHoldTheSameSeries(t *testing.T) {
	fleet := newFleet(2, 4)
	require.Equal(t, must(testutil.GatherAndCount(trackerRegistry(fleet))), must(testutil.GatherAndCount(vectorRegistry(fleet, 0))))
}
