package main

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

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

// serveTokens stands in for an engine's /metrics. Each series grows by so much a second.
func serveTokens(t *testing.T, rates map[string]float64) string {
	began := time.Now()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		seconds := time.Since(began).Seconds()
		for _, series := range slices.Sorted(maps.Keys(rates)) {
			fmt.Fprintf(w, "%s %.0f\n", series, rates[series]*seconds)
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// serveVLLM hits 70% of 10,000 tokens a second.
func serveVLLM(t *testing.T) string {
	const labels = `{model_name="m",engine="0"`
	return serveTokens(t, map[string]float64{
		"vllm:prompt_tokens_total" + labels + "}":               10_000,
		vllmTokens + labels + `,source="local_compute"}`:        3000,
		vllmTokens + labels + `,source="local_cache_hit"}`:      6000,
		vllmTokens + labels + `,source="external_kv_transfer"}`: 1000,
	})
}

// serveSGLang hits 20% of 10,000 tokens a second.
func serveSGLang(t *testing.T) string {
	return serveTokens(t, map[string]float64{
		sglangPrompt + `{model_name="s",is_streaming="true"}`: 10_000,
		sglangCached + `{model_name="s",cache_source="host"}`: 2000,
	})
}

func TestTheDashboardServesEnginesUnderWatch(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "tierstat.exe")
	output, err := exec.Command("go", "-C", "../..", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, "./cmd/tierstat").CombinedOutput()
	require.NoError(t, err, "%s", output)
	var both sync.WaitGroup // not t.Parallel, which would queue them: they mostly wait
	both.Go(func() { t.Run("by URL", func(t *testing.T) { checkEnginesByURL(t, program) }) })
	both.Go(func() { t.Run("by events alone", func(t *testing.T) { checkEventsAlone(t, program) }) })
	both.Wait()
}

// checkEnginesByURL has Prometheus scrape three engines, and a watch that reads two of them.
func checkEnginesByURL(t *testing.T, program string) {
	vllm, sglang, unwatched := serveVLLM(t), serveSGLang(t), serveSGLang(t)
	silent := func() string {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		t.Cleanup(func() { listener.Close() })
		return "tcp://" + listener.Addr().String()
	}
	watch := servertest.Start(t, exec.Command(program, "watch", "-listen", "127.0.0.1:0", "-events", silent()+","+silent(), "http://"+vllm, "http://"+sglang))
	instance := watch.Await(t, `serving http://([^/\s]+)`)[1]
	w := watched{board: loadDashboard(t)}
	w.prometheus = servertest.StartPrometheus(t, servertest.PrometheusConfig{Targets: []string{instance, vllm, sglang, unwatched}, RuleFiles: []string{"rules.yml"}})

	w.prometheus.AwaitValue(t, fmt.Sprintf(`count(%s{engine_instance!=""} > 0)`, promptRate), 2)
	w.prometheus.AwaitValue(t, "count("+hitRatio+")", 3)
	offered := w.offered(t)
	assert.ElementsMatch(t, []string{instance, unwatched}, offered["instance"])
	require.Len(t, offered["watched"], 2)
	for _, name := range offered["watched"] {
		want := map[bool]float64{true: 0.7, false: 0.2}[strings.Contains(name, vllm)]
		query, err := w.board.query("Hit rate", 0, map[string]string{"__rate_interval": "2m", "watched": name})
		require.NoError(t, err)
		assert.InDelta(t, want, float64(w.awaitData(t, query, 1)[0].Value), 0.02, name)
	}
}

func checkEventsAlone(t *testing.T, program string) {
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
		Targets: []string{watch.Await(t, `serving http://(\S+)/metrics`)[1], serveVLLM(t)},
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
