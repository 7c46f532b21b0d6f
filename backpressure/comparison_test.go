package backpressure_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tierstat/tierstat/backpressure"
)

// With -v, this prints the table in docs/backpressure.md.
func TestEveryPromiseHoldsAndTheAverageAloneBreaksSome(t *testing.T) {
	const from, minute = 10 * sec, time.Minute
	const back, afterProbe = from + minute, from + time.Hour + 100*ms
	// Five chunks in 100 may wait for long, and the queue passes that by a store or a few.
	const aboutFivePercent = 7.5
	hang := func(back time.Duration, fate string) func() tier {
		return func() tier {
			normal := working(1, ms)
			return during(from, back, hangs(back, normal)[fate], normal)
		}
	}
	full := func() tier { return during(from, back, endsAfter(0, errDisk), working(0, ms)) }
	quarter := func(workers int) func() tier {
		return func() tier { return working(workers, time.Duration(workers)*10*ms) }
	}
	dropped := func(h history) float64 { return h.dropped(0, never) }
	pinned := func(h history) float64 { return h.mostPinned(0) }
	recovery := func(back time.Duration) func(history) float64 {
		return func(h history) float64 { return h.recovery(back).Seconds() }
	}
	idle := func(workers int) func(history) float64 {
		return func(h history) float64 { return 100 - h.busy(workers, minute) }
	}
	usual, small := host{load: steady(100, 4), primary: 10_000}, host{load: steady(100, 4), primary: 256}

	// Lower is better in every row.
	const averageBreaks, averageKeeps = false, true
	for _, row := range []struct {
		name    string
		host    host
		tier    func() tier
		length  time.Duration
		measure func(history) float64
		promise float64
		average bool
	}{
		{"Healthy; 1 store in 200 takes 1 s: % dropped", usual, func() tier { return hiccuping(0, ms, 200, sec) }, 10 * minute, dropped, 0.1, averageBreaks},
		{"The same, and one job is never finished: % dropped", usual, func() tier { return forgetting(hiccuping(0, ms, 200, sec), 300) }, 10 * minute, dropped, 0.1, averageBreaks},
		{"Healthy, one at a time; 1 in 1,000 holds up the rest for 0.5 s: % dropped", usual, func() tier { return hiccuping(1, ms, 1000, 500*ms) }, 10 * minute, dropped, 0.1, averageBreaks},
		{"A fifth of its speed for 2 s in every 20: % dropped", usual, func() tier { return slowing(ms) }, 10 * minute, dropped, 0.1, averageBreaks},
		{"3 GiB/s, with 1,024 stores at once every 5 s: % dropped", host{load: bursts(1024, 5*sec, 0), primary: 10_000}, func() tier { return working(1, nvme) }, minute, dropped, 0.1, averageBreaks},
		{"Healthy, but the host collects stores every 250 ms: % dropped", host{load: bursts(200, 250*ms, 0), primary: 10_000}, func() tier { return collected(250*ms, working(1, nvme/2)) }, minute, dropped, 0.1, averageBreaks},
		{"Hangs for 60 s: stores admitted of 6,000", usual, hang(back, "never return"), back, func(h history) float64 { return float64(h.admitted(from, never)) }, 200, averageBreaks},
		{"Hangs for an hour: % of the primary tier pinned", usual, hang(never, "never return"), from + time.Hour, pinned, 50, averageBreaks},
		{"Hangs for 5 minutes under a primary tier of 256 chunks: % pinned", small, hang(never, "never return"), from + 5*minute, pinned, 75, averageBreaks},
		{"Back after 60 s, hung stores succeed: s to the last drop", usual, hang(back, "succeed at once"), 2 * minute, recovery(back), 10, averageKeeps},
		{"Back after 60 s, hung stores fail: s to the last drop", usual, hang(back, "fail"), 2 * minute, recovery(back), 10, averageKeeps},
		{"Back after 60 s, hung stores never return: s to the last drop", usual, hang(back, "never return"), 2 * minute, recovery(back), 10, averageKeeps},
		{"The same after an hour: s to the last drop", usual, hang(afterProbe, "never return"), time.Hour + minute, recovery(afterProbe), 10, averageKeeps},
		{"Full for 60 s: % admitted", usual, full, back, func(h history) float64 { return 100 - h.dropped(from, never) }, 10, averageKeeps},
		{"Has room again: s to the last drop", usual, full, 2 * minute, recovery(back), 10, averageKeeps},
		{"Takes a quarter of the load: % of the primary tier pinned", usual, quarter(1), minute, pinned, aboutFivePercent, averageKeeps},
		{"Takes a quarter of the load: % of its capacity unused", usual, quarter(1), minute, idle(1), 5, averageBreaks},
		{"The same with 48 workers", usual, quarter(48), minute, idle(48), 5, averageBreaks},
		{"One disk in four takes a quarter of its load: % pinned", usual, func() tier { return mixed(4, working(1, 40*ms), working(0, ms)) }, 2 * minute, pinned, aboutFivePercent, averageKeeps},
	} {
		ours := row.measure(row.host.run(t, backpressure.Local(), row.tier(), row.length, 0))
		average := row.measure(row.host.run(t, backpressure.IgnoringBacklog(backpressure.Local()), row.tier(), row.length, 0))
		assert.LessOrEqual(t, ours, row.promise, row.name)
		assert.Equal(t, row.average, average <= row.promise, "%s: the average gives %v", row.name, average)
		if testing.Verbose() {
			fmt.Printf("| %s | %.6g | %.6g |\n", row.name, math.Round(ours*10)/10, math.Round(average*10)/10)
		}
	}
}
