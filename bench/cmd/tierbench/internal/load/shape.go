package load

import (
	"errors"
	"math"
	"strings"
)

// Shape is how the load varies over a run, as a share of its peak.
type Shape string

// The shapes.
const (
	Constant Shape = "constant"
	Ramp     Shape = "ramp"
	Ladder   Shape = "ladder"
	Spike    Shape = "spike"
)

// stage is a part of a run over which the load goes evenly from one level to
// another. Times are shares of the duration, and levels shares of the peak.
type stage struct{ start, end, from, to float64 }

func (s stage) slope() float64 { return (s.to - s.from) / (s.end - s.start) }

type stages []stage

var shapes = map[Shape]stages{
	Constant: {{0, 1, 1, 1}},
	Ramp:     {{0, 1, 0, 1}},
	Ladder:   {{0, .25, .25, .25}, {.25, .5, .5, .5}, {.5, .75, .75, .75}, {.75, 1, 1, 1}},
	Spike:    {{0, .4, .2, .2}, {.4, .6, 1, 1}, {.6, 1, .2, .2}},
}

// String implements flag.Value.
func (s *Shape) String() string { return string(*s) }

// Set implements flag.Value.
func (s *Shape) Set(name string) error {
	*s = Shape(strings.ToLower(name))
	if shapes[*s] == nil {
		return errors.New("want constant, ramp, ladder or spike")
	}
	return nil
}

// level returns the load at a time.
func (all stages) level(at float64) float64 {
	for _, s := range all {
		if at < s.end {
			return s.from + s.slope()*(at-s.start)
		}
	}
	return all[len(all)-1].to
}

// above returns the first time from at on when the load is above level, or 1.
func (all stages) above(level, at float64) float64 {
	for _, s := range all {
		switch {
		case at >= s.end || s.to <= level:
		case s.from > level:
			return max(at, s.start)
		default:
			return max(at, s.start+(level-s.from)/s.slope())
		}
	}
	return 1
}

// stretch returns when the shape has offered as much load as the peak would
// have by peakTime, or 1 if it never does.
func (all stages) stretch(peakTime float64) float64 {
	for _, s := range all {
		// The margin keeps rounding from adding a request at the very end.
		switch offered := (s.from + s.to) / 2 * (s.end - s.start); {
		case peakTime >= offered-1e-13:
			peakTime = max(0, peakTime-offered)
		case s.from == s.to:
			return s.start + peakTime/s.from
		default:
			return s.start + (math.Sqrt(s.from*s.from+2*s.slope()*peakTime)-s.from)/s.slope()
		}
	}
	return 1
}
