package main

import (
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/harvest"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/results"
)

func TestThresholdsSetTheExitCode(t *testing.T) {
	t.Parallel()
	// This server fails every fourth request, and has no tracker.
	var posts atomic.Int64
	flaky := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && posts.Add(1)%4 == 0 {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	for _, c := range []struct {
		code    int
		verdict string
		args    []string
	}{
		{0, "-min-hit-rate 41% met: the hit rate is 41.7%", []string{"-min-hit-rate", "41%"}},
		{3, "-min-hit-rate 0.42 missed: the hit rate is 41.7%", []string{"-min-hit-rate", "0.42", "-max-p99", "1h"}},
		{3, "-min-hit-rate 0 missed: the hit rate is unknown", []string{"-min-hit-rate", "0", "-target", flaky}},
		{0, "-max-failure-rate 0 met: the failure rate is 0%", []string{"-max-failure-rate", "0"}},
		{0, "-max-failure-rate 25% met: the failure rate is 25%", []string{"-max-failure-rate", "25%", "-target", flaky}},
		{3, "-max-failure-rate 24.9% missed", []string{"-max-failure-rate", "24.9%", "-target", flaky}},
		{0, "-max-p99 1h met", []string{"-max-p99", "1h"}},
		{3, "-max-p99 1ns missed", []string{"-max-p99", "1ns", "-target", flaky}},
		{3, "the p99 is unknown", []string{"-max-p99", "1h", "-trace", write(t, ""), "-allow-empty-stats"}},
	} {
		p := tierbench(t, c.code, append([]string{"-trace", smallTrace(t, 0), "-users", "1"}, c.args...)...)
		assert.Contains(t, p.Output(), c.verdict)
		run := p.results(t)
		assert.Subset(t, run.json(t, "status.json"), object{"state": "completed", "exit_code": float64(c.code)})
		assert.Contains(t, run.text(t, "status.json"), c.verdict)
		assert.Contains(t, run.text(t, "report.html"), c.verdict)
	}
}

func TestOnlyAWholeRunsHitRateCanPass(t *testing.T) {
	o, err := parseOptions([]string{"-min-hit-rate", "50%"}, io.Discard)
	require.NoError(t, err)
	partial := harvest.Figures{Hits: new(9.0), Reuse: harvest.Reuse{HitRate: new(0.9)}, Incomplete: true}
	run := &results.Run{Server: results.ServerSummary{Figures: partial}}
	assert.Equal(t, "-min-hit-rate 50% missed: the hit rate is unknown", o.thresholds.judge(run)[0].Text)

	run.Server.Direct = &harvest.Figures{Hits: new(6.0), Reuse: harvest.Reuse{HitRate: new(0.6)}}
	assert.Equal(t, "-min-hit-rate 50% met: the hit rate is 60%", o.thresholds.judge(run)[0].Text)
}

func TestAShareIsAPercentageOrAFraction(t *testing.T) {
	for text, want := range map[string]float64{"0": 0, "0.8": 0.8, "80%": 0.8, "0.7%": 7.0 / 1000, "100%": 1} {
		share, err := parseShare(text)
		require.NoError(t, err)
		assert.Equal(t, want, share)
	}
	for _, text := range []string{"", "%", "1", "80", "101%", "-1%", "NaN", "0,8"} {
		_, err := parseShare(text)
		assert.Error(t, err, text)
	}
}
