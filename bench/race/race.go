// Package race times tierstat beside other libraries that do the same work.
// cmd/compare prints the results as tables; go test -bench runs the same races.
package race

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Table is a group of races with the same contenders.
type Table struct {
	Name  string // for a command line
	Title string
	Races func() []Race
}

// A Race is one job done by several contenders, tierstat first.
type Race struct {
	Name       string
	Cores      int
	Goroutines int     // zero means one per core
	Units      float64 // keys or calls in an operation; times are per unit
	Contenders []Contender
}

// A Contender is one library's way to do a race's job.
type Contender struct {
	Name string
	// Setup makes what the goroutines share.
	Setup func() Worker
	// WarmUp is the number of operations, on each goroutine, that fill every pool and cache.
	WarmUp int
}

// A Worker returns one goroutine's operation, which takes its sequence number.
type Worker func(id int) func(n int)

// Tables returns every race.
func Tables() []Table {
	return []Table{
		{"request", "Every call of a request, beside peers that only count its lookups, ns per key", requestRaces},
		{"fleet", "Every call of a request on two engines, in one fleet and apart, ns per key", fleetRaces},
		{"timed", "Single lookups with the clock, ns per key", timedRaces},
		{"lookups", "Whole requests of lookups alone, ns per key", lookupRaces},
		{"retries", "Requests with many retries, ns per lookup", retryRaces},
		{"tiny", "Tiny requests, ns per key", tinyRaces},
		{"shapes", "Other shapes of request, ns per lookup", otherShapeRaces},
		{"traced", "A traced request, ns", tracedRaces},
		{"jobs", "A job from start to finish, ns", jobRaces},
		{"curve", "Touch for nine sizes, beside an LRU of the largest, ns per key", curveRaces},
		{"calls", "Other calls, ns per key", callRaces},
		{"scrape", "A scrape to bytes, µs", scrapeRaces},
		{"otlp", "Reading through OpenTelemetry, µs", OTLP},
		{"snapshots", "Snapshots, µs", snapshotCosts},
	}
}

// HasPeers is false for a race that only times tierstat at several sizes.
func (r Race) HasPeers() bool { return r.Contenders[0].Name == ourName }

// Repeat has one contender do n operations, and returns its nanoseconds per unit.
// It calls ready when the warm-up is over.
func (r Race) Repeat(c Contender, n int, ready func()) float64 {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(r.Cores))
	team := r.newTeam(c)
	ready()
	start := time.Now()
	done := team.run(func(each int) bool { return each*len(team.operations) < n })
	return float64(time.Since(start)) / float64(done) / r.Units
}

// Run times each contender for a slice of time per round, in turn, so that a
// noisy moment falls on all alike. It returns their median nanoseconds of wall
// time per unit.
func (r Race) Run(rounds int, slice time.Duration) []float64 {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(r.Cores))
	teams, times := make([]*team, len(r.Contenders)), make([][]float64, len(r.Contenders))
	for i, c := range r.Contenders {
		teams[i] = r.newTeam(c)
		teams[i].runFor(slice / 2)
	}
	runtime.GC() // No contender should pay for the garbage of set-up.
	for range rounds {
		for i, team := range teams {
			times[i] = append(times[i], team.runFor(slice)/r.Units)
		}
	}
	medians := make([]float64, len(teams))
	for i := range times {
		slices.Sort(times[i])
		medians[i] = times[i][rounds/2]
	}
	return medians
}

// A team is a contender's goroutines.
type team struct {
	operations []func(int)
	next       []int
}

func (r Race) newTeam(c Contender) *team {
	worker, t := c.Setup(), &team{next: make([]int, max(r.Cores, r.Goroutines))}
	for id := range t.next {
		t.operations = append(t.operations, worker(id))
	}
	t.run(func(n int) bool { return n < c.WarmUp })
	return t
}

// runFor returns nanoseconds per operation.
func (t *team) runFor(slice time.Duration) float64 {
	var stop atomic.Bool
	defer time.AfterFunc(slice, func() { stop.Store(true) }).Stop()
	start := time.Now()
	done := t.run(func(n int) bool { return n == 0 || !stop.Load() })
	return float64(time.Since(start)) / float64(done)
}

// run has each goroutine work while more says so, and returns the operations done.
func (t *team) run(more func(done int) bool) int64 {
	var total atomic.Int64
	var wg sync.WaitGroup
	for id, operation := range t.operations {
		wg.Go(func() {
			first, n := t.next[id], 0
			for ; more(n); n++ {
				operation(first + n)
			}
			t.next[id] += n
			total.Add(int64(n))
		})
	}
	wg.Wait()
	return total.Load()
}

// shared is the Worker for an operation that needs nothing of its own.
func shared(operation func(n int)) Worker { return func(int) func(int) { return operation } }

// must is for set-up that only a mistake in this package can break.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
