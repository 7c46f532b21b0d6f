package simulate

import (
	"math"
	"slices"

	"github.com/tierstat/tierstat/internal/reuse"
)

// MaxShare is the most prompt tokens that following prefixes may give an engine, over an even share.
const MaxShare = 1.25

// router sends a request to the engine that last served its longest known prefix. It
// takes the least loaded engine instead if that has seen as much of the prompt, or if
// the first would get over MaxShare. It does not know what engines have evicted, and
// so routes alike at every size.
type router struct {
	loads []int64
	total int64
	// sent has the engine of each request so far, which is indexed by its tag.
	sent []uint16
}

func newRouter(engines int) *router { return &router{loads: make([]int64, engines)} }

// route is given where one cache for all requests had the prompt.
func (r *router) route(request Request, matches []reuse.Match, engines []engine) int {
	tokens := int64(request.Tokens)
	r.total += tokens
	choice := slices.Index(r.loads, slices.Min(r.loads))
	if len(matches) > 0 {
		holder := int(r.sent[matches[len(matches)-1].Tag])
		if r.share(r.loads[holder]+tokens) <= MaxShare && engines[choice].seen().Holds(request.Keys) < reuse.Within(matches, math.MaxInt32) {
			choice = holder
		}
	}
	r.loads[choice] += tokens
	r.sent = append(r.sent, uint16(choice))
	return choice
}

func (r *router) share(load int64) float64 {
	return float64(load) * float64(len(r.loads)) / float64(max(r.total, 1))
}

func (r *router) busiest() float64 { return r.share(slices.Max(r.loads)) }
