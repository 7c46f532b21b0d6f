package bench

import (
	"context"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tierstat/tierstat/examples/workload"
	"github.com/tierstat/tierstat/internal/trace"
	"github.com/tierstat/tierstat/lookup"
)

// touchTable replays the conversation trace if TIERSTAT_TRACES names its
// folder, and a generated chat otherwise.
func touchTable() Table {
	name, source := "generated chat", workload.Chat(1)
	if dir := os.Getenv("TIERSTAT_TRACES"); dir != "" {
		file := must(os.Open(filepath.Join(dir, "conversation_trace.jsonl")))
		defer file.Close()
		name, source = "conversation trace", trace.Options{}.NewReader(file)
	}
	var requests [][]lookup.Key
	keys := 0
	for r, err := source.Next(); err == nil && keys < 300_000; r, err = source.Next() {
		requests, keys = append(requests, r.Keys), keys+len(r.Keys)
	}
	t := Table{Title: "Touch for nine capacities beside one exact LRU of the largest, " + name + ", ns per key"}
	for cores := 1; cores <= 2; cores++ {
		for _, chunks := range []int{100, 1000, 2500, 10_000, 50_000} {
			t.Races = append(t.Races, Race{
				Name: "PrimaryChunks " + humanize.Comma(int64(chunks)), Cores: cores, Units: float64(keys) / float64(len(requests)), Target: 2, WarmUp: len(requests),
				Contenders: []Contender{
					{ourName, func() Worker { return trackerTouch(chunks, requests) }},
					{"golang-lru", func() Worker { return exactLRU(64*chunks, requests) }},
				},
			})
		}
	}
	return t
}

// cycle gives each goroutine the requests from its own starting point, for ever.
func cycle(requests [][]lookup.Key, use func([]lookup.Key)) Worker {
	return func(id int) func(int) {
		return func(n int) { use(requests[(id*len(requests)/2+n)%len(requests)]) }
	}
}

func trackerTouch(primaryChunks int, requests [][]lookup.Key) Worker {
	tracker := newTracker(1, primaryChunks, 1)
	return cycle(requests, func(keys []lookup.Key) {
		request := tracker.NewRequest(context.Background())
		request.Touch(keys)
		request.Finish()
	})
}

func exactLRU(size int, requests [][]lookup.Key) Worker {
	cache := must(lru.New[lookup.Key, struct{}](size))
	return cycle(requests, func(keys []lookup.Key) {
		for _, key := range keys {
			cache.Add(key, struct{}{}) // its quickest way to refresh or insert
		}
	})
}
