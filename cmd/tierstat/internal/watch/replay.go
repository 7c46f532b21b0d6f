package watch

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/zmq"
	"github.com/tierstat/tierstat/kvevents"
)

const (
	// replayPatience is how long a replay socket may stay silent. The mark that ends its answer can be lost.
	replayPatience = 3 * time.Second
	endOfReplay    = math.MaxUint64
)

var (
	errReplaySilent = errors.New("it did not answer")
	errReplayEnded  = errors.New("it does not have them")
	errOtherEngine  = errors.New("it is another rank's or topic's")
)

// replayUpTo feeds e as many of the batches before end as the engine still has.
// A replay socket drops what does not fit its queue, so it asks for as long as that helps.
func (s *session) replayUpTo(ctx context.Context, replay address, e *engine, end uint64) {
	// Only a new run of the engine has other batches under the same numbers, so it restarts at most once here.
	for mayRestart := true; e.next < end; mayRestart = false {
		before := e.next
		err := s.askForReplay(ctx, replay, e, end, mayRestart)
		if e.next == before {
			if ctx.Err() == nil {
				s.note("replay", "got no missed batches from %s: %v", replay, cmp.Or(err, errReplayEnded))
			}
			return
		}
	}
}

// askForReplay reads one answer, as far as it is unbroken.
func (s *session) askForReplay(ctx context.Context, replay address, e *engine, end uint64, mayRestart bool) (err error) {
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	defer func() { err = cmp.Or(context.Cause(ctx), err) }()
	silence := time.AfterFunc(replayPatience, func() { hangUp(errReplaySilent) })
	defer silence.Stop()
	// The last batch that was fed is asked for again, to see that this is still the same run.
	first := e.next
	if mayRestart && !e.lastTime.IsZero() {
		first--
	}
	conn, err := requestReplay(ctx, replay, first)
	if err != nil {
		return err
	}
	var batch kvevents.Batch
	for started := false; e.next < end; started = true {
		frames, err := conn.Receive()
		if err != nil {
			return err
		}
		silence.Reset(replayPatience)
		// An answer is an empty frame, in newer engines the topic, a sequence number and a batch.
		n := len(frames)
		if n < 3 || len(frames[n-2]) != sequenceBytes {
			return errFrames
		}
		seq := binary.BigEndian.Uint64(frames[n-2])
		if seq == endOfReplay || seq < first || started && seq != e.next {
			return nil
		}
		bad := batch.Decode(frames[n-1])
		if bad == nil && (batch.Rank() != e.rank || n > 3 && string(frames[1]) != e.topic) {
			return errOtherEngine
		}
		if seq < e.next {
			if !batch.Time().Equal(e.lastTime) {
				e.restart()
				return nil
			}
			continue
		}
		// Nothing but the first answer's number says that older batches are gone.
		if e.skipTo(min(seq, end)); seq >= end {
			return nil
		}
		if bad != nil {
			s.skip(malformed, bad)
			e.next, e.lastTime = seq+1, time.Time{}
			continue
		}
		s.feed(e, seq, &batch)
		e.replayed.Add(1)
	}
	return nil
}

func requestReplay(ctx context.Context, replay address, first uint64) (*zmq.Conn, error) {
	raw, err := replay.dial(ctx)
	if err != nil {
		return nil, err
	}
	conn, err := zmq.Deal(raw, kvevents.MaxBatchBytes)
	if err != nil {
		return nil, err
	}
	return conn, conn.Send(nil, binary.BigEndian.AppendUint64(nil, first))
}
