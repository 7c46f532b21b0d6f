package load

import "time"

// Second holds the requests that ended in one second of a run.
type Second struct {
	Stats
	// Planned is the number that were due to start in it.
	Planned int64
	// Length is a second, except for the last: from half of one to one and a half.
	Length time.Duration
}

// history keeps a distribution for the last two seconds, and figures for the rest.
type history struct {
	seconds           []Second // the last is still open
	previous, current *latencies
}

func newHistory() history { return history{make([]Second, 1), newLatencies(), newLatencies()} }

func (h *history) add(s Sample) {
	h.reach(s.Ended)
	h.current.add(s.latency(), s.Err != nil)
	h.seconds[s.Planned/time.Second].Planned++
}

func (h *history) reach(at time.Duration) {
	for time.Duration(len(h.seconds))*time.Second <= at {
		h.close(len(h.seconds)-1, time.Second)
		h.seconds = append(h.seconds, Second{})
		h.previous, h.current = h.current, h.previous
		h.current.reset()
	}
}

// finish joins a last part of under half a second to the second before it,
// because its own rate would be noise.
func (h *history) finish(elapsed time.Duration) []Second {
	h.reach(elapsed)
	last := len(h.seconds) - 1
	rest := elapsed - time.Duration(last)*time.Second
	if last > 0 && rest < time.Second/2 {
		h.current.merge(h.previous)
		h.seconds[last-1].Planned += h.seconds[last].Planned
		last, rest = last-1, rest+time.Second
	}
	h.close(last, rest)
	return h.seconds[:last+1]
}

func (h *history) close(second int, length time.Duration) {
	h.seconds[second].Stats, h.seconds[second].Length = h.current.stats(length), length
}
