package trace

import (
	"fmt"
	"time"
)

// timeline looks for the longest stretch without a request, in times that come in any
// order. One wrong timestamp leaves such a gap, and so spoils every figure over time.
type timeline struct {
	first, last moment
	// No time lies between from and to.
	from, to moment
	started  bool
}

// moment is a time, and the line that has it.
type moment struct {
	at    time.Duration
	where position
}

func (t *timeline) add(m moment) {
	switch {
	case !t.started:
		*t = timeline{m, m, m, m, true}
	case m.at >= t.last.at:
		t.consider(t.last, m)
		t.last = m
	case m.at < t.first.at:
		t.consider(m, t.first)
		t.first = m
	case m.at <= t.from.at || m.at >= t.to.at:
	case m.at-t.from.at < t.to.at-m.at:
		t.from = m
	default:
		t.to = m
	}
}

func (t *timeline) consider(from, to moment) {
	if to.at-from.at > t.gap() {
		t.from, t.to = from, to
	}
}

func (t *timeline) gap() time.Duration { return t.to.at - t.from.at }

// leap returns an error if the gap is too long to be true.
func (t *timeline) leap() error {
	const year = 365 * 24 * time.Hour
	if t.gap() <= year {
		return nil
	}
	return fmt.Errorf("%v and %v are timed %.0f years apart; mend or remove the timestamp that is wrong, or give -time-unit",
		t.from.where, t.to.where, float64(t.gap())/float64(year))
}

// lull returns an error if the gap may be true, but is most of the trace.
func (t *timeline) lull() error {
	if t.gap() <= time.Hour || t.gap() <= (t.last.at-t.first.at)/2 {
		return nil
	}
	return fmt.Errorf("%v and %v are timed %.0f hours apart, with no request between them", t.from.where, t.to.where, t.gap().Hours())
}
