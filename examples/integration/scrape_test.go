package integration

import (
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/servertest"
	"github.com/tierstat/tierstat/metrics"
)

func TestFleetTotalsEqualTheSumOfTheServersAcrossARestart(t *testing.T) {
	t.Parallel()
	binary := servertest.Build(t)
	start := func(engine int, listen string) *servertest.Server {
		return binary.Start(t, "-listen", listen, "-engine", strconv.Itoa(engine), "-workload", "none", "-concurrency", "1",
			"-backpressure=false", "-primary-chunks", strconv.Itoa(8<<engine))
	}
	a, b, c := start(0, "127.0.0.1:0"), start(1, "127.0.0.1:0"), start(2, "127.0.0.1:0")
	p := servertest.StartPrometheus(t, servertest.PrometheusConfig{Targets: []string{a.Addr, b.Addr, c.Addr}})
	requested, hits := fmt.Sprintf("sum(%s)", metrics.RequestedChunks), fmt.Sprintf("sum(%s)", metrics.ChunkHits)
	current := func(name string) string { return fmt.Sprintf("sum(%s)", name) }

	lives := []metrics.Snapshot{serveTwice(t, p, a, 3), serveTwice(t, p, b, 5), serveTwice(t, p, c, 7)}
	p.AwaitValue(t, requested, 3+8*(3+5+7))
	p.AwaitValue(t, hits, 4*(3+5+7))
	awaitTotals(t, p, current, lives...)

	b.Stop(t, os.Kill)
	b = start(1, b.Addr)
	p.AwaitValue(t, fmt.Sprintf(`%s{engine="1"}`, metrics.RequestedChunks), 0)
	lives = append(lives, serveTwice(t, p, b, 11))
	p.AwaitValue(t, requested, 3+8*(3+11+7))
	awaitTotals(t, p, current, lives[0], lives[3], lives[2])

	// increase does not extrapolate here: every series starts at zero, and the
	// window ends on one of the subquery's steps.
	sinceFirstScrape := func(name string) string {
		end := time.Now().Truncate(100 * time.Millisecond)
		return fmt.Sprintf("sum(increase(%s[5m:100ms] @ %.1f))", name, float64(end.UnixMilli())/1000)
	}
	awaitTotals(t, p, sinceFirstScrape, lives...)
}

// serveTwice sends prompts of four chunks, then the same again: all misses, then all hits.
// One chunk goes ahead of them, because eviction ages appear only at the first store,
// and increase counts a series from its first scrape.
func serveTwice(t *testing.T, p *servertest.Prometheus, server *servertest.Server, prompts uint64) metrics.Snapshot {
	server.Post(t, 1000)
	p.AwaitValue(t, fmt.Sprintf(`%s_count{instance=%q, tier="0:primary"}`, metrics.EvictionAge, server.Addr), 0)
	for i := range 2 * prompts {
		first := 4 * (i % prompts)
		server.Post(t, first, first+1, first+2, first+3)
	}
	return server.Stats(t)
}

// awaitTotals waits until, for every counter and histogram, the query gives the sum over snapshots.
func awaitTotals(t *testing.T, p *servertest.Prometheus, query func(name string) string, snapshots ...metrics.Snapshot) {
	t.Helper()
	want := map[string]float64{}
	for _, snapshot := range snapshots {
		for series := range snapshot.All() {
			switch row := series.Metric.Describe(); row.Kind {
			case metrics.KindCounter:
				want[row.Name] += series.Value
			case metrics.KindHistogram:
				want[row.Name+"_count"] += float64(series.Histogram.Count())
				want[row.Name+"_sum"] += series.Histogram.Sum()
			}
		}
	}
	require.Positive(t, want[metrics.ReadBytes.String()], "the traffic should reach the disk")
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		for name, total := range want {
			samples := p.Query(t, query(name))
			require.Len(t, samples, 1, name)
			require.InDelta(t, total, float64(samples[0].Value), 1e-9*total, name)
		}
	}, servertest.Timeout, 5*servertest.Tick)
}
