package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/eventtest"
	"github.com/tierstat/tierstat/internal/testkit/servertest"
)

func isIn(title string, rows ...func(scope) []panel) bool {
	return slices.ContainsFunc(rows, func(panels func(scope) []panel) bool {
		return slices.ContainsFunc(panels(scope{}), func(p panel) bool { return p.title == title })
	})
}

// serveVLLMTokens stands in for vLLM's /metrics. 70% of its prompt tokens come from cache.
func serveVLLMTokens(t *testing.T) string {
	var scrapes atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		n := scrapes.Add(1)
		for source, tokens := range map[string]int64{"local_compute": 300, "local_cache_hit": 600, "external_kv_transfer": 100} {
			fmt.Fprintf(w, "%s{model_name=\"m\",engine=\"0\",source=%q} %d\n", vllmTokens, source, n*tokens)
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestTheDashboardServesAFleetOfVLLMUnderWatch(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "tierstat.exe")
	output, err := exec.Command("go", "-C", "../..", "build", "-buildvcs=false", "-o", program, "./cmd/tierstat").CombinedOutput()
	require.NoError(t, err, "%s", output)
	watch := servertest.Start(t, exec.Command(program, "watch", "-listen", "127.0.0.1:0", "-bind", "0"))
	engines, err := net.Dial("tcp", watch.Await(t, `tcp://(\S+): waiting for engines`)[1])
	require.NoError(t, err)
	defer engines.Close()
	send := func(wire []byte) {
		_, err := engines.Write(wire)
		require.NoError(t, err)
	}
	batches := eventtest.Read(t, "../../kvevents/testdata/offload.msgpack.gz")
	publish := func(first, end int) {
		for seq := first; seq < end; seq++ {
			send(eventtest.Numbered("kv@a@m", uint64(seq), batches[seq]))
			send(eventtest.Numbered("kv@b@m", uint64(seq), batches[seq]))
		}
	}
	send(eventtest.Hello("PUB"))
	publish(0, 1)

	w := watched{board: loadDashboard(t)}
	w.prometheus = servertest.StartPrometheus(t, servertest.PrometheusConfig{
		Targets: []string{watch.Await(t, `serving http://(\S+)/metrics`)[1], serveVLLMTokens(t)},
	})
	w.prometheus.AwaitValue(t, "sum(tierstat_watch_received_batches_total)", 2)
	publish(1, len(batches))
	w.prometheus.AwaitValue(t, "sum(tierstat_requested_chunks_total)", 2*6822)

	window := map[string]string{"__rate_interval": "2m", "__range": "2m"}
	first := func(title string) string {
		query, err := w.board.query(title, 0, window)
		require.NoError(t, err)
		return query
	}
	assert.InDelta(t, 0.7, float64(w.awaitData(t, first("Hit rate"), 1)[0].Value), 0.01)
	// The cut has 157 loads among 6,822 blocks. Prometheus extrapolates a counter that starts at zero less far.
	assert.InEpsilon(t, 157.0/6822, float64(w.awaitData(t, first("What offloading saves"), 1)[0].Value), 0.1)
	manual := regexp.MustCompile("(?s)```promql\n(.*?)```").FindStringSubmatch(readFile(t, "../../docs/watch.md"))[1]
	assert.InEpsilon(t, 157.0/6822, float64(w.awaitData(t, manual, 1)[0].Value), 0.1)
	w.prometheus.AwaitValue(t, first("Connections"), 2)
	for _, title := range []string{"Hit rate by tier", "Tokens", "Chunks requested and queried", "Hit rate by cache size", "Traffic behind each size"} {
		w.awaitData(t, first(title), 1e9)
	}
	for _, p := range slices.Concat(contentsPanels(scope{}), watchPanels(scope{})) {
		for number := range p.queries {
			query, err := w.board.query(p.title, number, window)
			require.NoError(t, err)
			w.awaitData(t, query, 1e9)
		}
	}
}
