package main

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/servertest"
)

// trouble is a row of the manual's guide to a hit rate that fell.
type trouble struct {
	flags []string
	// harm is done to each chunk file, again and again.
	harm func(file string) error
	// causes must be behind most of the computed chunks.
	causes []string
	// remedy must be the finding with the largest gain.
	remedy string

	dir    string
	server *servertest.Server
}

func wipe(file string) error { return os.Truncate(file, 0) }

// zero keeps a file's length, so that only a checksum can tell.
func zero(file string) error {
	info, err := os.Stat(file)
	if err != nil {
		return err
	}
	if err := wipe(file); err != nil {
		return err
	}
	return os.Truncate(file, info.Size())
}

func (tr *trouble) doHarm(t require.TestingT) {
	if tr.harm == nil {
		return
	}
	files, err := filepath.Glob(filepath.Join(tr.dir, "*", "*.chunks"))
	require.NoError(t, err)
	for _, file := range files {
		require.NoError(t, tr.harm(file))
	}
}

func TestTheDashboardTellsWhyTheHitRateFell(t *testing.T) {
	t.Parallel()
	const admitAll = "-backpressure=false" // or a busy test machine would add a cause of its own
	troubles := map[string]*trouble{
		"healthy":       {flags: []string{admitAll}, causes: []string{"new"}},
		"a small disk":  {flags: []string{admitAll, "-disk-chunks", "3000"}, causes: []string{"evicted"}, remedy: "space"},
		"a full disk":   {flags: []string{"-fault", "full"}, causes: []string{"refused", "failed"}, remedy: "failing-tier"},
		"wiped files":   {flags: []string{admitAll}, harm: wipe, causes: []string{"unused", "failed"}, remedy: "failing-tier"},
		"damaged files": {flags: []string{admitAll}, harm: zero, causes: []string{"unused", "failed"}, remedy: "failing-tier"},
		"round-robin":   {flags: []string{admitAll, "-engines", "16"}, causes: []string{"elsewhere"}, remedy: "routing"},
	}
	binary, board := servertest.Build(t), loadDashboard(t)
	var targets []string
	for _, tr := range troubles {
		tr.dir = t.TempDir()
		tr.server = binary.Start(t, append(tr.flags, "-dir", tr.dir, "-speed", "4", "-chunk-bytes", "64")...)
		targets = append(targets, tr.server.Addr)
	}
	prometheus := servertest.StartPrometheus(t, servertest.PrometheusConfig{Targets: targets, Interval: time.Second})
	read := func(t require.TestingT, tr *trouble, title string) map[string]float64 {
		query, err := board.query(title, 0, map[string]string{"instance": tr.server.Addr, "__rate_interval": "4s", "__range": "1m"})
		require.NoError(t, err)
		byName := map[string]float64{}
		for _, sample := range prometheus.Query(t, query) {
			byName[string(sample.Metric["cause"]+sample.Metric["remedy"]+sample.Metric[sizeLabel])] = float64(sample.Value)
		}
		require.NotEmpty(t, byName, "%s, with %v", title, tr.flags)
		return byName
	}

	check := func(t *assert.CollectT, tr *trouble) {
		tr.doHarm(t)
		hitRate, causes := read(t, tr, "Hit rate")[""], read(t, tr, "Why chunks were computed")
		var explained float64
		for _, cause := range tr.causes {
			explained += causes[cause]
		}
		assert.Zero(t, read(t, tr, "Engines in doubt")[""])
		if tr.remedy == "" {
			assert.Greater(t, hitRate, 0.8)
			assert.Greater(t, explained, 0.98, causes)
			return
		}
		require.Less(t, hitRate, 0.5)
		assert.Greater(t, explained, 0.6, causes)
		gains := read(t, tr, "Findings")
		assert.Equal(t, slices.Max(slices.Collect(maps.Values(gains))), gains[tr.remedy], gains)
		if tr.remedy == "routing" {
			assert.Greater(t, read(t, tr, "Held by another engine")[""], 0.2)
			shared := slices.Collect(maps.Values(read(t, tr, "Hit rate of one shared cache")))
			assert.Greater(t, slices.Max(shared), read(t, tr, "Lowest hit rates")[""]+0.2)
		}
	}
	var checks sync.WaitGroup // not t.Parallel, which would queue them: they mostly wait
	for name, tr := range troubles {
		checks.Go(func() {
			t.Run(name, func(t *testing.T) {
				require.EventuallyWithT(t, func(t *assert.CollectT) { check(t, tr) }, servertest.Timeout, time.Second/2)
				tr.server.Stop(t, os.Kill) // It would slow the others.
			})
		})
	}
	checks.Wait()
}
