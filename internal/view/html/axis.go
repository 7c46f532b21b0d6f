package html

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tierstat/tierstat/internal/view"
)

const (
	// labelRoom is the share of a plot's width, in percent, that a label needs on a phone.
	labelRoom = 19
	// maxSteps is the most intervals between an axis's ticks.
	maxSteps = 5
	// vast is beyond any real figure. An axis ignores those that are, as its arithmetic would overflow.
	vast = 1e30
)

// scale places values between two ends, as percentages of the plot, so that the
// plot fits any screen while its text keeps its size. For the vertical one the
// first end is the highest value, because SVG counts from the top.
type scale struct {
	from, to float64
	log      bool
	ticks    []tick
}

type tick struct {
	at    float64
	label string
}

func (s scale) at(value float64) float64 {
	share := (value - s.from) / (s.to - s.from)
	if s.log {
		share = math.Log(max(value, 0)/s.from) / math.Log(s.to/s.from)
	}
	if !(share > 0) {
		return 0
	}
	return math.Round(10_000*min(share, 1)) / 100
}

func (s *scale) tick(value float64, label string) {
	s.ticks = append(s.ticks, tick{s.at(value), label})
}

// extent returns the lowest and highest of the values that an axis can place.
func extent(a view.Axis, values []float64) (lowest, highest float64) {
	values = slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return !(math.Abs(v) < vast) || a.Log && v < 1/vast })
	if len(values) == 0 {
		return 1, 1
	}
	return slices.Min(values), slices.Max(values)
}

func vertical(a view.Axis, values []float64) scale {
	lowest, highest := extent(a, values)
	highest = max(highest, a.Max)
	if a.Log {
		bottom, top := int(math.Floor(math.Log10(lowest))), int(math.Floor(math.Log10(highest)))+1
		s := scale{from: math.Pow10(top), to: math.Pow10(bottom), log: true}
		for power := bottom; power <= top; power += 1 + (top-bottom-1)/maxSteps {
			s.tick(math.Pow10(power), tickLabel(a.Unit, math.Pow10(power)))
		}
		return s
	}
	if highest < 1/vast {
		highest = 1
	}
	// Shares that add up to one may pass it by a rounding error.
	highest *= 1 - 1e-6
	step := roundStep(a.Unit, highest)
	steps := min(int(math.Ceil(highest/step)), maxSteps)
	s := scale{from: float64(steps) * step}
	for i := range steps + 1 {
		s.tick(float64(i)*step, tickLabel(a.Unit, float64(i)*step))
	}
	return s
}

func horizontal(a view.Axis, points []float64, marks []view.Mark) scale {
	values := slices.Clone(points)
	for _, mark := range marks {
		values = append(values, mark.At)
	}
	lowest, highest := extent(a, values)
	if a.Log {
		s := scale{from: lowest / 1.25, to: highest * 1.25, log: true}
		if round := s.powers(a.Unit); len(round) >= 3 {
			points = round
		}
		for _, point := range points {
			if n := len(s.ticks); n == 0 || s.at(point)-s.ticks[n-1].at >= labelRoom {
				s.tick(point, tickLabel(a.Unit, point))
			}
		}
		return s
	}
	if a.Max > a.Min {
		lowest, highest = a.Min, a.Max
	}
	if highest-lowest < 1/vast {
		highest += max(1, math.Abs(lowest))
	}
	s, step, offset := scale{from: lowest, to: highest}, roundStep(a.Unit, highest-lowest), 0.0
	if a.Unit == view.InClockTime {
		_, east := time.Unix(int64(highest), 0).Zone()
		offset = float64(east)
	}
	first := math.Ceil((lowest+offset)/step)*step - offset
	for i := range maxSteps + 1 {
		if value := first + float64(i)*step; value <= highest && a.Unit == view.InClockTime {
			s.tick(value, clockTime(value, step))
		} else if value <= highest {
			s.tick(value, tickLabel(a.Unit, value))
		}
	}
	return s
}

// powers returns the round values of a rising log scale: powers of two for bytes, and else of ten.
func (s scale) powers(unit view.Unit) (values []float64) {
	base := 10.0
	if unit == view.InBytes {
		base = 2
	}
	for value := math.Pow(base, math.Ceil(math.Log(s.from)/math.Log(base))); value <= s.to; value *= base {
		values = append(values, value)
	}
	return values
}

const minute, hour, day = 60, 3600, 86400

var timeSteps = []float64{1, 2, 5, 10, 15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute, hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour}

// roundStep returns the smallest round step that covers a span in maxSteps.
func roundStep(unit view.Unit, span float64) float64 {
	least := span / maxSteps
	switch {
	case unit == view.InBytes:
		return math.Exp2(math.Ceil(math.Log2(least)))
	case unit == view.InElapsed, unit == view.InClockTime, unit == view.InSeconds && least > 1:
		if i := slices.IndexFunc(timeSteps, func(step float64) bool { return step >= least }); i >= 0 {
			return timeSteps[i]
		}
		return day * math.Ceil(least/day)
	}
	step := math.Pow(10, math.Floor(math.Log10(least)))
	for _, growth := range []float64{2, 2.5, 2} {
		if step < least {
			step *= growth
		}
	}
	return step
}

// tickLabel is shorter than [label], as a tick has little room and a round value.
func tickLabel(unit view.Unit, value float64) string {
	switch {
	case unit == view.InShares:
		return view.Number(100*value) + "%"
	case unit == view.InNumbers && value >= 10_000:
		prefixes := "kMGTPE"
		for value /= 1000; value >= 999.5 && len(prefixes) > 1; prefixes = prefixes[1:] {
			value /= 1000
		}
		return view.Number(value) + prefixes[:1]
	}
	return label(unit, value)
}

func label(unit view.Unit, value float64) string {
	switch unit {
	case view.InShares:
		return view.Percent(value)
	case view.InBytes:
		return view.Bytes(value)
	case view.InSeconds:
		return view.Duration(value)
	case view.InClockTime:
		return time.Unix(int64(value), 0).Format("Jan 2, 15:04:05")
	case view.InElapsed:
		if seconds := int(value); seconds >= hour {
			return fmt.Sprintf("%d:%02d:%02d", seconds/hour, seconds/minute%60, seconds%60)
		}
		return fmt.Sprintf("%d:%02d", int(value)/minute, int(value)%60)
	}
	return view.Number(value)
}

// clockTime leaves out what is finer than the step between ticks.
func clockTime(value, step float64) string {
	t := time.Unix(int64(value), 0)
	switch {
	case step >= day:
		return t.Format("Jan 2")
	case step >= 12*hour:
		return t.Format("Mon 15h")
	case step >= minute:
		return t.Format("15:04")
	}
	return t.Format("15:04:05")
}
