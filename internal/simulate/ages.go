package simulate

import (
	"time"

	"github.com/tierstat/tierstat/internal/reuse"
)

// Lifetimes are the times to live of [Result.Within], in rising order. A use renews a block's life.
var Lifetimes = [...]time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour}

// ages tells which requests are still within each lifetime. Requests are numbered in
// order, so it needs only the first number of each moment of the longest lifetime.
type ages struct {
	moments []moment
	// oldest indexes the first moment within each lifetime.
	oldest [len(Lifetimes)]int
}

type moment struct {
	at    time.Duration
	first uint32
}

// advance moves the clock to a request. The clock never goes back, and advance returns
// how far it is ahead.
func (a *ages) advance(at time.Duration, serial uint32) (ahead time.Duration) {
	if n := len(a.moments); n > 0 && at <= a.moments[n-1].at {
		return a.moments[n-1].at - at
	}
	a.moments = append(a.moments, moment{at, serial})
	for i, lifetime := range Lifetimes {
		for at-a.moments[a.oldest[i]].at > lifetime {
			a.oldest[i]++
		}
	}
	if past := a.oldest[len(Lifetimes)-1]; past > len(a.moments)/2 {
		a.moments = a.moments[:copy(a.moments, a.moments[past:])]
		for i := range a.oldest {
			a.oldest[i] -= past
		}
	}
	return 0
}

// within returns how many of the matched blocks were last used within a lifetime.
func (a *ages) within(lifetime int, matches []reuse.Match) (blocks int) {
	first := a.moments[a.oldest[lifetime]].first
	for _, m := range matches {
		if m.Tag < first {
			break
		}
		blocks += m.Blocks
	}
	return blocks
}
