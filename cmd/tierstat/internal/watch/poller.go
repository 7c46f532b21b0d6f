package watch

import (
	"context"
	"time"
)

// pollerInterval bounds how far polled events lag behind the engine's counters.
const pollerInterval = 500 * time.Millisecond

// poller gets all of an engine's batches from its replay socket. An engine that connects to a
// router has no port to subscribe to, and this way the router keeps its events. The zero poller is stopped.
type poller struct {
	cancel  context.CancelFunc
	stopped chan struct{}
}

// start does nothing if it is running, or if the source is not a URL's with a replay socket.
func (p *poller) start(ctx context.Context, s *source) {
	if p.cancel != nil || s.expected() || s.replay.address == (address{}) {
		return
	}
	ctx, p.cancel = context.WithCancel(ctx)
	p.stopped = make(chan struct{})
	go func() {
		defer close(p.stopped)
		for ; ctx.Err() == nil; pause(ctx, s.poll) {
			session := session{source: s, engines: map[stream]*engine{}}
			session.pollReplay(ctx)
			session.end()
		}
	}()
}

func (p *poller) stop() {
	if p.cancel != nil {
		p.cancel()
		<-p.stopped
		p.cancel = nil
	}
}

// pollReplay asks for new batches until the replay socket fails.
func (s *session) pollReplay(ctx context.Context) {
	st, found := s.replayedStream(ctx)
	if !found {
		return
	}
	e, err := s.claim(ctx, st)
	if err != nil {
		return // Its page has told of the same limit.
	}
	s.note("polling", "nothing publishes here, so the events are fetched from %s", s.replay.address)
	for err == nil && ctx.Err() == nil {
		err = s.replayUpTo(ctx, s.replay.address, e, st, endOfReplay)
		pause(ctx, min(s.poll, pollerInterval))
	}
}

// replayedStream finds out from its oldest good batch whose the replay socket is.
func (s *session) replayedStream(ctx context.Context) (st stream, found bool) {
	for a, err := range s.answers(ctx, s.replay.address, 0) {
		if err != nil || a.seq == endOfReplay {
			break
		}
		if s.batch.Decode(a.payload) == nil {
			if st.rank = s.batch.Rank(); a.hasTopic {
				st.topic = string(a.topic)
			}
			return st, true
		}
	}
	return st, false
}
