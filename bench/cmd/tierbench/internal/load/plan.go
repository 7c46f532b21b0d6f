package load

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// The limits of a plan.
const (
	maxUsers = 100_000
	maxRate  = 1_000_000
	maxSpeed = 10_000
	// forever leaves room to add to it.
	forever = time.Duration(1 << 62)
)

// Plan says when requests start. With Rate or Speed it is an open loop: they
// start on a schedule, whatever the target does. Otherwise it is a closed loop:
// each user starts a request when its last one ends.
type Plan struct {
	// Duration is for how long requests start; zero is until the source ends.
	Duration time.Duration
	// Users is the most requests in flight.
	Users int
	// Rate is requests a second.
	Rate float64
	// Speed is a multiple of the source's own pace.
	Speed float64
	// Shape varies Rate or Speed, or Users in a closed loop.
	Shape Shape
	// Timeout limits a request, and also its wait to start.
	Timeout time.Duration
}

// Validate reports the first bad setting, by the name of its flag.
func (p Plan) Validate() error {
	within := func(x, limit float64) bool { return x >= 0 && x <= limit } // false for NaN
	switch {
	case p.Duration < 0 || p.Duration > forever:
		return fmt.Errorf("-duration must be from 0 to 100 years, got %v", p.Duration)
	case p.Users < 1 || p.Users > maxUsers:
		return fmt.Errorf("-users must be from 1 to %d, got %d", maxUsers, p.Users)
	case !within(p.Rate, maxRate):
		return fmt.Errorf("-rate must be from 0 to %d, got %v", maxRate, p.Rate)
	case !within(p.Speed, maxSpeed):
		return fmt.Errorf("-speed must be from 0 to %d, got %v", maxSpeed, p.Speed)
	case p.Rate > 0 && p.Speed > 0:
		return errors.New("-rate and -speed both set the pace; give one of them")
	case p.Timeout <= 0:
		return fmt.Errorf("-timeout must be positive, got %v", p.Timeout)
	case p.Shape != Constant && p.Duration == 0:
		return fmt.Errorf("-shape %s needs a -duration to spread over", p.Shape)
	case p.Shape != Constant && p.Users == 1 && !p.OpenLoop():
		return fmt.Errorf("-shape %s cannot vary one user; give more -users, or a -rate", p.Shape)
	}
	return nil
}

// OpenLoop reports whether requests start on a schedule.
func (p Plan) OpenLoop() bool { return p.Rate > 0 || p.Speed > 0 }

// UsersAt returns the most requests that may be in flight at a time in the run.
func (p Plan) UsersAt(at time.Duration) int {
	if p.OpenLoop() || p.Shape == Constant {
		return p.Users
	}
	return max(1, int(math.Ceil(shapes[p.Shape].level(p.share(float64(at)))*float64(p.Users))))
}

// String describes the plan in words.
func (p Plan) String() string {
	load := fmt.Sprintf("closed loop, %d users", p.Users)
	switch {
	case p.Rate > 0:
		load = fmt.Sprintf("open loop at %v requests/s", p.Rate)
	case p.Speed > 0:
		load = fmt.Sprintf("open loop at %v times its own pace", p.Speed)
	case p.Users == 1:
		load = "closed loop, 1 user"
	}
	return load + ", " + string(p.Shape)
}

// turn returns when a user of a closed loop may next start a request.
func (p Plan) turn(user int, now time.Duration) time.Duration {
	if p.Shape == Constant {
		return now
	}
	at := p.share(float64(now))
	if next := shapes[p.Shape].above(float64(user)/float64(p.Users), at); next > at {
		return p.time(next)
	}
	return now
}

// due returns when an open loop starts the request that has the given number,
// and the given time in its source.
func (p Plan) due(number uint64, at time.Duration) time.Duration {
	peakTime := float64(at) / p.Speed
	if p.Rate > 0 {
		peakTime = float64(number) * float64(time.Second) / p.Rate
	}
	if p.Shape == Constant {
		return time.Duration(min(peakTime, float64(forever)))
	}
	return p.time(shapes[p.Shape].stretch(p.share(peakTime)))
}

func (p Plan) share(nanoseconds float64) float64 { return nanoseconds / float64(p.Duration) }

func (p Plan) time(share float64) time.Duration {
	return time.Duration(math.Round(share * float64(p.Duration)))
}
