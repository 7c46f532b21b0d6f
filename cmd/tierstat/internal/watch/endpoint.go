package watch

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
	"github.com/tierstat/tierstat/cmd/tierstat/internal/zmq"
)

// address is a place in package net's terms.
type address struct{ network, place string }

// String returns the address as ZeroMQ writes it.
func (a address) String() string {
	if a.network == "unix" {
		return "ipc://" + a.place
	}
	return "tcp://" + a.place
}

// dial returns a connection that closes when ctx ends.
func (a address) dial(ctx context.Context) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: zmq.Patience}).DialContext(ctx, a.network, a.place)
	if err == nil {
		context.AfterFunc(ctx, func() { conn.Close() })
	}
	return conn, err
}

// removeIfAbandoned deletes the socket file that a killed process left, so that it can be bound again.
func (a address) removeIfAbandoned() {
	if info, err := os.Lstat(a.place); a.network != "unix" || err != nil || info.Mode().Type() != os.ModeSocket {
		return
	}
	if conn, err := net.Dial(a.network, a.place); err == nil {
		conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(a.place) // Listen reports a file that stays.
	}
}

// endpoint is where events come from.
type endpoint struct {
	address
	// binds is whether engines connect to it; otherwise it is one engine's.
	binds bool
	// The engine's replay socket is at replay, or at replayPort plus its rank on its host, or nowhere.
	replay     address
	replayPort int
}

func parseEndpoint(text string, binds bool) (endpoint, error) {
	scheme, place, found := strings.Cut(text, "://")
	if !found {
		scheme, place = "tcp", text
	}
	if strings.EqualFold(scheme, "ipc") && place != "" && utf8.ValidString(place) {
		return endpoint{address: address{"unix", place}, binds: binds}, nil
	}
	if !strings.Contains(place, ":") {
		place = ":" + place
	}
	host, portText, err := net.SplitHostPort(strings.TrimSuffix(place, "/"))
	port, portErr := strconv.ParseUint(portText, 10, 16)
	switch {
	case !strings.EqualFold(scheme, "tcp") || cmp.Or(err, portErr) != nil || port == 0 && !binds || !utf8.ValidString(host):
		return endpoint{}, cli.Usagef("%q is not an endpoint: want tcp://HOST:PORT or ipc://PATH", text)
	case host == "*" && !binds:
		return endpoint{}, cli.Usagef("%q is how an engine names the port that it binds; to connect to it, give its host, as in tcp://127.0.0.1:%d", text, port)
	case host == "*":
		host = "0.0.0.0"
	case host == "":
		host = "127.0.0.1"
	}
	return endpoint{address: address{"tcp", net.JoinHostPort(strings.ToLower(host), strconv.Itoa(int(port)))}, binds: binds}, nil
}

// replayAddress returns the replay socket of the engine at remote, or the zero address.
func (e endpoint) replayAddress(remote net.Addr, rank int) address {
	if e.replayPort == 0 {
		return e.replay
	}
	return address{"tcp", net.JoinHostPort(hostOf(remote), strconv.Itoa(e.replayPort+rank))}
}

// hostOf returns the IP address of a TCP peer, and nothing for another.
func hostOf(remote net.Addr) string {
	host, _, _ := net.SplitHostPort(remote.String())
	return host
}
