// Command decoding races kvevents, which decodes and counts a stream of KV
// events, against vmihailenco/msgpack, which only decodes it.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/tierstat/tierstat/internal/testkit/eventtest"
	"github.com/tierstat/tierstat/kvevents"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

func main() {
	log.SetFlags(0)
	var r race
	flag.IntVar(&r.rounds, "rounds", 5, "rounds to take the median of")
	flag.IntVar(&r.engines, "engines", 1, "engines that each get every batch in turn")
	flag.BoolVar(&r.fleet, "fleet", true, "whether several engines form one fleet")
	profile := flag.String("cpuprofile", "", "a file for a CPU profile")
	held := flag.Uint64("held", 0, "blocks in each engine's CPU tier before the stream, whose chunks must then be single blocks")
	flag.Parse()
	if flag.NArg() == 0 || r.rounds < 1 || r.engines < 1 {
		log.Fatal("usage: decoding [-rounds N] [-engines N] [-fleet=false] [-held N] STREAM.msgpack.gz ...")
	}
	r.before = filling(*held)
	runtime.GOMAXPROCS(1)
	if *profile != "" {
		file, err := os.Create(*profile)
		check(err)
		check(pprof.StartCPUProfile(file))
		defer pprof.StopCPUProfile()
	}
	fmt.Printf("%s %s/%s, one core; median of %d rounds\n\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, r.rounds)
	fmt.Println("| Stream | Engines | Blocks held | MB/s | Events/s | Over llm-d's way | Over one pass | MB an engine | Bytes a block |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
	for _, path := range flag.Args() {
		batches, err := eventtest.ReadFile(path)
		check(err)
		r.run(strings.TrimSuffix(filepath.Base(path), ".msgpack.gz"), batches)
	}
}

type race struct {
	rounds, engines int
	fleet           bool
	// before are the batches that each engine gets before the clock starts.
	before [][]byte
}

// filling returns batches that leave so many blocks in the CPU tier.
func filling(blocks uint64) (batches [][]byte) {
	const promptBlocks = 1000
	for first := uint64(0); first < blocks; first += promptBlocks {
		prompt := eventtest.Span(first, min(first+promptBlocks, blocks)-1)
		computed := eventtest.Stored("GPU", prompt...).With("token_ids", []int{1}).With("group_idx", 0)
		batches = append(batches, eventtest.Batch(computed, eventtest.Offloaded("CPU", prompt...), eventtest.Removed("GPU", prompt...)))
	}
	return batches
}

func (r race) run(name string, batches [][]byte) {
	var ours, eachEvent, onePass []float64 // seconds for one engine's stream
	var events int
	var bytes, blocks float64
	for range r.rounds {
		eachEvent = append(eachEvent, timed(func() { events = decodeEachEvent(batches) }))
		onePass = append(onePass, timed(func() { decodeWhole(batches) }))
		empty, observers := liveHeap(), make([]*kvevents.Observer, r.engines)
		var config kvevents.Config
		var err error
		if r.fleet && r.engines > 1 {
			config.Fleet, err = tiering.NewFleet(tiering.FleetConfig{})
			check(err)
		}
		for i := range observers {
			observers[i], err = kvevents.NewObserver(config)
			check(err)
		}
		feed(observers, r.before)
		ours = append(ours, timed(func() { feed(observers, batches) })/float64(r.engines))
		bytes, blocks = (liveHeap()-empty)/float64(r.engines), observers[0].Stats().Value(metrics.TierChunks)
	}
	megabytes, our := float64(len(slices.Concat(batches...)))/1e6, median(ours)
	over := func(theirs []float64) string {
		return fmt.Sprintf("%.1fx of %.0f", median(theirs)/our, megabytes/median(theirs))
	}
	fmt.Printf("| `%s` | %d | %s | %.0f | %.1f million | %s | %s | %.1f | %.0f |\n", name, r.engines, humanize.Commaf(blocks),
		megabytes/our, float64(events)/our/1e6, over(eachEvent), over(onePass), bytes/1e6, bytes/blocks)
	runtime.KeepAlive(r.before)
}

func feed(observers []*kvevents.Observer, batches [][]byte) {
	for _, batch := range batches {
		for _, observer := range observers {
			check(observer.Feed(batch))
		}
	}
}

// decodeEachEvent is llm-d's way: it splits a batch into raw events, and decodes each into an any.
func decodeEachEvent(batches [][]byte) (events int) {
	for _, batch := range batches {
		var split struct {
			_msgpack struct{} `msgpack:",as_array"`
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
