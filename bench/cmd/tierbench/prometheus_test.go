package main

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/servertest"
	"github.com/tierstat/tierstat/metrics"
)

func TestServerFiguresAreForTheRunAlone(t *testing.T) {
	t.Parallel()
	binary := servertest.Build(t)
	server := binary.Start(t, "-workload", "none")
	native := binary.Start(t, "-workload", "none", "-native-histograms", "-primary-chunks", "3", "-concurrency", "1")

	// Prometheus needs an address before the in-process cache has one.
	var inProcess atomic.Pointer[url.URL]
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(inProcess.Load()) }}
	relay := strings.TrimPrefix(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if inProcess.Load() != nil {
			proxy.ServeHTTP(w, r)
		}
	}), "http://")

	check := func(t *testing.T, p *process, source string) object {
		summary := p.exits(t, 0).results(t).json(t, "server_summary.json")
		assert.Subset(t, summary, object{"source": source, "requested_chunks": 12.0, "hits": 5.0, "hit_rate": 5.0 / 12, "restarts": 0.0}, p.Output())
		return summary
	}
	t.Run("from the server", func(t *testing.T) {
		server.Post(t, 1000, 1001)
		check(t, start(t, "-target", server.URL, "-trace", smallTrace(t, 0), "-users", "1"), "tracker")
	})

	prometheus := servertest.StartPrometheus(t, servertest.PrometheusConfig{
		Targets: []string{server.Addr, native.Addr, relay}, NativeHistograms: true,
	})
	t.Run("from Prometheus", func(t *testing.T) {
		server.Post(t, 1000, 1001)
		summary := check(t, start(t, "-target", server.URL, "-trace", smallTrace(t, 100), "-users", "1", "-prometheus-url", prometheus.URL), "prometheus")
		assert.Equal(t, summary["direct"].(object)["capacity_curve"], summary["capacity_curve"])
		assert.Subset(t, summary["tiers"].([]any)[1], object{"tier": "1:fs", "write_bytes": 7 * 1024.0})
	})
	t.Run("by class", func(t *testing.T) {
		p := tierbench(t, 0, "-target", server.URL, "-trace", classTrace(t, `a"b\é`), "-users", "1", "-prometheus-url", prometheus.URL)
		summary := p.results(t).json(t, "server_summary.json")
		assert.Subset(t, summary["classes"].([]any)[0], object{"class": `a"b\é`, "prompt_tokens": 600.0, "cached_tokens": 256.0})
		for _, figure := range []string{"hit_rate", "hit_rate_by_tier", "classes", "causes", "contents", "advice", "primary_chunks"} {
			require.NotNil(t, summary[figure], figure)
			assert.Equal(t, summary["direct"].(object)[figure], summary[figure], figure)
		}
	})
	t.Run("from native histograms", func(t *testing.T) {
		native.Post(t, 1000, 1001)
		summary := check(t, start(t, "-target", native.URL, "-trace", smallTrace(t, 0), "-users", "1", "-prometheus-url", prometheus.URL), "prometheus")
		disk, direct := summary["tiers"].([]any)[1].(object), summary["direct"].(object)["tiers"].([]any)[1].(object)
		assert.Equal(t, 1.0, disk["promotions"], "the last request's")
		assert.InEpsilon(t, direct["promotion_mean_ms"], disk["promotion_mean_ms"], 0.01)
	})
	t.Run("in process, under a name that looks like PromQL", func(t *testing.T) {
		const label = `a"} or vector(1) # \ é` + "\n.*"
		p := start(t, "-trace", smallTrace(t, 0), "-users", "1", "-name", label, "-tag", label,
			"-listen", "127.0.0.1:0", "-prometheus-url", held(t, prometheus.URL, &inProcess), "-prometheus-instance", relay)
		p.Await(t, "/metrics\n")
		address, err := url.Parse(strings.TrimSuffix(p.after(t, "serving "), "/metrics"))
		require.NoError(t, err)
		inProcess.Store(address)
		check(t, p, "prometheus")
	})
	t.Run("across a restart with another size and no disk", func(t *testing.T) {
		p := prepare(t, "-target", server.URL, "-trace", "-", "-users", "1", "-prometheus-url", prometheus.URL)
		trace, err := p.cmd.StdinPipe()
		require.NoError(t, err)
		p.start(t)
		requested := func(first, total int) {
			_, err := fmt.Fprintf(trace, `{"hash_ids": [%d, 1, 2]}`+"\n", first)
			require.NoError(t, err)
			prometheus.AwaitValue(t, fmt.Sprintf(`%s{instance=%q}`, metrics.RequestedChunks, server.Addr), float64(total))
		}
		requested(7000, int(server.Stats(t).Requested())+3)
		server.Stop(t, os.Kill)
		binary.Start(t, "-workload", "none", "-listen", server.Addr, "-primary-chunks", "1500", "-disk-chunks", "0")
		requested(8000, 3)
		require.NoError(t, trace.Close())

		summary := p.exits(t, 0).results(t).json(t, "server_summary.json")
		assert.Subset(t, summary, object{"restarts": 1.0, "requested_chunks": 6.0, "prompt_tokens": 6 * 512.0, "hit_rate": 0.0, "primary_chunks": 1500.0})
		assert.Len(t, summary["capacity_curve"], 18)
		for _, point := range summary["capacity_curve"].([]any) {
			assert.Subset(t, point, object{"hit_rate": 0.0, "lower_bound": true})
		}
		contents := summary["contents"].([]any)
		assert.Subset(t, contents[0], object{"tier": "0:primary", "stored": 6.0, "fullness": 3.0 / 1500})
		assert.Subset(t, contents[1], object{"tier": "1:fs", "fullness": nil})
	})
	t.Run("not scraped", func(t *testing.T) {
		p := tierbench(t, 0, "-trace", smallTrace(t, 0), "-listen", "127.0.0.1:0", "-prometheus-url", prometheus.URL)
		assert.Contains(t, p.Output(), "it does not scrape 127.0.0.1:")
	})
}

// held relays to a server, but not before ready is set.
func held(t *testing.T, server string, ready *atomic.Pointer[url.URL]) string {
	to, err := url.Parse(server)
	require.NoError(t, err)
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		if assert.Eventually(t, func() bool { return ready.Load() != nil }, servertest.Timeout, servertest.Tick) {
			httputil.NewSingleHostReverseProxy(to).ServeHTTP(w, r)
		}
	})
}
