package watch

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/eventtest"
)

// dnsAnswer is what a name server says of every name: a response code, and the last bytes of addresses 127.0.0.x.
type dnsAnswer struct {
	code  byte
	hosts []byte
}

const serverFailure, noSuchName = 2, 3

// serveDNS returns the address of a name server, written from RFC 1035.
func serveDNS(t *testing.T, answer *atomic.Pointer[dnsAnswer]) string {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	go func() {
		for query := make([]byte, 512); ; {
			_, from, err := conn.ReadFrom(query)
			if err != nil {
				return
			}
			const headerBytes, typeA = 12, 1
			end, a := headerBytes+bytes.IndexByte(query[headerBytes:], 0)+5, *answer.Load()
			if binary.BigEndian.Uint16(query[end-4:]) != typeA {
				a.hosts = nil
			}
			reply := slices.Concat(query[:2], []byte{0x85, 0x80 | a.code, 0, 1, 0, byte(len(a.hosts)), 0, 0, 0, 0}, query[headerBytes:end])
			for _, host := range a.hosts {
				reply = append(reply, 0xc0, headerBytes, 0, typeA, 0, 1, 0, 0, 0, 1, 0, 4, 127, 0, 0, host)
			}
			_, _ = conn.WriteTo(reply, from)
		}
	}()
	return conn.LocalAddr().String()
}

func TestANameIsFollowedAsPodsComeAndGo(t *testing.T) {
	t.Parallel()
	second := func(port int) []string { return []string{fmt.Sprint("127.0.0.2:", port)} }
	pages, pagePort := listenAll(t, second)
	events, eventPort := listenAll(t, second)
	first := servePageAt(t, pages[0], vllmPage(0, 1000, 100, 0))
	servePageAt(t, pages[1], vllmPage(0, 3000, 900, 0))
	var answer atomic.Pointer[dnsAnswer]
	answer.Store(&dnsAnswer{code: noSuchName})
	c := start(t, "dns+http://engines.test.:"+pagePort, "-events", eventPort, "-resolver", serveDNS(t, &answer))
	c.await("the name has no address yet")

	answer.Store(&dnsAnswer{hosts: []byte{2, 1}})
	stays, goes := accept(t, events[0]), accept(t, events[1])
	goes.send(steps(0, 0, 2)...)
	c.expect(sums{prompt + `.*engine_instance="127.0.0.2:`: 3000, prompt: 4000, received: 2})
	stays.send(steps(0, 0, 1)...)
	c.expect(sums{received: 3, elsewhere: 1})

	answer.Store(&dnsAnswer{code: serverFailure})
	c.await("its engines stay as they were")
	c.expect(sums{pageUp: 2, "watch_connections": 2})

	answer.Store(&dnsAnswer{hosts: []byte{1}})
	c.await("127.0.0.2 has gone")
	stays.send(eventtest.Numbered("", 1, step(0, 0, 1)))
	c.expect(sums{pageUp: 1, "watch_connections": 1, "watch_engine_connected": 1, received: 4, elsewhere: 1})
	assert.Regexp(t, `^== Fleet of 1 engine: .*1 left(?s:.*)25\.0%`, c.get(t, "/"))

	first.set(vllmPage(0, 2000, 100, 0))
	answer.Store(&dnsAnswer{hosts: []byte{1, 2}})
	c.expect(sums{pageUp: 2, prompt: 5000})
	assert.Regexp(t, `^== Fleet of 2 engines(?s:.*)20\.0%`, c.get(t, "/"), "a pod that comes back counts once")
}
