//go:build unix

package integration

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/eventtest"
	"github.com/tierstat/tierstat/internal/testkit/servertest"
	"github.com/tierstat/tierstat/internal/testkit/testenv"
)

const anyLoopbackPort = "tcp://127.0.0.1:*"

// publisher is a Python process with an engine's sockets.
type publisher struct {
	*servertest.Process
	input          io.Writer
	events, replay string
}

func pythonWithZMQ(t *testing.T) string {
	// Debian's package is for Debian's Python, which need not be the first on PATH.
	for _, python := range []string{"python3", "/usr/bin/python3"} {
		if exec.Command(python, "-c", "import zmq").Run() == nil {
			return python
		}
	}
	return testenv.Program(t, "python3-zmq", "a python3 that can import zmq")
}

func startPublisher(t *testing.T, mode, events, replay, topic string) *publisher {
	cmd := exec.Command(pythonWithZMQ(t), "testdata/publisher.py", mode, events, replay, topic)
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	p := &publisher{Process: servertest.Start(t, cmd), input: input}
	match := p.Await(t, `events at (\S+) replay at (\S+)\n`)
	p.events, p.replay = match[1], match[2]
	return p
}

func (p *publisher) do(t require.TestingT, action string, batches ...[]byte) {
	for _, batch := range batches {
		_, err := fmt.Fprintln(p.input, action, base64.StdEncoding.EncodeToString(batch))
		require.NoError(t, err)
	}
}

// watcher is a running `tierstat watch`.
type watcher struct{ *servertest.Server }

func buildTierstat(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "tierstat")
	output, err := exec.Command("go", "-C", "../..", "build", "-buildvcs=false", "-o", path, "./cmd/tierstat").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return path
}

func startWatcher(t *testing.T, program string, args ...string) watcher {
	p := servertest.Start(t, exec.Command(program, append([]string{"watch", "-listen", "127.0.0.1:0"}, args...)...))
	match := p.Await(t, `serving (http://(\S+))/metrics`)
	return watcher{&servertest.Server{Process: p, URL: match[1], Addr: match[2]}}
}

// sum adds up the series that start with a regular expression.
func (w watcher) sum(t require.TestingT, pattern string) (sum float64) {
	for _, line := range regexp.MustCompile("(?m)^"+pattern+".*").FindAllString(string(w.Get(t, "/metrics")), -1) {
		value, err := strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64)
		require.NoError(t, err)
		sum += value
	}
	return sum
}

// await waits for a sum. It sends an empty batch at each look, because a PUB
// socket drops what it sends too early, and only a later batch shows the gap.
func (w watcher) await(t *testing.T, pattern string, want float64, nudged ...*publisher) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		for _, p := range nudged {
			p.do(t, "send", eventtest.Batch())
		}
		assert.Equal(t, want, w.sum(t, pattern), pattern)
	}, servertest.Timeout, servertest.Tick)
}

// offloadCut has 6,822 blocks stored on the GPU, of which 157 were loaded, and ends with 5,000 in the CPU.
func offloadCut(t *testing.T) [][]byte {
	return eventtest.Read(t, "../../kvevents/testdata/offload.msgpack.gz")
}

func TestWatchOverLibzmq(t *testing.T) {
	t.Parallel()
	pythonWithZMQ(t)
	program, batches := buildTierstat(t), offloadCut(t)

	t.Run("replay makes a late join, a gap and a restart exact", func(t *testing.T) {
		t.Parallel()
		p := startPublisher(t, "bind", anyLoopbackPort, anyLoopbackPort, "")
		// These overflow the replay socket's queue of 1,000 messages.
		for range 5000 {
			p.do(t, "send", eventtest.Batch())
		}
		p.do(t, "send", batches[:50]...)
		w := startWatcher(t, program, p.events, "-replay", p.replay)
		p.do(t, "send", batches[50:80]...)
		p.do(t, "drop", batches[80:120]...)
		p.do(t, "send", batches[120:]...)
		w.await(t, "tierstat_requested_chunks_total", 6822, p)

		p.Stop(t, syscall.SIGKILL)
		w.await(t, "tierstat_watch_connections", 0)
		p = startPublisher(t, "bind", p.events, p.replay, "")
		p.do(t, "send", batches...)
		w.await(t, "tierstat_requested_chunks_total", 2*6822, p)
		for pattern, want := range map[string]float64{
			"tierstat_cached_tokens_total": 2 * 157 * 16, "tierstat_tier_chunks.*primary": 5000, "tierstat_incomplete": 0,
			"tierstat_watch_restarts_total": 1, "tierstat_watch_missed_batches_total": 0, "tierstat_watch_bad_batches_total": 0,
		} {
			w.await(t, pattern, want)
		}
		assert.Zero(t, w.Stop(t, syscall.SIGTERM))
		assert.Contains(t, w.Output(), "The GPU lacked 13,644 blocks of 16 tokens, and 2.3% of them were loaded")
	})

	t.Run("an engine that connects to a router keeps it, and is followed and recorded by its URL", func(t *testing.T) {
		t.Parallel()
		router := startWatcher(t, program, "-bind", "0")
		p := startPublisher(t, "connect", router.Await(t, `(tcp://\S+): waiting for engines`)[1], anyLoopbackPort, "kv@a@m")
		router.await(t, "tierstat_watch_engine_connected", 1, p)
		page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintln(w, "vllm:prompt_tokens_total 0\nvllm:prefix_cache_hits_total 0")
		}))
		defer page.Close()
		dir := t.TempDir()
		w := startWatcher(t, program, page.URL, "-events", "ipc://"+filepath.Join(dir, "none"), "-replay", p.replay, "-record", dir, "-poll", "50ms")
		p.do(t, "send", batches...)
		const stored = `tierstat_stored_chunks_total.*"device"`
		router.await(t, stored, 6822)
		w.await(t, stored, 6822)
		assert.Zero(t, w.Stop(t, syscall.SIGTERM))
		recorded, err := exec.Command(program, "watch", dir).Output()
		require.NoError(t, err)
		assert.Contains(t, string(recorded), "6,822")
		assert.Contains(t, w.Output(), string(recorded))
	})

	t.Run("an engine that hangs is noticed, and an idle one is kept", func(t *testing.T) {
		t.Parallel()
		idle, hung := startPublisher(t, "bind", anyLoopbackPort, anyLoopbackPort, ""), startPublisher(t, "bind", anyLoopbackPort, anyLoopbackPort, "")
		w := startWatcher(t, program, idle.events, hung.events)
		w.await(t, "tierstat_watch_connections", 2)
		w.await(t, "tierstat_watch_engine_connected", 1, hung)
		hung.Signal(t, syscall.SIGSTOP)
		w.Await(t, regexp.QuoteMeta(hung.events)+": lost .*no answer to pings")
		w.await(t, "tierstat_watch_connections", 1)
		hung.Signal(t, syscall.SIGCONT)
		w.await(t, "tierstat_watch_connections", 2)
		assert.NotContains(t, w.Output(), idle.events+": lost")
	})

	t.Run("a fleet that connects adds up in Prometheus", func(t *testing.T) {
		t.Parallel()
		w := startWatcher(t, program, "-bind", "0")
		bound := w.Await(t, `(tcp://\S+): waiting for engines`)[1]
		var fleet []*publisher
		for _, pod := range []string{"a", "b", "c"} {
			fleet = append(fleet, startPublisher(t, "connect", bound, anyLoopbackPort, "kv@"+pod+"@model"))
		}
		w.await(t, "tierstat_watch_engine_connected", 3, fleet...)
		for _, p := range fleet {
			p.do(t, "send", batches...)
		}
		prometheus := servertest.StartPrometheus(t, servertest.PrometheusConfig{Targets: []string{w.Addr}})
		prometheus.AwaitValue(t, "sum(tierstat_cached_tokens_total)", 3*157*16)
		prometheus.AwaitValue(t, `sum(tierstat_tier_chunks{tier="0:primary"})`, 3*5000)
		prometheus.AwaitValue(t, `tierstat_requested_chunks_total{topic="kv@b@model"}`, 6822)

		lint := exec.Command(testenv.Program(t, "prometheus", "promtool"), "check", "metrics")
		lint.Stdin = strings.NewReader(string(w.Get(t, "/metrics")))
		output, err := lint.CombinedOutput()
		assert.NoError(t, err, "%s", output)
	})
}
