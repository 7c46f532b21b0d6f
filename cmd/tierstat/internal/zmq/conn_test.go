package zmq_test

import (
	"bytes"
	"io"
	"net"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/zmq"
	"github.com/tierstat/tierstat/internal/testkit/eventtest"
)

// script is a peer that sends fixed bytes and then hangs up.
type script struct {
	net.Conn
	in   io.Reader
	sent bytes.Buffer
}

func (s *script) Read(p []byte) (int, error)     { return s.in.Read(p) }
func (s *script) Write(p []byte) (int, error)    { return s.sent.Write(p) }
func (*script) SetDeadline(time.Time) error      { return nil }
func (*script) SetReadDeadline(time.Time) error  { return nil }
func (*script) SetWriteDeadline(time.Time) error { return nil }

func subscribe(t *testing.T, maxBytes int, wire ...[]byte) (*zmq.Conn, *script) {
	peer := &script{in: bytes.NewReader(append(eventtest.Hello("PUB"), slices.Concat(wire...)...))}
	conn, err := zmq.Subscribe(peer, maxBytes)
	require.NoError(t, err)
	return conn, peer
}

func TestMessagesPastTheLimitsAreSkipped(t *testing.T) {
	want := [][]byte{{}, []byte("a"), bytes.Repeat([]byte("b"), 9999)}
	conn, peer := subscribe(t, 10_000,
		eventtest.Message(make([]byte, 10_000), []byte("c"), nil),
		eventtest.Message(make([][]byte, 100)...),
		eventtest.Command("PING", []byte("\x00\x00context")),
		eventtest.Message(want...),
	)
	for range 2 {
		_, err := conn.Receive()
		require.ErrorIs(t, err, zmq.ErrSkipped)
	}
	frames, err := conn.Receive()
	require.NoError(t, err)
	assert.Equal(t, want, frames)
	assert.True(t, bytes.HasSuffix(peer.sent.Bytes(), eventtest.Command("PONG", []byte("context"))))
}

func TestALengthFieldAllocatesNothing(t *testing.T) {
	for header, want := range map[string]error{
		"\x02\x00\x00\x00\x00\x03\xff\xff\xff": io.ErrUnexpectedEOF,
		"\x02\x00\x00\x00\x00\x3f\xff\xff\xff": io.EOF,
		"\x02\x7f\xff\xff\xff\xff\xff\xff\xff": zmq.ErrDamaged,
		"\x06\x00\x00\x00\x00\x03\xff\xff\xff": zmq.ErrDamaged,
	} {
		conn, _ := subscribe(t, 64<<20, []byte(header), []byte("the rest never comes"))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := conn.Receive()
		runtime.ReadMemStats(&after)
		require.ErrorIs(t, err, want)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20))
	}
}

func TestOnlyAPublisherPassesTheHandshake(t *testing.T) {
	for _, wire := range [][]byte{
		bytes.Repeat([]byte("HTTP/1.1 400 Bad Request\r\n"), 4),
		eventtest.Hello("ROUTER"),
		eventtest.Hello("UNHEARD-OF"),
		append(eventtest.Greeting(), eventtest.Command("READY", []byte("\x01a"))...),
		append(eventtest.Greeting(), eventtest.Command("ERROR", nil)...),
		append(eventtest.Greeting(), "\x06\x00\x00\x7f\xff\xff\xff\xff\xff"...),
	} {
		_, err := zmq.Subscribe(&script{in: bytes.NewReader(wire)}, 100)
		assert.Error(t, err, "%q", wire)
	}
}

func TestAPeerIsGoneOnceItStopsAnsweringPings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		defer ours.Close()
		vanishes := time.Now().Add(time.Hour)
		go theirs.Write(eventtest.Hello("PUB")) //nolint:errcheck // Subscribe fails if this does.
		go func() {
			buffer := make([]byte, 100)
			for n, err := 0, error(nil); err == nil; n, err = theirs.Read(buffer) {
				if bytes.Contains(buffer[:n], []byte("PING")) && time.Now().Before(vanishes) {
					_, _ = theirs.Write(eventtest.Command("PONG", nil))
				}
			}
		}()
		conn, err := zmq.Subscribe(ours, 100)
		require.NoError(t, err)
		_, err = conn.Receive()
		require.ErrorContains(t, err, "no answer to pings")
		assert.WithinRange(t, time.Now(), vanishes, vanishes.Add(zmq.Patience))
	})
}

func FuzzReceive(f *testing.F) {
	f.Add(slices.Concat(eventtest.Hello("PUB")[64:], eventtest.Command("PING", []byte{0, 0}), eventtest.Numbered("kv", 1, []byte("batch"))))
	f.Fuzz(func(t *testing.T, wire []byte) {
		conn, err := zmq.Subscribe(&script{in: bytes.NewReader(append(eventtest.Greeting(), wire...))}, 20)
		for err == nil {
			var frames [][]byte
			frames, err = conn.Receive()
			require.LessOrEqual(t, len(slices.Concat(frames...)), 20)
		}
	})
}
