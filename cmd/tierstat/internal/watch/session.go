package watch

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/recording"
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
			s.skip(tooLarge, errTooLarge)
			s.mend(ctx)
		case errors.Is(err, zmq.ErrDamaged):
			s.skip(malformed, err)
			return err
		case err != nil:
			return err
		case len(frames) != 3 || len(frames[0]) > maxTopicBytes || len(frames[1]) != sequenceBytes:
			s.skip(malformed, errFrames)
		default:
			s.receive(ctx, frames[0], binary.BigEndian.Uint64(frames[1]), frames[2])
		}
	}
}

func (s *session) receive(ctx context.Context, topic []byte, seq uint64, payload []byte) {
	if err := s.batch.Decode(payload); err != nil {
		s.skip(malformed, err)
		s.mend(ctx)
		return
	}
	e, known := s.engines[stream{string(topic), s.batch.Rank()}]
	if !known {
		var err error
		if e, err = s.claim(ctx, stream{string(topic), s.batch.Rank()}); err != nil {
			if ctx.Err() == nil {
				s.skip(tooManyEngines, err)
			}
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
	if seq > e.next {
		s.fill(ctx, e, stream{string(topic), s.batch.Rank()}, seq)
		e.allowFirst(seq, &s.batch)
		e.skipTo(seq)
	}
	s.feed(e, seq, &s.batch, recording.Batch)
}

// mend asks at once for a batch that could not be read, or else reports its loss, because an idle engine
// may send no later batch to show the gap. It does not use up the number, which the next batch will settle.
func (s *session) mend(ctx context.Context) {
	if len(s.engines) != 1 {
		return // Whose batch it was shows only later.
	}
	for st, e := range s.engines {
		due := e.next
		if s.fill(ctx, e, st, due+1); e.next == due {
			e.miss(0)
		}
	}
}

func (s *session) feed(e *engine, seq uint64, batch *kvevents.Batch, kind recording.Kind) {
	e.next, e.lastTime = seq+1, batch.Time()
	if err := e.feed(batch, kind); err != nil {
		s.note("limit", "%v", err)
	}
	s.heard.Store(true)
}

func (s *session) claim(ctx context.Context, st stream) (e *engine, err error) {
	id := identity{endpoint: s.String(), stream: st}
	switch {
	case s.target != nil:
		id = s.target.identify(ctx, st.rank)
	case s.binds:
		id.host = hostOf(s.remote)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if e, err = s.roster.claim(ctx, id, handover); err == nil {
		e.describe(func(about *recording.Engine) { about.Topic = []byte(st.topic) })
		s.engines[st] = e
	}
	return e, err
}

// end gives up the engines, unless all of watch is stopping: the last tables show them as they were.
func (s *session) end() {
	if s.stopping() {
		return
	}
	for _, e := range s.engines {
		s.roster.release(e)
	}
}
