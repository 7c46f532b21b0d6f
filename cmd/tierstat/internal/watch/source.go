package watch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/zmq"
	"github.com/tierstat/tierstat/kvevents"
)

// retryInterval is ZeroMQ's own. A publisher drops what it sends before we are back.
const retryInterval = 100 * time.Millisecond

// source takes in what arrives at one endpoint.
type source struct {
	endpoint
	*watcher
	// target is the engine whose page goes with these events, or nil.
	target *target

	connections atomic.Int64
	// bad counts messages that were skipped, by reason.
	bad [len(reasons)]atomic.Uint64
	// heard is whether a good batch has ever arrived.
	heard atomic.Bool
	// greeted is whether a publisher has ever been connected.
	greeted atomic.Bool
}

// expected reports whether a publisher should be there. An engine's URL does not promise one.
func (s *source) expected() bool { return s.target == nil || s.binds || s.greeted.Load() }

type reason int

const (
	malformed reason = iota
	tooLarge
	tooManyEngines
)

var reasons = [...]string{malformed: "malformed", tooLarge: "too_large", tooManyEngines: "too_many_engines"}

func (s *source) skip(why reason, err error) {
	s.bad[why].Add(1)
	s.note(reasons[why], "skipped a message: %v", err)
}

// note logs something about the source, unless it has just logged one of that kind.
func (s *source) note(kind, format string, args ...any) {
	s.log.occasionally(s.String()+kind, s.String()+": "+fmt.Sprintf(format, args...))
}

// connect follows one engine until ctx ends, however often it comes and goes.
func (s *source) connect(ctx context.Context) {
	var poller poller
	defer poller.stop()
	began := time.Now()
	for reported := false; ctx.Err() == nil; pause(ctx, retryInterval) {
		// Events may be off for good, on a thousand engines.
		if !s.expected() && time.Since(began) > zmq.Patience {
			pause(ctx, time.Second)
		}
		attempt, hangUp := context.WithCancel(ctx)
		conn, err := s.dial(attempt, s.dialer)
		if err == nil {
			reported = false
			poller.stop()
			s.serve(attempt, conn)
		} else if poller.start(ctx, s); !reported && ctx.Err() == nil && s.expected() {
			reported = true
			s.note("dial", "waiting for the engine: %v", err)
		}
		hangUp()
	}
}

// accept follows the engines that connect until ctx ends.
func (s *source) accept(ctx context.Context, listener net.Listener) {
	var sessions sync.WaitGroup
	defer sessions.Wait()
	// An engine that comes back may hold its old connection too for a while.
	slots := make(chan struct{}, 2*min(s.roster.maxEngines, 1<<20))
	for {
		conn, err := listener.Accept()
		if ctx.Err() != nil && err != nil {
			return
		}
		if err != nil {
			s.note("accept", "cannot accept an engine: %v", err)
			pause(ctx, retryInterval)
			continue
		}
		select {
		case slots <- struct{}{}:
			sessions.Go(func() {
				defer func() { <-slots }()
				defer conn.Close()
				defer context.AfterFunc(ctx, func() { conn.Close() })()
				s.serve(ctx, conn)
			})
		default:
			s.note("slots", "refused a connection: there are twice as many as -max-engines")
			conn.Close()
		}
	}
}

// serve reads one connection until it breaks.
func (s *source) serve(ctx context.Context, raw net.Conn) {
	conn, err := zmq.Subscribe(raw, kvevents.MaxBatchBytes)
	if err != nil {
		if ctx.Err() == nil {
			s.note("handshake", "%s is not a ZeroMQ publisher: %v", raw.RemoteAddr(), err)
		}
		return
	}
	s.greeted.Store(true)
	s.connections.Add(1)
	defer s.connections.Add(-1)
	s.note("connected", "connected to %s", raw.RemoteAddr())
	session := session{source: s, remote: raw.RemoteAddr(), engines: map[stream]*engine{}}
	err = session.receiveAll(ctx, conn)
	session.end()
	if errors.Is(err, io.EOF) {
		s.note("lost", "%s closed the connection", raw.RemoteAddr())
	} else if ctx.Err() == nil {
		s.note("lost", "lost %s: %v", raw.RemoteAddr(), err)
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
