package watch

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
	"github.com/tierstat/tierstat/internal/testkit/eventtest"
)

const timeout, tick = 30 * time.Second, 5 * time.Millisecond

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// command is a running watch, and all that it has printed.
type command struct {
	t    *testing.T
	url  string
	stop func()

	mu      sync.Mutex
	printed bytes.Buffer
}

func (c *command) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.printed.Write(p)
}

func (c *command) output() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.printed.String()
}

func start(t *testing.T, args ...string) *command {
	ctx, cancel := context.WithCancel(t.Context())
	c, done := &command{t: t}, make(chan error)
	go func() {
		done <- Run(ctx, append(args, "-listen", "127.0.0.1:0", "-poll", "10ms"), cli.Streams{Out: c, Err: c})
	}()
	c.stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-done)
		assert.NotContains(t, c.output(), strconv.Itoa(eventtest.TokenID))
	})
	t.Cleanup(c.stop)
	c.url = c.await(`serving (http://\S+)/metrics`)[1]
	return c
}

func (c *command) await(pattern string) (match []string) {
	c.t.Helper()
	require.EventuallyWithT(c.t, func(t *assert.CollectT) { assert.Regexp(t, pattern, c.output()) }, timeout, tick)
	return regexp.MustCompile(pattern).FindStringSubmatch(c.output())
}

func (c *command) get(t require.TestingT, path string) string { return c.getAs(t, path, "*/*") }

// getPage asks as a browser does.
func (c *command) getPage(path string) string { return c.getAs(c.t, path, "text/html") }

func (c *command) getAs(t require.TestingT, path, accept string) string {
	request, err := http.NewRequest(http.MethodGet, c.url+path, nil)
	require.NoError(t, err)
	request.Header.Set("Accept", accept)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", body)
	return string(body)
}

// sums maps a regular expression to the sum of the series that match it after "tierstat_".
type sums map[string]float64

// expect waits until one scrape has all the sums.
func (c *command) expect(want sums) {
	c.t.Helper()
	require.EventuallyWithT(c.t, func(t *assert.CollectT) {
		got, page := sums{}, c.get(t, "/metrics")
		for pattern := range want {
			for _, line := range regexp.MustCompile("(?m)^tierstat_"+pattern+".*").FindAllString(page, -1) {
				value, err := strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64)
				require.NoError(t, err)
				got[pattern] += value
			}
		}
		assert.Equal(t, want, got)
	}, timeout, tick)
}

func listen(t *testing.T) (listener net.Listener, endpoint string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener, "tcp://" + listener.Addr().String()
}

// publisher is one connection of an engine's PUB socket.
type publisher struct {
	t *testing.T
	*net.TCPConn
}

func accept(t *testing.T, listener net.Listener) publisher {
	conn, err := listener.Accept()
	require.NoError(t, err)
	return greet(t, conn)
}

func dial(t *testing.T, hostPort string) publisher {
	conn, err := net.Dial("tcp", hostPort)
	require.NoError(t, err)
	return greet(t, conn)
}

func greet(t *testing.T, conn net.Conn) publisher {
	t.Cleanup(func() { conn.Close() })
	p := publisher{t, conn.(*net.TCPConn)}
	p.send(eventtest.Hello("PUB"))
	return p
}

func (p publisher) send(messages ...[]byte) {
	for _, message := range messages {
		_, err := p.Write(message)
		require.NoError(p.t, err)
	}
}

// hangUp ends the connection after what was sent. Close would reset it, as the greeting is unread.
func (p publisher) hangUp() { require.NoError(p.t, p.CloseWrite()) }

// serveReplay returns the endpoint of a ROUTER socket that sends what answer returns.
func serveReplay(t *testing.T, answer func(first uint64) [][]byte) string {
	listener, endpoint := listen(t)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = conn.Write(eventtest.Hello("ROUTER"))
			// After the greeting and READY come an empty frame and one of 8 bytes.
			greeting := make([]byte, 64+2)
			_, _ = io.ReadFull(conn, greeting)
			rest := make([]byte, int(greeting[65])+2+2+8)
			_, _ = io.ReadFull(conn, rest)
			_, _ = conn.Write(bytes.Join(answer(binary.BigEndian.Uint64(rest[len(rest)-8:])), nil))
			_, _ = io.Copy(io.Discard, conn)
			conn.Close()
		}
	}()
	return endpoint
}
