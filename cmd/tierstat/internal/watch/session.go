package watch

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/zmq"
	"github.com/tierstat/tierstat/kvevents"
)

const (
	maxTopicBytes = 1024
	sequenceBytes = 8
)

var (
	errFrames   = fmt.Errorf("want a topic of up to %d bytes, a sequence number and a batch", maxTopicBytes)
	errTooLarge = fmt.Errorf("the limit is %d MiB in three frames", kvevents.MaxBatchBytes>>20)
)

// session is one connection to a publisher. It puts each engine's batches in order.
type session struct {
	*source
	remote  net.Addr
	engines map[stream]*engine
	// skipped counts bad messages. Each may have used up a sequence number.
	skipped uint64
	batch   kvevents.Batch
}

// stream tells the engines on one connection apart.
type stream struct {
	topic string
	rank  int
}

func (s *session) receiveAll(ctx context.Context, conn *zmq.Conn) error {
	for {
		frames, err := conn.Receive()
		switch {
		case errors.Is(err, zmq.ErrSkipped):
			s.skipMessage(tooLarge, errTooLarge)
		case errors.Is(err, zmq.ErrDamaged):
			s.skipMessage(malformed, err)
			return err
		case err != nil:
			return err
		case len(frames) != 3 || len(frames[0]) > maxTopicBytes || len(frames[1]) != sequenceBytes:
			s.skipMessage(malformed, errFrames)
		default:
			s.receive(ctx, frames[0], binary.BigEndian.Uint64(frames[1]), frames[2])
		}
	}
}

func (s *session) skipMessage(why reason, err error) {
	s.skipped++
	s.skip(why, err)
}

func (s *session) receive(ctx context.Context, topic []byte, seq uint64, payload []byte) {
	if err := s.batch.Decode(payload); err != nil {
		s.skipMessage(malformed, err)
		return
	}
	e, known := s.engines[stream{string(topic), s.batch.Rank()}]
	if !known {
		var err error
		if e, err = s.claim(ctx, stream{string(topic), s.batch.Rank()}); err != nil {
			s.skip(tooManyEngines, err)
			return
		}
	}
	if seq < e.next {
		// A return to 0 from further on is a restart, whatever the engine's clock says.
		if known && (seq > 0 || e.next == 1) && !s.batch.Time().After(e.lastTime) {
			return // sent twice
		}
		e.restart()
	}
	// A bad batch was counted as such, and is no gap.
	if bad := s.skipped - e.skippedBefore; seq-e.next > bad {
		if replay := s.replayAddress(s.remote, e.rank); replay != (address{}) {
			s.replayUpTo(ctx, replay, e, seq)
		}
		e.skipTo(seq)
	}
	e.skippedBefore = s.skipped
	s.feed(e, seq, &s.batch)
	s.heard.Store(true)
}

func (s *session) feed(e *engine, seq uint64, batch *kvevents.Batch) {
	if err := e.observer.Observe(batch); err != nil {
		s.note("limit", "%v", err)
	}
	e.next, e.lastTime = seq+1, batch.Time()
	e.received.Add(1)
}

func (s *session) claim(ctx context.Context, st stream) (*engine, error) {
	id := identity{endpoint: s.String(), stream: st}
	if s.binds {
		id.host = hostOf(s.remote)
	}
	e, err := s.fleet.claim(ctx, id)
	if err == nil {
		s.engines[st], e.skippedBefore = e, 0
	}
	return e, err
}

func (s *session) end() {
	for _, e := range s.engines {
		s.fleet.release(e)
	}
}
