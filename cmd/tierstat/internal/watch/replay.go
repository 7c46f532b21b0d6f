package watch

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"time"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/recording"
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

// fill gets the missed batches before end from the replay socket, if there is one.
func (s *session) fill(ctx context.Context, e *engine, st stream, end uint64) {
	replay := s.replay.of(s.remote, st.rank)
	if replay == (address{}) {
		return
	}
	if err := s.replayUpTo(ctx, replay, e, st, end); e.next < end && ctx.Err() == nil {
		s.note("replay", "got no missed batches from %s: %v", replay, cmp.Or(err, errReplayEnded))
	}
}

// replayUpTo feeds e as many of the batches before end as the engine still has.
// A replay socket drops what does not fit its queue, so it asks for as long as that helps.
func (s *session) replayUpTo(ctx context.Context, replay address, e *engine, st stream, end uint64) error {
	// Only a new run of the engine has other batches under the same numbers, so it restarts at most once here.
	for mayRestart := true; e.next < end; mayRestart = false {
		before := e.next
		if err := s.askForReplay(ctx, replay, e, st, end, mayRestart); e.next == before {
			return err
		}
	}
	return nil
}

// askForReplay reads one answer, as far as it is unbroken.
func (s *session) askForReplay(ctx context.Context, replay address, e *engine, st stream, end uint64, mayRestart bool) error {
	// The last batch that was fed is asked for again, to see that this is still the same run.
	first := e.next
	if !e.lastTime.IsZero() {
		first--
	}
	sawOtherRun := func() {
		if mayRestart {
			e.restart()
		}
	}
	var batch kvevents.Batch
	started := false
	for a, err := range s.answers(ctx, replay, first) {
		switch {
		case err != nil:
			return err
		case a.seq == endOfReplay && !started && first < e.next:
			sawOtherRun() // A buffer drops only its oldest batches, so this run has not come so far.
			return nil
		case a.seq == endOfReplay || a.seq < first || started && a.seq != e.next:
			return nil
		}
		started = true
		bad := batch.Decode(a.payload)
		switch {
		case bad != nil:
		case batch.Rank() != st.rank || a.hasTopic && string(a.topic) != st.topic:
			return errOtherEngine
		case a.seq < e.next && !batch.Time().Equal(e.lastTime):
			sawOtherRun()
			return nil
		default:
			e.allowFirst(a.seq, &batch)
		}
		if a.seq < e.next {
			continue
		}
		// Nothing but the first answer's number says that older batches are gone.
		if e.skipTo(min(a.seq, end)); a.seq >= end {
			return nil
		}
		if bad != nil {
			s.skip(malformed, bad)
			e.skipTo(a.seq + 1)
		} else {
			s.feed(e, a.seq, &batch, recording.Replayed)
		}
		if e.next >= end {
			break
		}
	}
	return nil
}

// answer is one message of a replay socket. Only newer engines give the topic.
type answer struct {
	seq            uint64
	topic, payload []byte
	hasTopic       bool
}

// answers asks a replay socket for the batches from first on. It ends after an error.
func (s *source) answers(ctx context.Context, replay address, first uint64) iter.Seq2[answer, error] {
	return func(yield func(answer, error) bool) {
		ctx, hangUp := context.WithCancelCause(ctx)
		defer hangUp(nil)
		silence := time.AfterFunc(replayPatience, func() { hangUp(errReplaySilent) })
		defer silence.Stop()
		conn, err := s.requestReplay(ctx, replay, first)
		for err == nil {
			var frames [][]byte
			if frames, err = conn.Receive(); err != nil {
				break
			}
			silence.Reset(replayPatience)
			// The frames are an empty one, perhaps the topic, a sequence number and a batch.
			if n := len(frames); n < 3 || len(frames[n-2]) != sequenceBytes || len(frames[1]) > maxTopicBytes {
				err = errFrames
			} else if !yield(answer{binary.BigEndian.Uint64(frames[n-2]), frames[1], frames[n-1], n > 3}, nil) {
				return
			}
		}
		yield(answer{}, cmp.Or(context.Cause(ctx), err))
	}
}

func (s *source) requestReplay(ctx context.Context, replay address, first uint64) (*zmq.Conn, error) {
	raw, err := replay.dial(ctx, s.dialer)
	if err != nil {
		return nil, err
	}
	conn, err := zmq.Deal(raw, kvevents.MaxBatchBytes)
	if err != nil {
		return nil, err
	}
	return conn, conn.Send(nil, binary.BigEndian.AppendUint64(nil, first))
}
