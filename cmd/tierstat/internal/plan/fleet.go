package plan

import (
	"math"

	"github.com/tierstat/tierstat/internal/simulate"
	"github.com/tierstat/tierstat/internal/view"
)

// fleet has cached tokens. Its sizes are one engine's.
type fleet struct {
	Engines   int                `json:"engines"`
	Sizes     []fleetSize        `json:"sizes"`
	Unbounded arranged[int64]    `json:"unbounded"`
	Tiers     []fleetSize        `json:"tiers,omitzero"`
	Disk      arranged[*traffic] `json:"disk,omitzero"`
}

type fleetSize struct {
	Name string `json:"name,omitzero"`
	space
	arranged[int64]
	Busiest float64 `json:"busiest"`
}

// arranged is a figure for each arrangement of a fleet.
type arranged[T any] struct {
	RoundRobin T `json:"round_robin"`
	Prefix     T `json:"prefix"`
	Pool       T `json:"pool"`
}

func arrange[T any](f *simulate.Fleet, figure func(simulate.Outcome) T) arranged[T] {
	return arranged[T]{figure(f.RoundRobin), figure(f.Prefix), figure(f.Pool)}
}

func (r *result) addFleet() {
	f := r.measured.Fleet
	if f == nil {
		return
	}
	hits := func(blocks int64) arranged[int64] {
		return arrange(f, func(o simulate.Outcome) int64 { return o.Hits(blocks) })
	}
	r.Fleet = &fleet{Engines: r.options.deployment.Engines, Unbounded: hits(math.MaxInt64), Disk: arrange(f, r.trafficOf)}
	for _, s := range r.Sizes {
		r.Fleet.Sizes = append(r.Fleet.Sizes, fleetSize{"", s.space, hits(s.Blocks), f.Busiest})
	}
	for i, t := range r.Tiers {
		served := arrange(f, func(o simulate.Outcome) int64 { return o.Tiers[i] })
		r.Fleet.Tiers = append(r.Fleet.Tiers, fleetSize{t.Name, t.space, served, f.Busiest})
	}
}

// arrangement is an outcome as it is shown.
type arrangement struct {
	simulate.Outcome
	name  string
	color view.Color
	style view.Style
}

// arrangements returns the outcomes that are shown side by side.
func (r *result) arrangements() []arrangement {
	if f := r.measured.Fleet; f != nil {
		// The dots keep prefix-aware routing in sight where the pool's line covers its own.
		return []arrangement{
			{f.RoundRobin, "round-robin", view.Orange, view.Dots}, {f.Prefix, "prefix-aware", view.Blue, view.Dots}, {f.Pool, "one pool", view.Ink, view.Line},
		}
	}
	return []arrangement{{r.measured.Single, "hit rate", view.Blue, view.Dots}}
}

// main returns the outcome that stands for all where only one is shown: a fleet's is prefix-aware routing.
func (r *result) main() simulate.Outcome {
	all := r.arrangements()
	return all[len(all)/2].Outcome
}
