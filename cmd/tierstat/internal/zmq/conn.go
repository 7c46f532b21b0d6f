// Package zmq is one ZeroMQ connection that is safe to leave open to any peer.
//
// go-zeromq/zmq4 greets the peer and sends. Its sockets are not used, because
// they allocate whatever a frame's length field asks for, never notice a silent
// peer, and do not say which peer a message came from.
package zmq

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/go-zeromq/zmq4"
)

const (
	// A peer is pinged after each pingInterval of silence, and is gone after Patience.
	pingInterval = 2 * time.Second
	// Patience is how long a peer may stay silent.
	Patience = 5 * pingInterval

	maxFrames       = 8
	maxCommandBytes = 64 << 10
	// maxSkippedBytes is the longest frame that is read past. A longer one is
	// more likely a damaged stream, and would swallow the messages after it.
	maxSkippedBytes = 1 << 30
	// keptBytes is the most room that a connection keeps for the next message.
	keptBytes = 1 << 20
)

// The flags of a frame, from ZMTP 3.
const (
	moreFlag = 1 << iota
	longFlag
	commandFlag
)

var (
	// ErrSkipped says that a message was past the limits. The connection is still good.
	ErrSkipped = errors.New("the message is too large")
	// ErrDamaged says that the peer's bytes are not ZeroMQ frames. The connection is of no more use.
	ErrDamaged = errors.New("the peer sent a frame that no ZeroMQ socket sends")
)

// Conn is a connection to one peer. It is not safe for concurrent use, but
// closing the net.Conn under it ends any call.
type Conn struct {
	raw      net.Conn
	peer     *zmq4.Conn // nil until the handshake is done
	in       *bufio.Reader
	maxBytes int

	header  [8]byte
	body    io.LimitedReader
	message bytes.Buffer
	frames  [maxFrames][]byte
}

// Subscribe greets a PUB socket and asks for all of its topics. It will skip messages of over maxBytes.
func Subscribe(raw net.Conn, maxBytes int) (*Conn, error) {
	c, err := open(raw, zmq4.Sub, maxBytes)
	if err != nil {
		return nil, err
	}
	return c, c.Send([]byte{1})
}

// Deal greets a ROUTER socket. It will skip messages of over maxBytes.
func Deal(raw net.Conn, maxBytes int) (*Conn, error) { return open(raw, zmq4.Dealer, maxBytes) }

func open(raw net.Conn, kind zmq4.SocketType, maxBytes int) (c *Conn, err error) {
	// The library panics on metadata that is cut short or names an unknown socket type.
	defer func() {
		if recover() != nil {
			c, err = nil, ErrDamaged
		}
	}()
	c = &Conn{raw: raw, maxBytes: maxBytes}
	c.in = bufio.NewReaderSize(pingingReader{c}, 16<<10)
	_ = raw.SetDeadline(time.Now().Add(Patience)) // fails only when closed, and then so does Open
	if c.peer, err = zmq4.Open(raw, nullSecurity{c}, kind, nil, false, nil); err != nil {
		return nil, err
	}
	return c, nil
}

// Send sends one message.
func (c *Conn) Send(frames ...[]byte) error {
	_ = c.raw.SetWriteDeadline(time.Now().Add(Patience))
	return c.peer.SendMsg(zmq4.NewMsgFrom(frames...))
}

func (c *Conn) sendCommand(name string, body []byte) error {
	_ = c.raw.SetWriteDeadline(time.Now().Add(Patience))
	return c.peer.SendCmd(name, body)
}

// Receive returns the frames of the next message, which are valid until the next call.
func (c *Conn) Receive() ([][]byte, error) {
	if c.message.Cap() > keptBytes {
		c.message, c.frames = bytes.Buffer{}, [maxFrames][]byte{}
	}
	c.message.Reset()
	frames := c.frames[:0]
	skipping := false
	for {
		flags, size, err := c.readHeader()
		switch {
		case err != nil:
			return nil, err
		case flags&commandFlag != 0:
			err = c.answerCommand(size)
			flags |= moreFlag
		case skipping || len(frames) == maxFrames || size > c.maxBytes-c.message.Len():
			skipping = true
			_, err = c.in.Discard(size)
		default:
			var frame []byte
			frame, err = c.readBody(size)
			frames = append(frames, frame)
		}
		switch {
		case err != nil:
			return nil, err
		case flags&moreFlag != 0:
		case skipping:
			return nil, ErrSkipped
		default:
			return frames, nil
		}
	}
}

func (c *Conn) readHeader() (flags byte, size int, err error) {
	if flags, err = c.in.ReadByte(); err != nil {
		return 0, 0, err
	}
	c.header = [8]byte{}
	length := c.header[7:]
	if flags&longFlag != 0 {
		length = c.header[:]
	}
	if _, err = io.ReadFull(c.in, length); err != nil {
		return 0, 0, err
	}
	n := binary.BigEndian.Uint64(c.header[:])
	if flags > moreFlag|longFlag|commandFlag || n > maxSkippedBytes || flags&commandFlag != 0 && n > maxCommandBytes {
		return 0, 0, ErrDamaged
	}
	return flags, int(n), nil
}

// readBody appends a frame to the message. The buffer grows with the bytes that arrive, not with size.
func (c *Conn) readBody(size int) ([]byte, error) {
	start := c.message.Len()
	c.body = io.LimitedReader{R: c.in, N: int64(size)}
	n, err := c.message.ReadFrom(&c.body)
	if err == nil && n < int64(size) {
		err = io.ErrUnexpectedEOF
	}
	return c.message.Bytes()[start:], err
}

// readCommand returns the body of a command if it has that name, and leaves the message as it was.
func (c *Conn) readCommand(size int, name string) (body []byte, named bool, err error) {
	defer c.message.Truncate(c.message.Len())
	command, err := c.readBody(size)
	body, named = bytes.CutPrefix(command, append([]byte{byte(len(name))}, name...))
	return body, named, err
}

func (c *Conn) answerCommand(size int) error {
	const ttlBytes = 2
	ping, isPing, err := c.readCommand(size, zmq4.CmdPing)
	if err != nil || !isPing || len(ping) < ttlBytes {
		return err
	}
	return c.sendCommand(zmq4.CmdPong, ping[ttlBytes:])
}

// pingingReader reads from a peer that is alive. libzmq answers pings on a
// thread of its own, so an idle or busy engine still does.
type pingingReader struct{ *Conn }

func (r pingingReader) Read(p []byte) (int, error) {
	if r.peer == nil {
		return r.raw.Read(p)
	}
	for range Patience / pingInterval {
		_ = r.raw.SetReadDeadline(time.Now().Add(pingInterval))
		if n, err := r.raw.Read(p); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		if err := r.sendCommand(zmq4.CmdPing, []byte{0, 0}); err != nil {
			return 0, err
		}
	}
	return 0, fmt.Errorf("no answer to pings for %v", Patience)
}

// nullSecurity is ZMTP's NULL mechanism. It reads the peer's metadata within the connection's limits.
type nullSecurity struct{ *Conn }

func (nullSecurity) Type() zmq4.SecurityType                       { return zmq4.NullSecurity }
func (nullSecurity) Encrypt(w io.Writer, data []byte) (int, error) { return w.Write(data) }
func (nullSecurity) Decrypt(w io.Writer, data []byte) (int, error) { return w.Write(data) }

func (s nullSecurity) Handshake(peer *zmq4.Conn, _ bool) error {
	metadata, err := peer.Meta.MarshalZMTP()
	if err != nil {
		return err
	}
	if err := peer.SendCmd(zmq4.CmdReady, metadata); err != nil {
		return err
	}
	flags, size, err := s.readHeader()
	if err != nil {
		return err
	}
	if flags&commandFlag == 0 {
		return ErrDamaged
	}
	metadata, ready, err := s.readCommand(size, zmq4.CmdReady)
	if err != nil {
		return err
	}
	if !ready {
		return zmq4.ErrBadCmd
	}
	return peer.Peer.Meta.UnmarshalZMTP(metadata)
}
