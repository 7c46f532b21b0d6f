// Package bench times tierstat beside other libraries that do the same work.
// cmd/compare prints the results as tables; go test -bench runs the same races.
package bench

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Table is a group of races with the same contenders.
type Table struct {
	Title string
	Races []Race
}

// A Race is one job done by several contenders, tierstat first.
type Race struct {
	Name       string
	Cores      int
	Goroutines int     // zero means one per core
	Units      float64 // keys or calls in an operation; times are per unit
	WarmUp     int     // operations that fill every pool and cache
	Target     float64 // the least speed-up over the fastest peer
	Contenders []Contender
}

// A Contender is one library's way to do a race's job.
type Contender struct {
	Name string
	// Setup makes what the goroutines share.
	Setup func() Worker
}

// A Worker returns one goroutine's operation, which takes its sequence number.
type Worker func(id int) func(n int)

// Tables returns every race.
func Tables() []Table {
	return []Table{lookupTable(), clockTable(), shapeTable(), jobTable(), readTable(), touchTable(), baselineTable()}
}

// Run times each contender for a slice of time per round, in turn, so that a
// noisy moment falls on all alike. It returns their median nanoseconds of wall
// time per unit.
func (r Race) Run(rounds int, slice time.Duration) []float64 {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(r.Cores))
	teams, times := make([]*team, len(r.Contenders)), make([][]float64, len(r.Contenders))
	for i, c := range r.Contenders {
		teams[i] = r.newTeam(c)
		teams[i].run(func(n int) bool { return n < r.WarmUp })
		teams[i].runFor(slice / 2)
	}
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
