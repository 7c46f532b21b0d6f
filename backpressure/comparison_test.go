package backpressure_test

import (
	"flag"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tierstat/tierstat/backpressure"
)

var table = flag.Bool("table", false, "print the comparison in docs/backpressure.md")

func TestTheBacklogProtectsWhereTheAverageCannot(t *testing.T) {
	const from, minute = 10 * sec, time.Minute
	const afterProbe = from + time.Hour + 100*ms
	recovery := func(back time.Duration) func(history) float64 {
		return func(h history) float64 { return h.recovery(back).Seconds() }
	}
	hang := func(back time.Duration, fate string) func() tier {
		return func() tier {
			normal := working(1, ms)
			return during(from, back, hangs(back, normal)[fate], normal)
		}
	}
	dropped := func(h history) float64 { return h.dropped(0, never) }
	inFlight := func(h history) float64 { return float64(h.mostInFlight) }
	full := func() tier { return during(from, from+minute, endsAfter(0, errDisk), working(0, ms)) }
	quarter := func(workers int) func() tier {
		return func() tier { return working(workers, time.Duration(workers)*10*ms) }
	}
	idle := func(workers int) func(history) float64 {
		return func(h history) float64 { return 100 - h.busy(workers, minute) }
	}

	// Lower is better in every row. The long rows run only for the table.
	for _, row := range []struct {
		name    string
		tier    func() tier
		length  time.Duration
		measure func(history) float64
		limit   float64
	}{
		{"Healthy; 1 store in 200 takes 1 s: % dropped", func() tier { return hiccuping(0, ms, 200, sec) }, 10 * minute, dropped, 1},
		{"The same, and one job is never finished: % dropped", func() tier { return forgetting(hiccuping(0, ms, 200, sec), 300) }, 10 * minute, dropped, 1},
		{"Healthy, one at a time; 1 in 1,000 holds up the rest for 0.5 s: % dropped", func() tier { return hiccuping(1, ms, 1000, 500*ms) }, 10 * minute, dropped, 1},
		{"Hangs for 60 s: stores admitted of 6,000", hang(from+minute, "never return"), from + minute, func(h history) float64 { return float64(h.admitted(from, never)) }, 200},
		{"Hangs for an hour: stores in flight", hang(never, "never return"), from + time.Hour, inFlight, 560},
		{"Back after 60 s, hung stores succeed: s to the last drop", hang(from+minute, "succeed at once"), 2 * minute, recovery(from + minute), 10},
		{"Back after 60 s, hung stores fail: s to the last drop", hang(from+minute, "fail"), 2 * minute, recovery(from + minute), 10},
		{"Back after 60 s, hung stores never return: s to the last drop", hang(from+minute, "never return"), 2 * minute, recovery(from + minute), 10},
		{"The same after an hour, just after a probe: s to the last drop", hang(afterProbe, "never return"), time.Hour + minute, recovery(afterProbe), 10},
		{"Full for 60 s: % admitted", full, from + minute, func(h history) float64 { return 100 - h.dropped(from, never) }, 10},
		{"Has room again: s to the last drop", full, 2 * minute, recovery(from + minute), 10},
		{"Takes a quarter of the load: most stores in flight", quarter(1), minute, inFlight, 200},
		{"Takes a quarter of the load: % of its capacity unused", quarter(1), minute, idle(1), 10},
		{"The same with four workers: % of its capacity unused", quarter(4), minute, idle(4), 10},
	} {
		if row.length >= 10*minute && !*table {
			continue
		}
		measure := func(d backpressure.Detector) float64 {
			return row.measure(simulate(t, d, steady(100, 4), row.tier(), row.length, 0))
		}
		ours := measure(backpressure.Local())
		assert.Less(t, ours, row.limit, row.name)
		if *table {
			fmt.Printf("| %s | %.6g | %.6g |\n", row.name, math.Round(ours*10)/10, math.Round(measure(backpressure.IgnoringBacklog(backpressure.Local()))*10)/10)
		}
	}
}
