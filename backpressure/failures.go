package backpressure

import "time"

// failures says whether a tier keeps failing.
type failures struct {
	inARow  int // counted up to Config.Failures
	failing bool
	// workedAt is the latest beginning of a store that succeeded. The failure of an
	// earlier one is old news, such as a time-out from a hang that is over.
	workedAt time.Time
}

func (f *failures) failed(began time.Time, limit int) {
	f.inARow = min(f.inARow, limit-1) + 1
	f.failing = f.failing || f.inARow == limit && !began.Before(f.workedAt)
}

func (f *failures) succeeded(began time.Time) {
	f.inARow, f.failing = 0, false
	if began.After(f.workedAt) {
		f.workedAt = began
	}
}
