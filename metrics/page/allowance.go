package page

import (
	"context"
	"net/http"
	"time"
)

// Making pages may take one part in so many of a core's time, and a burst of it at once.
const allowanceParts, burst = 10, time.Second

// A page that takes longer than stall was held up, not working, and must not hold up the next ones.
const stall = 500 * time.Millisecond

// drawn is a page, ready to send.
type drawn struct {
	html   []byte
	status int
}

// allowance keeps readers from slowing the host, with whom they share cores and a garbage collector.
type allowance struct {
	// turn guards the other fields. It is given up before a page is sent, so a slow client holds up no other.
	turn chan struct{}
	// paidAt is when the pages made so far will have been paid for.
	paidAt    time.Time
	lastQuery string
	last      drawn
}

func newAllowance() *allowance { return &allowance{turn: make(chan struct{}, 1)} }

// spend makes a page once the allowance permits. Until then, those who ask for the last one get it again.
func (a *allowance) spend(ctx context.Context, query string, draw func() drawn) drawn {
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-ctx.Done():
		return drawn{status: http.StatusServiceUnavailable}
	}
	if wait := time.Until(a.paidAt); wait > 0 {
		if query == a.lastQuery {
			return a.last
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return drawn{status: http.StatusServiceUnavailable}
		}
	}
	began := time.Now()
	if earliest := began.Add(-allowanceParts * burst); a.paidAt.Before(earliest) {
		a.paidAt = earliest
	}
	a.last, a.lastQuery = draw(), query
	a.paidAt = a.paidAt.Add(allowanceParts * min(time.Since(began), stall))
	return a.last
}
