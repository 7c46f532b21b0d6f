package main

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/tierstat/tierstat/examples/workload"
	"github.com/tierstat/tierstat/internal/testkit/testenv"
	"github.com/tierstat/tierstat/internal/trace"
	"github.com/tierstat/tierstat/metrics"
)

// watched ends a source after so many requests, and looks for doubts on the way.
type watched struct {
	workload.Source
	left  int
	check func()
}

func (w *watched) Next() (workload.Request, error) {
	if w.left--; w.left < 0 {
		return workload.Request{}, io.EOF
	}
	if w.left%100 == 0 {
		w.check()
	}
	return w.Source.Next()
}

// simulate plays requests on a simulated clock, and fails the test for any doubt.
func simulate(t *testing.T, source workload.Source, requests int, flags string) (stats metrics.Snapshot) {
	o, err := parseOptions(append(strings.Fields(flags), "-chunk-bytes", "16", "-dir", t.TempDir()), io.Discard)
	require.NoError(t, err)
	var doubts []metrics.Doubt
	synctest.Test(t, func(t *testing.T) {
		caches, err := openCluster(o.cache, o.engines, o.routing)
		require.NoError(t, err)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go caches.clearEvery(ctx, o.clearEvery)
		check := func() { doubts = append(doubts, caches.Stats().Doubts()...) }
		err = newEngine(caches, o.concurrency, noop.Tracer{}).play(ctx, &watched{source, requests, check}, o.speed)
		time.Sleep(time.Millisecond)
		stats = caches.Stats()
		require.NoError(t, errors.Join(err, caches.close()))
	})
	require.Empty(t, append(doubts, stats.Doubts()...))
	return stats
}

func TestApplyingTheFirstFindingRaisesTheHitRateByItsGain(t *testing.T) {
	for _, c := range []struct{ remedy, sick, mended string }{
		{"space", "-disk-chunks 0", "-disk-chunks 0 -primary-chunks 10000"},
		{"space", "-primary-chunks 500 -disk-chunks 3000", "-primary-chunks 500 -disk-chunks 16000"},
		{"slow-tier", "-fault slow -fault-delay 1s", ""},
		{"slow-tier", "-fault hung -backpressure=false -disk-chunks 4000", "-disk-chunks 4000"},
		{"failing-tier", "-fault full", ""},
		{"ttl", "-ttl 1s -disk-chunks 0 -primary-chunks 4000", "-disk-chunks 0 -primary-chunks 4000"},
		{"resets", "-clear-every 2s -disk-chunks 0 -primary-chunks 4000", "-disk-chunks 0 -primary-chunks 4000"},
		{"routing", "-engines 4 -disk-chunks 0", "-engines 4 -disk-chunks 0 -routing prefix"},
	} {
		t.Run(c.sick, func(t *testing.T) {
			t.Parallel()
			sick, mended := simulate(t, workload.Chat(1), 1500, c.sick), simulate(t, workload.Chat(1), 1500, c.mended)
			before, _ := sick.HitRate()
			after, _ := mended.HitRate()
			require.NotEmpty(t, sick.Findings())
			first := sick.Findings()[0]
			t.Logf("promised %.1f points, and got %.1f", 100*first.Gain, 100*(after-before))
			require.Equal(t, c.remedy, first.Remedy)
			require.InDelta(t, after-before, first.Gain, 0.03)
		})
	}
}

func TestPublicTracesRaiseNoDoubtUnderAnyFault(t *testing.T) {
	for _, name := range []string{"conversation_trace.jsonl", "synthetic_trace.jsonl", "sessions"} {
		for _, flags := range []string{
			"", "-disk-chunks 0", "-disk-chunks 9000", "-speed 0", "-clear-every 5m", "-ttl 2m", "-engines 3", "-fault hung -backpressure=false",
			"-fault slow,hung,full -fault-for 3m -fault-every 5m", "-fault slow -fault-delay 3s -backpressure=false",
		} {
			t.Run(name+" "+flags, func(t *testing.T) {
				t.Parallel()
				reader, err := trace.Options{}.Open(filepath.Join(filepath.Dir(testenv.Trace(t, "conversation")), name))
				require.NoError(t, err)
				defer reader.Close()
				var requests recorded
				for request, err := reader.Next(); err == nil; request, err = reader.Next() {
					requests = append(requests, request)
				}
				require.NotZero(t, simulate(t, &requests, len(requests), flags).Requested())
			})
		}
	}
}

// recorded is a trace in memory.
type recorded []workload.Request

func (r *recorded) Next() (workload.Request, error) {
	request := (*r)[0]
	*r = (*r)[1:]
	return request, nil
}
