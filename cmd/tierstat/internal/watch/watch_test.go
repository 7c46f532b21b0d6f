package watch

import (
	"context"
	"encoding/binary"
	"io"
	"math"
	"net"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
	"github.com/tierstat/tierstat/internal/testkit/eventtest"
	"github.com/tierstat/tierstat/kvevents"
)

// step is a batch that computes and offloads block seq, in a run of the engine that began at some second.
func step(began float64, rank int, seq uint64) []byte {
	return eventtest.BatchAt(began+float64(seq), rank, eventtest.Stored("GPU", seq), eventtest.Offloaded("CPU", seq))
}

// steps returns the messages from first up to end.
func steps(began float64, first, end uint64) (messages [][]byte) {
	for seq := first; seq < end; seq++ {
		messages = append(messages, eventtest.Numbered("", seq, step(began, 0, seq)))
	}
	return messages
}

const (
	received   = "watch_received_batches_total"
	replayed   = "watch_replayed_batches_total"
	missed     = "watch_missed_batches_total"
	restarts   = "watch_restarts_total"
	bad        = "watch_bad_batches_total"
	incomplete = `incomplete\{.*0:primary`
	inCPU      = `tier_chunks\{.*0:primary`
)

var endMark = eventtest.Numbered("", math.MaxUint64, nil)

func TestItPrintsAndServesWhatAnEngineDoes(t *testing.T) {
	t.Parallel()
	listener, endpoint := listen(t)
	c := start(t, endpoint, "-every", "10ms", "-token-bytes", "64KiB", "-sizes", "3000,1GiB")
	accept(t, listener).send(append(steps(0, 0, 3),
		eventtest.Numbered("", 3, eventtest.Batch(eventtest.Removed("GPU", 1), eventtest.Stored("GPU", 1))))...)
	c.expect(sums{
		received: 4, missed: 0, incomplete: 0, inCPU: 3, "cached_tokens_total": 16, "watch_connections": 1, "watch_engine_connected": 1,
		`capacity_requests_total\{chunks="1024"`: 4, `capacity_requests_total\{chunks="3000"`: 4,
	})
	c.await(`(?s)25.0% of them were loaded.*3 MiB.*1 GiB`)
	assert.Contains(t, c.get(t, "/"), "25.0% of them were loaded")
	assert.NotRegexp(t, "vllm:|prompt_tokens", c.get(t, "/metrics"))
	c.stop()
	assert.Contains(t, c.output(), "== "+endpoint+", rank 0: 4 batches")
	assert.NotContains(t, c.output(), "not connected")
}

func TestSequenceNumbers(t *testing.T) {
	t.Parallel()
	garbage := eventtest.Numbered("", 2, eventtest.Encode(eventtest.TokenID))
	for name, test := range map[string]struct {
		// Each connection's messages.
		sent   [][][]byte
		replay func(first uint64) [][]byte
		want   sums
	}{
		"a late join is incomplete": {
			sent: [][][]byte{steps(0, 5, 8)},
			want: sums{received: 3, missed: 0, incomplete: 1, inCPU: 3},
		},
		"so is a gap": {
			sent: [][][]byte{slices.Concat(steps(0, 0, 3), steps(0, 7, 9))},
			want: sums{received: 5, missed: 4, incomplete: 1, inCPU: 2},
		},
		"a new connection that goes on is neither": {
			sent: [][][]byte{steps(0, 0, 3), steps(0, 3, 5)},
			want: sums{received: 5, missed: 0, restarts: 0, incomplete: 0, inCPU: 5},
		},
		"a lower number is a restart": {
			sent: [][][]byte{steps(0, 0, 5), steps(100, 0, 2)},
			want: sums{received: 7, missed: 0, restarts: 1, incomplete: 0, inCPU: 2},
		},
		"whose first batches may be lost": {
			sent: [][][]byte{steps(0, 0, 5), steps(100, 2, 4)},
			want: sums{received: 7, missed: 2, restarts: 1, incomplete: 1, inCPU: 2},
		},
		"a batch that is sent twice counts once": {
			sent: [][][]byte{slices.Concat(steps(0, 0, 1), steps(0, 0, 4), steps(0, 2, 5))},
			want: sums{received: 5, restarts: 0, incomplete: 0, inCPU: 5},
		},
		"a bad batch is a lost one": {
			sent: [][][]byte{slices.Concat(steps(0, 0, 2), [][]byte{garbage, eventtest.Message([]byte("one frame"))}, steps(0, 3, 5))},
			want: sums{received: 4, bad + ".*malformed": 2, missed: 1, incomplete: 1},
		},
		"also if it is the last": {
			sent: [][][]byte{append(steps(0, 0, 2), garbage)},
			want: sums{received: 2, bad: 1, incomplete: 1},
		},
		"unless replay has it whole": {
			sent:   [][][]byte{append(steps(0, 0, 2), garbage)},
			replay: func(first uint64) [][]byte { return append(steps(0, first, 3), endMark) },
			want:   sums{received: 3, replayed: 1, bad: 1, missed: 0, incomplete: 0, inCPU: 3},
		},
		"and not cut short again": {
			sent:   [][][]byte{slices.Concat(steps(0, 0, 2), [][]byte{garbage}, steps(0, 3, 4))},
			replay: func(uint64) [][]byte { return slices.Concat(steps(0, 1, 2), [][]byte{garbage}, steps(0, 3, 4)) },
			want:   sums{received: 3, replayed: 0, missed: 1, incomplete: 1},
		},
		"a publisher may count from 1": {
			sent: [][][]byte{steps(0, 1, 4), steps(100, 1, 3)},
			want: sums{received: 5, missed: 0, restarts: 1, incomplete: 0, inCPU: 2},
		},
		"also in its replay socket": {
			sent:   [][][]byte{steps(0, 3, 4)},
			replay: func(uint64) [][]byte { return steps(0, 1, 4) },
			want:   sums{received: 3, replayed: 2, incomplete: 0},
		},
		"but not with a batch that continues a prompt": {
			sent: [][][]byte{{eventtest.Numbered("", 1, eventtest.Batch(eventtest.Stored("GPU", 8).After(7), eventtest.Offloaded("CPU", 8)))}},
			want: sums{received: 1, incomplete: 1},
		},
		"a bad batch hides no later gap": {
			sent: [][][]byte{slices.Concat(steps(0, 0, 2), [][]byte{garbage}, steps(0, 2, 4), steps(0, 5, 6))},
			want: sums{received: 5, bad: 1, missed: 1, incomplete: 1},
		},
		"replay fills a late join and a gap": {
			sent:   [][][]byte{slices.Concat(steps(0, 3, 5), steps(0, 8, 10))},
			replay: func(first uint64) [][]byte { return append(steps(0, first, 10), endMark) },
			want:   sums{received: 10, replayed: 6, missed: 0, incomplete: 0, inCPU: 10},
		},
		"with a topic in its answers, and no end": {
			sent: [][][]byte{steps(0, 1, 2)},
			replay: func(first uint64) [][]byte {
				return [][]byte{eventtest.Message(nil, nil, binary.BigEndian.AppendUint64(nil, first), step(0, 0, first))}
			},
			want: sums{received: 2, replayed: 1, incomplete: 0},
		},
		"with holes in its answers": {
			sent:   [][][]byte{steps(0, 9, 10)},
			replay: func(first uint64) [][]byte { return slices.Concat(steps(0, first, first+2), steps(0, first+3, 20)) },
			want:   sums{received: 10, replayed: 9, missed: 0, incomplete: 0, inCPU: 10},
		},
		"but not what the engine has dropped": {
			sent:   [][][]byte{slices.Concat(steps(0, 0, 2), steps(0, 9, 10))},
			replay: func(uint64) [][]byte { return steps(0, 6, 10) },
			want:   sums{received: 6, replayed: 3, missed: 4, incomplete: 1, inCPU: 4},
		},
		"nor from a socket that stays silent": {
			sent:   [][][]byte{slices.Concat(steps(0, 0, 2), steps(0, 4, 5))},
			replay: func(uint64) [][]byte { return nil },
			want:   sums{received: 3, missed: 2, incomplete: 1},
		},
		"nor from another rank's": {
			sent:   [][][]byte{steps(0, 2, 3)},
			replay: func(uint64) [][]byte { return [][]byte{eventtest.Numbered("", 0, step(0, 1, 0))} },
			want:   sums{received: 1, replayed: 0, incomplete: 1},
		},
		"replay shows a restart that looks like a gap": {
			sent:   [][][]byte{steps(0, 0, 3), steps(100, 5, 6)},
			replay: func(first uint64) [][]byte { return steps(100, first, 6) },
			want:   sums{received: 9, replayed: 5, restarts: 1, missed: 0, incomplete: 0, inCPU: 6},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			listener, endpoint := listen(t)
			args := []string{endpoint}
			if test.replay != nil {
				args = append(args, "-replay", serveReplay(t, test.replay))
			}
			c := start(t, args...)
			for _, messages := range test.sent {
				p := accept(t, listener)
				p.send(messages...)
				p.hangUp()
			}
			test.want["watch_engine_connected"] = 0
			c.expect(test.want)
		})
	}
}

func TestAnOversizedBatchIsSkipped(t *testing.T) {
	t.Parallel()
	listener, endpoint := listen(t)
	c := start(t, endpoint)
	accept(t, listener).send(steps(0, 0, 1)[0], eventtest.Numbered("", 1, make([]byte, kvevents.MaxBatchBytes+1)), steps(0, 2, 3)[0])
	c.expect(sums{received: 2, bad + ".*too_large": 1, missed: 1, incomplete: 1})
	c.await("the limit is 64 MiB")
}

func TestEnginesThatConnectAreKeptApart(t *testing.T) {
	t.Parallel()
	c := start(t, "-bind", "0", "-max-engines", "5", "-max-blocks", "3")
	bound := c.await(`tcp://(127\.0\.0\.1:\d+): waiting for engines`)[1]
	first := dial(t, bound)
	first.send(
		eventtest.Numbered("kv@a", 0, step(0, 0, 0)),
		eventtest.Numbered("kv@a", 0, step(0, 1, 0)),
		eventtest.Numbered("\x1b[2J\xff", 0, step(0, 0, 0)),
		eventtest.Numbered("\x1b[2J\xfe", 0, step(0, 0, 0)),
	)
	c.expect(sums{received: 4})
	dial(t, bound).send(eventtest.Numbered("kv@a", 0, step(0, 0, 0)))
	c.expect(sums{received: 5, received + `.*peer="127.0.0.1#2"`: 1, received + `.*rank="1"`: 1, restarts: 0, "watch_connections": 2})

	first.send(eventtest.Numbered("kv@b", 0, step(0, 0, 0)), eventtest.Numbered("kv@a", 1, step(0, 0, 1)))
	c.expect(sums{received: 6, bad + ".*too_many_engines": 1})
	c.await(`(?s)more than -max-engines, which is 5.*more than 3 blocks`)
	c.stop()
	assert.NotContains(t, c.output(), "\x1b")
}

func TestAReplayPortIsOnTheEnginesHostPlusItsRank(t *testing.T) {
	t.Parallel()
	replay := serveReplay(t, func(uint64) [][]byte { return [][]byte{eventtest.Numbered("", 0, step(0, 2, 0))} })
	port, err := strconv.Atoi(replay[strings.LastIndex(replay, ":")+1:])
	require.NoError(t, err)
	c := start(t, "-bind", "0", "-replay", strconv.Itoa(port-2))
	dial(t, c.await(`tcp://(\S+): waiting for engines`)[1]).send(eventtest.Numbered("", 1, step(0, 2, 1)))
	c.expect(sums{received: 2, replayed: 1, incomplete: 0})
}

func TestItWaitsForAnEngineAndSaysHowToTurnEventsOn(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("the path of a socket may be too long here")
	}
	path := filepath.Join(t.TempDir(), "s")
	c := start(t, "ipc://"+path)
	c.await(`(?s)waiting for the engine.*No events yet.*--kv-events-config`)
	c.expect(sums{"watch_connections": 0})

	listener, err := net.Listen("unix", path)
	require.NoError(t, err)
	defer listener.Close()
	conn, err := listener.Accept()
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Write(append(eventtest.Hello("PUB"), steps(0, 0, 1)[0]...))
	require.NoError(t, err)
	c.expect(sums{"watch_connections": 1, received: 1})
}

func TestAnEngineThatStaysAwayLeavesItsFleetAndIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		r := newRoster(kvevents.Config{}, 2)
		go r.tend(ctx)
		claim := func(host string) *engine {
			e, err := r.claim(ctx, identity{host: host}, handover)
			require.NoError(t, err)
			return e
		}
		stays, replaced := claim("a"), claim("b")
		r.release(replaced)
		time.Sleep(leaveAfter / 2)
		assert.False(t, replaced.standing().left)
		time.Sleep(forgetAfter - time.Minute)
		assert.Equal(t, []*engine{stays, replaced}, r.all())
		assert.Equal(t, []bool{false, true}, []bool{stays.standing().left, replaced.standing().left})

		leaves := claim("c")
		assert.Equal(t, []*engine{stays, leaves}, r.all(), "one that has left makes room at the limit")
		r.release(leaves)
		time.Sleep(time.Minute)
		r.release(stays)
		time.Sleep(time.Minute)
		last := claim("d")
		assert.Equal(t, []*engine{stays, last}, r.all(), "but only the one that left first")
		time.Sleep(forgetAfter)
		assert.Equal(t, []*engine{last}, r.all())
	})
}

func TestEndpointsAreLoopbackUnlessTheyNameAHost(t *testing.T) {
	o, err := parseOptions([]string{"1,TCP://Engine:2/", "[::1]:3", "-bind", "4", "-bind", "tcp://:5, tcp://*:6"}, io.Discard)
	require.NoError(t, err)
	var got []string
	for _, e := range o.endpoints {
		got = append(got, e.place)
	}
	assert.Equal(t, []string{"127.0.0.1:1", "engine:2", "[::1]:3", "127.0.0.1:4", "127.0.0.1:5", "0.0.0.0:6"}, got)
	assert.Equal(t, "127.0.0.1:2112", o.listen)
}

func TestMistakesAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"":                          "name an engine",
		"ftp://a:1":                 "want tcp://HOST:PORT",
		"http://:1":                 "want http://HOST:PORT",
		"http://a:1 HTTP://A:1/v1/": "named twice",
		"http://localhost:1 tcp://127.0.0.1:5557": "named twice",
		"http://a:1 http://b:1 -events a:2":       "an endpoint for each of the 2 URLs",
		"dns+http://a:1 -events a:2":              "must be one port",
		"dns+http://a:1 -replay a:2":              "must be a port",
		"dns+http://a:1 -bind 2":                  "cannot tell which URL",
		"a:1 -events 2":                           "goes with an engine's URL",
		"a:5557 a:5558 -replay 5558":              "move the engine's replay_endpoint",
		"-bind 5557,5558 -replay 5558":            "move the engine's replay_endpoint",
		"a:1 some.msgpack.gz":                     "cannot be mixed",
		"some.msgpack.gz -record b":               "not for files",
		"a:1 -record b -record-limit 1kB":         "at least 1MiB",
		"tcp://a":                                 "want tcp://HOST:PORT",
		"tcp://a:65536":                           "want tcp://HOST:PORT",
		"tcp://*:5557":                            "give its host",
		"a:1 tcp://A:1":                           "named twice",
		"a:1 b:1 -max-engines 1":                  "more than -max-engines",
		"a:1 b:1 -replay a:2":                     "an endpoint for each of the 2 engines",
		"ipc://a -replay 2":                       "needs a whole endpoint",
		"a:1 -sizes 1GiB":                         "needs -model or -token-bytes",
		"a:1 -sizes 1B -token-bytes 100":          "less than one token",
		"a:1 -every -1s":                          "cannot be negative",
	} {
		_, err := parseOptions(strings.Fields(args), io.Discard)
		require.ErrorAs(t, err, new(cli.UsageError), args)
		assert.ErrorContains(t, err, want, args)
	}
}

func TestAPortThatIsTakenIsAnError(t *testing.T) {
	listener, endpoint := listen(t)
	streams := cli.Streams{Out: io.Discard, Err: io.Discard}
	assert.ErrorContains(t, Run(t.Context(), []string{"-listen", listener.Addr().String(), endpoint}, streams), "-listen")
	assert.ErrorContains(t, Run(t.Context(), []string{"-listen", "127.0.0.1:0", "-bind", endpoint}, streams), "-bind")
}

func TestASocketFileIsReplacedOnlyIfItIsAbandoned(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the path of a socket may be too long here")
	}
	path := filepath.Join(t.TempDir(), "s")
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	require.NoError(t, err)
	assert.ErrorContains(t, Run(t.Context(), []string{"-listen", "", "-bind", "ipc://" + path}, cli.Streams{Out: io.Discard, Err: io.Discard}), "in use")
	listener.SetUnlinkOnClose(false)
	require.NoError(t, listener.Close())
	start(t, "-bind", "ipc://"+path).await("waiting for engines")
}
