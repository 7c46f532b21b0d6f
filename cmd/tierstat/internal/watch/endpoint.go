package watch

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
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

// plus returns the address so many ports further on, as engines place their ranks, or the zero address.
func (a address) plus(ports int) address {
	if ports == 0 {
		return a
	}
	host, portText, _ := net.SplitHostPort(a.place)
	port, err := strconv.ParseUint(portText, 10, 16)
	if a.network != "tcp" || err != nil || ports > math.MaxUint16-int(port) {
		return address{}
	}
	return address{"tcp", net.JoinHostPort(host, strconv.Itoa(int(port)+ports))}
}

// sameAs reports whether two addresses are plainly one place.
func (a address) sameAs(other address) bool {
	return a.network == other.network && a.plainPlace() == other.plainPlace()
}

func (a address) plainPlace() string {
	if host, port, _ := strings.Cut(a.place, ":"); host == "localhost" || host == "0.0.0.0" {
		return "127.0.0.1:" + port
	}
	return a.place
}

// dial returns a connection that closes when ctx ends.
func (a address) dial(ctx context.Context, dialer *net.Dialer) (net.Conn, error) {
	conn, err := dialer.DialContext(ctx, a.network, a.place)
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
	binds  bool
	replay replayPlace
}

// replayPlace says that an engine's replay socket is at an address, or at port plus its rank on its host, or nowhere.
type replayPlace struct {
	address
	port int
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

// of returns the replay socket of the engine at remote, or the zero address.
func (p replayPlace) of(remote net.Addr, rank int) address {
	if p.port == 0 {
		return p.address
	}
	return address{"tcp", net.JoinHostPort(hostOf(remote), strconv.Itoa(p.port))}.plus(rank)
}

// hostOf returns the IP address of a TCP peer, and nothing for another.
func hostOf(remote net.Addr) string {
	host, _, _ := net.SplitHostPort(remote.String())
	return host
}
