package metrics

import (
	"fmt"
	"slices"
)

// Doubt is a reason not to trust some of a snapshot's figures.
type Doubt struct {
	// Check is the label of its series in [FailedChecks].
	Check string
	// Text says what disagrees, the likely reasons, and the call or setting that mends it.
	Text string
}

// A check is one way in which the figures can disagree. Whoever counts decides
// whether it fails; its row says what that means.
type check struct {
	name string
	// hostBug is whether only a mistake in the host's calls makes it fail.
	hostBug bool
	// undermines are the remedies that it takes the evidence from, and spoilsCurve is
	// whether the curve then does not describe this cache.
	undermines  []string
	spoilsCurve bool
	text        func(Snapshot) string
}

// checks returns every check, the one that matters most first.
func checks() []check { return slices.Concat(eventChecks(), hostChecks()) }

// HostBugChecks names the checks that fail only for a mistake in the host's calls.
func HostBugChecks() []string { return checkNames(func(c check) bool { return c.hostBug }) }

// CurveChecks names the checks whose failure makes [Snapshot.CurveFits] false.
func CurveChecks() []string { return checkNames(func(c check) bool { return c.spoilsCurve }) }

func checkNames(wanted func(check) bool) (names []string) {
	for _, c := range checks() {
		if wanted(c) {
			names = append(names, c.name)
		}
	}
	return names
}

// failedChecks returns the rows of the checks that fail. One that this release
// does not know comes last, and undermines everything.
func (s Snapshot) failedChecks() []check {
	var failed []check
	known := checks()
	for _, c := range known {
		if s.Value(FailedChecks, c.name) > 0 {
			failed = append(failed, c)
		}
	}
	for id, cell := range s.of(FailedChecks) {
		if cell.Gauge > 0 && !slices.ContainsFunc(known, func(c check) bool { return c.name == id.Variant }) {
			failed = append(failed, check{name: id.Variant, undermines: everyRemedy, spoilsCurve: true, text: func(Snapshot) string {
				return fmt.Sprintf("The engine's check %q fails, and only a later release of tierstat can say what that means.", id.Variant)
			}})
		}
	}
	return failed
}

// Doubts returns the checks that failed when the snapshot was taken, the one that
// matters most first.
func (s Snapshot) Doubts() []Doubt {
	var doubts []Doubt
	for _, c := range s.failedChecks() {
		doubts = append(doubts, Doubt{c.name, c.text(s)})
	}
	return doubts
}

// CurveFits is false while a doubt says that the capacity curve does not describe this cache.
func (s Snapshot) CurveFits() bool {
	return !slices.ContainsFunc(s.failedChecks(), func(c check) bool { return c.spoilsCurve })
}
