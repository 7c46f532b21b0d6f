package backpressure

import "math"

// trackRecord is the number of stores after which a tier's past says something.
const trackRecord = 50

// headroom is the backlog that a tier has shown it can carry. The average lags
// behind the tier, so on its own it would go on dropping after one slow store,
// and would starve an overloaded tier whose queue has long drained.
type headroom struct {
	admitted, succeeded int // counted up to trackRecord

	// A tier that is overloaded from the start may never get its track record. It
	// shows the same by running dry, twice, while stores are being dropped.
	ranDry      int
	dropping    bool // since the last success
	wasDropping bool // before the last success, and no backlog was seen since

	// standing is the backlog that never went away over the last trackRecord
	// fast stores in a row. It takes in the jobs that will never finish.
	standing int
	lowest   int // since fast was last zero; MaxInt if nothing was seen
	fast     int // stores in a row at or below High

	// peak is the largest backlog that built up with nothing to drop. A tier that
	// stays near it is working off a hiccup or a burst. One that outgrows it, or
	// is still slow after twice as many stores, is not, and forfeits it.
	peak int
	slow int // stores in a row above High
}

func (h *headroom) see(stores int) {
	h.standing, h.lowest = min(h.standing, stores), min(h.lowest, stores)
	if h.wasDropping && stores == 0 {
		h.ranDry = min(h.ranDry+1, 2)
	}
	h.wasDropping = false
}

func (h *headroom) drop() { h.peak, h.dropping = 0, true }

func (h *headroom) admit() { h.admitted = min(h.admitted+1, trackRecord) }

func (h *headroom) succeed(fast bool) {
	h.succeeded = min(h.succeeded+1, trackRecord)
	h.wasDropping, h.dropping = h.wasDropping || h.dropping, false
	if !fast {
		h.fast, h.lowest = 0, math.MaxInt
		if h.slow++; h.slow/2 > h.peak {
			h.peak, h.slow = 0, 0
		}
		return
	}
	h.slow = 0
	if h.fast++; h.fast == trackRecord {
		if h.lowest != math.MaxInt {
			h.standing = h.lowest
		}
		h.fast, h.lowest = 0, math.MaxInt
	}
}

// fits reports whether there is room for one more beside stores in flight.
func (h *headroom) fits(stores, parallelism int) bool {
	proven := h.admitted == trackRecord && h.succeeded == trackRecord || h.ranDry == 2
	return proven && stores-max(h.standing, h.peak) < parallelism
}
