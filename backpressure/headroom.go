package backpressure

import "time"

const (
	// trackRecord is the number of stores after which a tier's past says something.
	trackRecord = 50
	// maxCredit is the most slow stores in a row that pass as a hiccup.
	maxCredit = 256
	// maxGrowth is how often the backlog may fail to shrink from one slow store to the next.
	maxGrowth = 8
	// maxBacklog bounds every allowance, in stores in flight.
	maxBacklog = 128
)

// headroom is the backlog that a tier has shown it can carry. The average lags
// behind the tier, so on its own it would go on dropping after one slow store,
// and would starve an overloaded tier whose queue has long drained.
type headroom struct {
	admitted, succeeded int // counted up to trackRecord

	// standing is the backlog that is no work for the tier: jobs that the host
	// forgot, or that a hang swallowed. Allowances count from there.
	standing int

	// credit is the fast stores less the slow ones. While it lasts, slowness is
	// taken for a hiccup, as long as the backlog is shrinking.
	credit, growth int
	fastInARow     int // counted up to trackRecord

	// window is the backlog that keeps a slow tier busy. It opens, and then
	// doubles, each time that the tier runs dry while stores are being dropped.
	window   int
	dropping bool // since it last ran dry, or was calm
	draining bool // and a store has succeeded since then

	// These are of the last success.
	seen   bool
	took   time.Duration
	seenAt time.Time // zero if the tier was calm then
	stores int       // in flight after it
}

func (h *headroom) succeed(took time.Duration, fast bool) {
	h.succeeded = min(h.succeeded+1, trackRecord)
	h.seen, h.draining = false, h.dropping
	// One fast store among slow ones does not show that the slow ones are lost.
	if !fast || h.fastInARow == trackRecord || took > h.took {
		h.took = took
	}
	if fast {
		h.fastInARow = min(h.fastInARow+1, trackRecord)
		h.credit, h.growth = min(h.credit+1, maxCredit), 0
	} else {
		h.credit, h.fastInARow = max(h.credit-1, 0), 0
	}
}

func (h *headroom) decided(admit bool) {
	if admit {
		h.admitted = min(h.admitted+1, trackRecord)
	} else {
		h.dropping = true
	}
}

// seeCalm takes in the backlog of a tier that has nothing to drop.
func (h *headroom) seeCalm(b Backlog) {
	if h.standing = min(h.standing, b.Stores); !h.seen && h.fastInARow == trackRecord {
		h.standing = b.Stores
	}
	if h.credit == maxCredit {
		h.window = 0
	}
	h.seen, h.seenAt, h.stores = true, time.Time{}, b.Stores
	h.dropping, h.draining = false, false
}

// seeSlow takes in the backlog of a tier that works, but is losing stores.
func (h *headroom) seeSlow(b Backlog, parallelism int) {
	afterSuccess := !h.seen
	if afterSuccess {
		h.followGrowth(b.Stores)
		h.seen, h.seenAt = true, time.Now()
	}
	// If all was quiet for twice as long as a store takes, the rest are not coming.
	quiet := !afterSuccess && b.Stalled == 0 && b.Stores == h.stores && !h.seenAt.IsZero() && time.Since(h.seenAt)/2 > h.took
	if b.Stores == 0 || h.proven() && (quiet || b.Stores <= h.standing) {
		h.standing = b.Stores
		if h.draining {
			h.widen(parallelism)
		}
	}
}

func (h *headroom) widen(parallelism int) {
	h.dropping, h.draining = false, false
	if h.window == 0 {
		h.window = 1 // once may be chance
		return
	}
	h.window = max(min(2*h.window, maxBacklog), parallelism)
}

func (h *headroom) proven() bool { return h.admitted == trackRecord && h.succeeded == trackRecord }

func (h *headroom) followGrowth(stores int) {
	switch {
	case stores >= h.stores && h.fastInARow == 0:
		if h.growth++; h.growth >= maxGrowth {
			h.credit = 0
		}
	case stores < h.stores:
		h.growth = max(h.growth-1, 0)
	}
	h.stores = stores
}

// fits reports whether there is room for one more beside stores in flight.
func (h *headroom) fits(stores int) bool {
	hiccup := h.credit > 0 && h.proven()
	return stores-h.standing < h.window || hiccup && stores-h.standing < maxBacklog
}
