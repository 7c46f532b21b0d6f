package backpressure

import "time"

// stall follows a tier from one finished store to the next. Its clock is
// Backlog.Stalled, so it never reads the time.
type stall struct {
	// settled is the number of stores that were in flight at the last finish, as
	// the next Admit saw it. It is out of date until seen is set.
	settled int
	seen    bool

	from     time.Duration // the reading at which the wait began to count
	probedAt time.Duration // the reading at the last probe
	probes   int
	latency  float64 // the wait per MiB, once it is a stall
}

func (s *stall) end() { *s = stall{settled: s.settled} }

// begunAny reports whether a store has begun since the last finish. Unlike
// Backlog.Stalled, it knows of one that began this instant.
func (s *stall) begunAny(b Backlog) bool { return s.seen && b.Stores > s.settled }

// wait returns how long the tier has kept more than one store waiting. A single
// store proves nothing, since the host may have forgotten to finish it and then
// gone quiet: the wait counts from the store after it.
func (s *stall) wait(b Backlog) time.Duration {
	if b.Stalled < max(s.from, s.probedAt)/2 {
		s.end() // those readings were of a backlog that a finish had overtaken
	}
	if !s.seen && b.Stalled <= 0 {
		s.settled, s.seen = b.Stores, true
	}
	if s.from == 0 && (b.Stores == 1 || b.Stores == s.settled+1) {
		s.from = max(b.Stalled, 0)
	}
	return b.Stalled - s.from
}

// probe reports whether a stalled tier is due a trial store, which is the only
// way to learn that it is back if the stuck ones never return. Each may stay
// pinned, so the pause between them doubles from first to longest seconds.
func (s *stall) probe(b Backlog, first, longest float64) bool {
	if s.probes > 0 {
		pause := min(first*float64(int64(1)<<min(s.probes-1, 62)), longest)
		if (b.Stalled - s.probedAt).Seconds() < pause {
			return false
		}
	}
	s.probes++
	s.probedAt = b.Stalled
	return true
}
