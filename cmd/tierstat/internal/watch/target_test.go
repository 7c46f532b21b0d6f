package watch

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/eventtest"
)

const (
	prompt = "prompt_tokens_total"
	cached = "cached_tokens_total"
	pageUp = "watch_page_up"
)

// vllmPage is one rank's counts, as newer vLLM gives them.
func vllmPage(rank, prompt, device, host int) string {
	return fmt.Sprintf(`vllm:prompt_tokens_total{engine="%[1]d",model_name="m"} %[2]d
vllm:prompt_tokens_cached_by_source_total{engine="%[1]d",source="device"} %[3]d
vllm:prompt_tokens_cached_by_source_total{engine="%[1]d",source="host"} %[4]d
vllm:cache_config_info{engine="%[1]d",block_size="16"} 1
`, rank, prompt, device, host)
}

// pageServer serves an engine's /metrics. An empty page is a 404.
type pageServer struct {
	*httptest.Server
	page atomic.Pointer[string]
}

func (s *pageServer) set(page string) { s.page.Store(&page) }

func servePage(t *testing.T, page string) *pageServer {
	listener, _ := listen(t)
	return servePageAt(t, listener, page)
}

func servePageAt(t *testing.T, listener net.Listener, page string) *pageServer {
	s := &pageServer{}
	s.set(page)
	s.Server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if page := *s.page.Load(); page == "" || r.URL.Path != "/metrics" {
			http.NotFound(w, r)
		} else {
			_, _ = io.WriteString(w, page)
		}
	})}}
	s.Start()
	t.Cleanup(s.Close)
	return s
}

// listenAll listens at the places that at gives for some port, such as neighbouring ones.
func listenAll(t *testing.T, at func(port int) []string) (listeners []net.Listener, port string) {
	for range 20 {
		first, _ := listen(t)
		port := first.Addr().(*net.TCPAddr).Port
		listeners = []net.Listener{first}
		for _, place := range at(port) {
			if listener, err := net.Listen("tcp", place); err == nil {
				t.Cleanup(func() { listener.Close() })
				listeners = append(listeners, listener)
			}
		}
		if len(listeners) == 1+len(at(port)) {
			return listeners, strconv.Itoa(port)
		}
	}
	t.Skip("this system has no such addresses")
	return nil, ""
}

func TestAURLGivesTheHitRateWithEventsOffAndNamesTheFlag(t *testing.T) {
	t.Parallel()
	engine := servePage(t, vllmPage(0, 1000, 160, 80))
	withPassword := strings.Replace(engine.URL, "//", "//me:secret@", 1) + "/v1?key=secret"
	c := start(t, withPassword, "-events", "ipc://"+filepath.Join(t.TempDir(), "none"))
	c.expect(sums{
		prompt + `.*engine_instance="` + engine.Listener.Addr().String() + `".*model_name="m"`: 1000, cached + ".*device": 160, cached + ".*0:primary": 80,
		pageUp: 1, "watch_engine_connected": 1, "watch_engine_publishes": 0, `build_info\{commit=".+",version=".+"`: 1,
	})
	scrape := c.get(t, "/metrics")
	assert.NotContains(t, scrape, "watch_connections", "events that are off are not a lost connection")
	assert.Regexp(t, `(?s)24\.0%.*Start vLLM with --kv-events-config '\{"enable_kv_cache_events"`, c.get(t, "/"))
	assert.Regexp(t, `(?s)<html.*24\.0%.*Start vLLM with`, c.getPage("/"))
	c.stop()
	assert.NotContains(t, c.output()+scrape, "secret")
}

func TestTroubleWithOnePageCostsOnlyItsFiguresAndTotalsOutlastARestart(t *testing.T) {
	t.Parallel()
	steady, shaky := servePage(t, vllmPage(0, 1000, 100, 0)), servePage(t, "")
	c := start(t, steady.URL, shaky.URL, "-events", "none")
	c.await(shaky.URL + ": cannot read its /metrics: it answered 404 Not Found; SGLang serves it only with --enable-metrics")
	c.expect(sums{prompt: 1000, pageUp: 1})

	shaky.set(vllmPage(0, 500, 50, 0))
	c.expect(sums{prompt: 1500, pageUp: 2})
	shaky.set("<html>")
	steady.set(vllmPage(0, 2000, 100, 0))
	c.expect(sums{prompt: 2500, pageUp: 1, "watch_engine_connected": 1})
	assert.Contains(t, c.get(t, "/"), "No token counts from "+shaky.URL)

	shaky.set(vllmPage(0, 30, 16, 0))
	c.expect(sums{prompt: 2530, cached: 166, pageUp: 2, restarts: 1})
	c.await("it has restarted")
}

func TestCountersThatJumpAboutAreRefused(t *testing.T) {
	t.Parallel()
	engine := servePage(t, vllmPage(0, 9000, 0, 0))
	c := start(t, engine.URL, "-events", "none")
	for _, reading := range [][2]int{{9000, 9000}, {800, 9800}, {70, 9870}} {
		engine.set(vllmPage(0, reading[0], 0, 0))
		c.expect(sums{prompt: float64(reading[1])})
	}
	engine.set(vllmPage(0, 6, 0, 0))
	c.await("as behind a load balancer")
	c.expect(sums{prompt: 9870, pageUp: 0})
}

func TestEachRankOfAPageIsFollowedAtItsOwnPort(t *testing.T) {
	t.Parallel()
	listeners, port := listenAll(t, func(port int) []string { return []string{fmt.Sprint("127.0.0.1:", port+1)} })
	engine := servePage(t, vllmPage(0, 16, 0, 0)+vllmPage(1, 32, 0, 0))
	c := start(t, engine.URL, "-events", port)
	for rank, listener := range listeners {
		accept(t, listener).send(eventtest.Numbered("kv", 0, step(0, rank, 0)))
	}
	c.expect(sums{received + `.*endpoint="http.*rank="0"`: 1, received + `.*endpoint="http.*rank="1"`: 1, prompt + `.*rank="1"`: 32, "watch_engine_connected": 2})
	assert.Contains(t, c.get(t, "/"), "== Fleet of 2 engines")
}

func TestEventsAreFollowedWhileThePageIsDown(t *testing.T) {
	t.Parallel()
	listener, endpoint := listen(t)
	engine := servePage(t, "")
	c := start(t, engine.URL, "-events", endpoint)
	accept(t, listener).send(steps(0, 0, 3)...)
	c.expect(sums{received: 3, inCPU: 3, pageUp: 0})
	engine.set(vllmPage(0, 64, 16, 0))
	c.expect(sums{received: 3, inCPU: 3, prompt: 64, "watch_engine_connected": 1})
}

func TestAnEngineThatConnectsToASidecarIsItsURLs(t *testing.T) {
	t.Parallel()
	c := start(t, servePage(t, vllmPage(0, 64, 16, 0)).URL, "-bind", "0")
	dial(t, c.await(`tcp://(\S+): waiting for engines`)[1]).send(steps(0, 0, 3)...)
	c.expect(sums{received + `.*endpoint="http`: 3, prompt: 64, "watch_engine_connected": 1})
}

func TestWhereAURLsPageAndEventsAre(t *testing.T) {
	for args, want := range map[string][]string{
		"http://Engine:8000":                        {"http://Engine:8000/metrics tcp://engine:5559"},
		"https://a/llm/v1/ -events 5600":            {"https://a/llm/metrics tcp://a:5602"},
		"http://[::1]:1/metrics/":                   {"http://[::1]:1/metrics/ tcp://[::1]:5559"},
		"http://a:1,http://a:2 -events 7,tcp://b:9": {"http://a:1/metrics tcp://a:7", "http://a:2/metrics tcp://b:9"},
		"http://a:1 http://a:2 http://b:1":          {"http://a:1/metrics tcp://", "http://a:2/metrics tcp://", "http://b:1/metrics tcp://b:5559"},
	} {
		o, err := parseOptions(strings.Fields(args), io.Discard)
		require.NoError(t, err, args)
		var got []string
		for _, u := range o.urls {
			events, _ := u.eventsOf(2, 2)
			got = append(got, fmt.Sprint(u.page, " ", events.address))
		}
		assert.Equal(t, want, got, args)
	}
}

func TestARestartBetweenTwoAnswersOfAReplaySocketIsSeen(t *testing.T) {
	t.Parallel()
	var asked atomic.Int64
	replay := serveReplay(t, func(first uint64) [][]byte {
		all := steps(100, 0, 4)
		if asked.Add(1) <= 2 { // The first answer only says whose socket it is.
			all = steps(0, 0, 2)
		}
		return append(all[min(int(first), len(all)):], endMark)
	})
	c := start(t, servePage(t, vllmPage(0, 64, 0, 0)).URL, "-events", "ipc://"+filepath.Join(t.TempDir(), "none"), "-replay", replay)
	c.expect(sums{received: 6, inCPU: 4, restarts: 1, missed: 0})
}

func TestAnEngineThatFeedsARouterIsFollowedThroughItsReplaySocket(t *testing.T) {
	t.Parallel()
	var buffer atomic.Pointer[[][]byte]
	fill := func(began float64, batches uint64) {
		messages := steps(began, 0, batches)
		buffer.Store(&messages)
	}
	fill(0, 3)
	replay := serveReplay(t, func(first uint64) [][]byte {
		all := *buffer.Load()
		return append(slices.Clone(all[min(int(first), len(all)):]), endMark)
	})
	c := start(t, servePage(t, vllmPage(0, 64, 0, 0)).URL, "-events", "ipc://"+filepath.Join(t.TempDir(), "none"), "-replay", replay)
	c.expect(sums{received: 3, inCPU: 3})
	fill(0, 6)
	c.expect(sums{received: 6, inCPU: 6, restarts: 0})
	fill(100, 2)
	c.expect(sums{received: 8, inCPU: 2, restarts: 1})
	fill(200, 4)
	c.expect(sums{received: 12, inCPU: 4, restarts: 2, missed: 0, incomplete: 0})
	assert.NotContains(t, c.get(t, "/"), "No events")
}
