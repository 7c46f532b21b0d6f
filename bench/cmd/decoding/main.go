// Command decoding races kvevents, which decodes and counts a stream of KV
// events, against vmihailenco/msgpack, which only decodes it, as llm-d does.
package main

import (
	"flag"
	"fmt"
	"log"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/tierstat/tierstat/internal/testkit/eventtest"
	"github.com/tierstat/tierstat/kvevents"
	"github.com/tierstat/tierstat/metrics"
)

func main() {
	log.SetFlags(0)
	rounds := flag.Int("rounds", 5, "rounds to take the median of")
	engines := flag.Int("engines", 1, "engines that each get every batch in turn")
	flag.Parse()
	if flag.NArg() == 0 || *rounds < 1 || *engines < 1 {
		log.Fatal("usage: decoding [-rounds N] [-engines N] STREAM.msgpack.gz ...")
	}
	runtime.GOMAXPROCS(1)
	fmt.Printf("%s %s/%s, one core; median of %d rounds\n\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, *rounds)
	fmt.Println("| Stream | Engines | kvevents, MB/s | Events/s | Peer, MB/s | Speed-up | MB per engine | Bytes per block |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|")
	for _, path := range flag.Args() {
		batches, err := eventtest.ReadFile(path)
		check(err)
		race(strings.TrimSuffix(filepath.Base(path), ".msgpack.gz"), batches, *engines, *rounds)
	}
}

func race(name string, batches [][]byte, engines, rounds int) {
	var ours, theirs []float64 // seconds for one engine's stream
	var events int
	var observers []*kvevents.Observer
	empty := liveHeap()
	for range rounds {
		observers = nil
		theirs = append(theirs, timed(func() { events = decode(batches) }))
		ours = append(ours, timed(func() { observers = observe(batches, engines) })/float64(engines))
	}
	bytes := (liveHeap() - empty) / float64(engines)
	blocks := observers[0].Stats().Value(metrics.TierChunks)
	runtime.KeepAlive(observers)
	megabytes := float64(len(slices.Concat(batches...))) / 1e6
	our, their := median(ours), median(theirs)
	fmt.Printf("| `%s` | %d | %.0f | %.1f million | %.0f | %.1fx | %.1f | %.0f |\n",
		name, engines, megabytes/our, float64(events)/our/1e6, megabytes/their, their/our, bytes/1e6, bytes/blocks)
}

// observe starts from nothing, so the time includes growing every table.
func observe(batches [][]byte, engines int) []*kvevents.Observer {
	observers := make([]*kvevents.Observer, engines)
	for i := range observers {
		var err error
		observers[i], err = kvevents.NewObserver(kvevents.Config{})
		check(err)
	}
	for _, batch := range batches {
		for _, observer := range observers {
			check(observer.Feed(batch))
		}
	}
	return observers
}

// decode makes one pass over each batch. llm-d makes more: one to split a batch into events, and another for each.
func decode(batches [][]byte) (events int) {
	for _, batch := range batches {
		var fields []any
		check(msgpack.Unmarshal(batch, &fields))
		events += len(fields[1].([]any))
	}
	return events
}

func timed(work func()) (seconds float64) {
	runtime.GC()
	start := time.Now()
	work()
	return time.Since(start).Seconds()
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
