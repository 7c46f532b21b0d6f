package main

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/servertest"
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
		Targets: []string{server.Addr, native.Addr, relay}, Flags: []string{"--enable-feature=native-histograms"},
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
