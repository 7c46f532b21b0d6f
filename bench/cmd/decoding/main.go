// Command decoding races kvevents, which decodes and counts a stream of KV
// events, against vmihailenco/msgpack, which only decodes it.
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
	blocks := flag.Int("blocks", 0, "also measure the memory of engines that hold this many blocks each")
	flag.Parse()
	if flag.NArg() == 0 || *rounds < 1 || *engines < 1 {
		log.Fatal("usage: decoding [-rounds N] [-engines N] [-blocks N] STREAM.msgpack.gz ...")
	}
	runtime.GOMAXPROCS(1)
	fmt.Printf("%s %s/%s, one core; median of %d rounds\n\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, *rounds)
	fmt.Println("| Stream | Engines | kvevents, MB/s | Events/s | llm-d's way, MB/s | Speed-up | One pass, MB/s | Speed-up | MB per engine |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
	for _, path := range flag.Args() {
		batches, err := eventtest.ReadFile(path)
		check(err)
		race(strings.TrimSuffix(filepath.Base(path), ".msgpack.gz"), batches, *engines, *rounds)
	}
	if *blocks > 0 {
		printBytesPerBlock(*engines, *blocks)
	}
}

func race(name string, batches [][]byte, engines, rounds int) {
	var ours, theirs, onePass []float64 // seconds for one engine's stream
	var events int
	var observers []*kvevents.Observer
	empty := liveHeap()
	for range rounds {
		observers = nil
		theirs = append(theirs, timed(func() { events = decodeEachEvent(batches) }))
		onePass = append(onePass, timed(func() { decodeWhole(batches) }))
		ours = append(ours, timed(func() { observers = observe(batches, engines) })/float64(engines))
	}
	bytes := (liveHeap() - empty) / float64(engines)
	runtime.KeepAlive(observers)
	megabytes := float64(len(slices.Concat(batches...))) / 1e6
	our, their, one := median(ours), median(theirs), median(onePass)
	fmt.Printf("| `%s` | %d | %.0f | %.1f million | %.0f | %.1fx | %.0f | %.1fx | %.1f |\n",
		name, engines, megabytes/our, float64(events)/our/1e6, megabytes/their, their/our, megabytes/one, one/our, bytes/1e6)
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

// decodeEachEvent is llm-d's way: it splits a batch into raw events, and decodes each into an any.
func decodeEachEvent(batches [][]byte) (events int) {
	for _, batch := range batches {
		var split struct {
			_msgpack struct{} `msgpack:",as_array"` //nolint:unused // The library reads its tag.
			Time     float64
			Events   []msgpack.RawMessage
			Rank     *int
		}
		check(msgpack.Unmarshal(batch, &split))
		for _, raw := range split.Events {
			var event any
			check(msgpack.Unmarshal(raw, &event))
		}
		events += len(split.Events)
	}
	return events
}

// decodeWhole is the same library at its fastest without a schema.
func decodeWhole(batches [][]byte) {
	for _, batch := range batches {
		var fields []any
		check(msgpack.Unmarshal(batch, &fields))
	}
}

// printBytesPerBlock fills the CPU tiers of the engines to a real size, and prints what they take.
func printBytesPerBlock(engines, blocks int) {
	const batchBlocks = 1000
	var batches [][]byte
	for first := uint64(0); first < uint64(blocks); first += batchBlocks {
		prompt := eventtest.Span(first, first+batchBlocks-1)
		batches = append(batches, eventtest.Batch(
			eventtest.Stored("GPU", prompt...).With("token_ids", []int{1}), eventtest.Offloaded("CPU", prompt...), eventtest.Removed("GPU", prompt...)))
	}
	empty := liveHeap()
	observers := observe(batches, engines)
	bytes := (liveHeap() - empty) / float64(engines)
	held := observers[0].Stats().Value(metrics.TierChunks)
	fmt.Printf("\nWith %.0f blocks in its tiers, an engine takes %.1f MB: %.0f bytes a block.\n", held, bytes/1e6, bytes/held)
	runtime.KeepAlive(batches)
	runtime.KeepAlive(observers)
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
