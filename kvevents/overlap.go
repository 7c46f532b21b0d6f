package kvevents

import "math"

// standing is what the engine and the events had counted at one reading, in tokens.
type standing struct {
	tokens
	lackedInEvents, loadedInEvents float64
}

func (a *account) standing(totals tokens) standing {
	return standing{totals, float64(a.lacked) * float64(a.blockTokens), float64(a.allLoaded()) * float64(a.blockTokens)}
}

func (s standing) minus(earlier standing) standing {
	return standing{s.tokens.minus(earlier.tokens), s.lackedInEvents - earlier.lackedInEvents, s.loadedInEvents - earlier.loadedInEvents}
}

// overlap is the time that both the counters and the events cover. The first reading may
// hold a week of traffic, of which the events show all, or nothing.
type overlap struct {
	// from is where it begins, once it is fixed.
	from  standing
	fixed bool
	// first is the first reading, and quiet the last before any event.
	first, quiet standing
	readings     int
}

// beginAt leaves out what the engine had counted before it started again.
func (v *overlap) beginAt(totals tokens) { *v = overlap{from: standing{tokens: totals}} }

func (v *overlap) read(now standing, joinedLate bool) {
	if v.readings++; v.readings == 1 {
		v.first, v.quiet = now, now
	}
	if now.lackedInEvents == 0 {
		v.quiet = now
	} else if !v.fixed {
		v.from, v.fixed = v.start(joinedLate), true
		if joinedLate {
			v.first = v.from
		}
	}
}

func (v *overlap) start(joinedLate bool) standing {
	if joinedLate && !v.fixed {
		return v.quiet
	}
	return v.from
}

// offsets turn the curve's counts of the blocks that the GPU lacked into counts of prompt
// blocks. They add the hits on the GPU, and take away generated text.
func (v *overlap) offsets(now standing, joinedLate bool, blockTokens int) (requests, misses int64) {
	if v.readings == 0 || blockTokens == 0 {
		return 0, 0
	}
	start := v.start(joinedLate)
	both := now.minus(start)
	prompt, lacked := float64(both.prompt), both.lacked()
	// What the first reading held counts only as far as its events have been replayed.
	if v.first.prompt > start.prompt {
		history := v.first.tokens.minus(start.tokens)
		behind := min(1, max(0, lacked-both.lackedInEvents)/max(1, history.lacked()))
		prompt, lacked = prompt-behind*float64(history.prompt), lacked-behind*history.lacked()
	}
	inBlocks := func(tokens float64) int64 {
		return int64(min(math.Round((tokens-both.lackedInEvents)/float64(blockTokens)), 1<<62))
	}
	return inBlocks(prompt), inBlocks(lacked)
}
