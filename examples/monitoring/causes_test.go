package main

import (
	"os"
	"path/filepath"
	"testing"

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
		"a small disk":  {flags: []string{admitAll, "-disk-chunks", "3000"}, causes: []string{"evicted"}},
		"a full disk":   {flags: []string{"-fault", "full"}, causes: []string{"refused", "failed"}},
		"wiped files":   {flags: []string{admitAll}, harm: wipe, causes: []string{"unused", "failed"}},
		"damaged files": {flags: []string{admitAll}, harm: zero, causes: []string{"unused", "failed"}},
	}
	binary, board := servertest.Build(t), loadDashboard(t)
	var targets []string
	for _, tr := range troubles {
		tr.dir = t.TempDir()
		tr.server = binary.Start(t, append(tr.flags, "-dir", tr.dir, "-speed", "4", "-chunk-bytes", "64")...)
		targets = append(targets, tr.server.Addr)
	}
	prometheus := servertest.StartPrometheus(t, servertest.PrometheusConfig{Targets: targets})
	read := func(t require.TestingT, tr *trouble, title string) map[string]float64 {
		query, err := board.query(title, 0, map[string]string{"instance": tr.server.Addr, "__rate_interval": "3s"})
		require.NoError(t, err)
		byCause := map[string]float64{}
		for _, sample := range prometheus.Query(t, query) {
			byCause[string(sample.Metric["cause"])] = float64(sample.Value)
		}
		require.NotEmpty(t, byCause)
		return byCause
	}

	require.EventuallyWithT(t, func(t *assert.CollectT) {
		for _, tr := range troubles {
			tr.doHarm(t)
		}
		for name, tr := range troubles {
			hitRate, causes := read(t, tr, "Hit rate")[""], read(t, tr, "Why chunks were computed")
			var explained float64
			for _, cause := range tr.causes {
				explained += causes[cause]
			}
			if name == "healthy" {
				assert.Greater(t, hitRate, 0.8, name)
				assert.Greater(t, explained, 0.98, "%s: %v", name, causes)
			} else {
				assert.Less(t, hitRate, 0.5, name)
				assert.Greater(t, explained, 0.6, "%s: %v", name, causes)
			}
		}
	}, servertest.Timeout, poll)
}
