package load

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	maxCauses   = 100
	otherCauses = "other causes"
)

// Failure counts the requests that failed for one cause.
type Failure struct {
	Cause string
	Count int64
	// First and Last are counted from the start of the run.
	First, Last time.Duration
}

type failures map[string]*Failure

func (f failures) add(err error, at time.Duration) {
	failure := f[err.Error()] // most errors are already as causeOf leaves them
	if failure == nil {
		cause := causeOf(err)
		if f[cause] == nil && len(f) >= maxCauses {
			cause = otherCauses
		}
		if failure = f[cause]; failure == nil {
			failure = &Failure{Cause: cause, First: at}
			f[cause] = failure
		}
	}
	failure.Count++
	failure.Last = max(failure.Last, at)
}

// list puts the commonest cause first.
func (f failures) list() []Failure {
	var all []Failure
	for _, failure := range f {
		all = append(all, *failure)
	}
	slices.SortFunc(all, func(a, b Failure) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Cause, b.Cause)) })
	return all
}

// causeOf gives an error as one short line.
func causeOf(err error) string {
	if err == nil {
		return ""
	}
	return fmt.Sprintf("%.200s", strings.Join(strings.Fields(strings.ToValidUTF8(err.Error(), "?")), " "))
}
