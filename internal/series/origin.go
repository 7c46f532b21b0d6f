package series

// Origin stands for the tracker that counted a set. Only its address means
// anything, so sets with the same figures are still deeply equal.
type Origin struct{ _ byte }

var (
	// decoded is the origin of a set that came from outside the process.
	decoded = new(Origin)
	// mixed is the origin of a sum that may hold the counts of several trackers.
	mixed = new(Origin)
)

// From returns s, marked as counted by origin.
func (s Set) From(origin *Origin) Set {
	if len(s.ids) > 0 {
		s.origin = origin
	}
	return s
}

func (s Set) local() bool { return s.origin != nil && s.origin != decoded && s.origin != mixed }

func (s Set) originWith(other Set) *Origin {
	if s.origin == nil || s.origin == other.origin && s.local() {
		return other.origin
	}
	return mixed
}

// continues reports whether s is a later total of the source that gave earlier.
// A source's totals all begin at the same time, but a sum may take in an older part.
func (s Set) continues(earlier Set) bool {
	switch {
	case s.origin == mixed || earlier.origin == mixed:
		return !s.start.After(earlier.start)
	case s.local() && earlier.local():
		return s.origin == earlier.origin && !s.start.After(earlier.start)
	}
	return s.start.Equal(earlier.start) && !s.end.Before(earlier.end)
}

// IsLate reports whether s is an old take that arrives after last, which total
// holds already. If it is not, s is either newer or from a restart on a clock that
// is behind. A restart shows in its origin, or in beginning where total did.
func (s Set) IsLate(last, total Set) bool {
	if s.local() && last.local() {
		return s.origin == last.origin && s.end.Before(last.end)
	}
	return s.end.Before(last.end) && (!s.start.Equal(total.start) || s.start.Equal(s.end))
}
