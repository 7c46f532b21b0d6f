package race

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/tiering"
)

const chunkTokens = 16

// requestRaces has the tracker take every call of a request, and the peers only
// its batch of lookups.
func requestRaces() (races []Race) {
	for _, chunks := range []int{20_000, 200_000} {
		for _, keys := range []int{20, 300, 5000} {
			for cores := 1; cores <= 2; cores++ {
				r := Race{Name: fmt.Sprintf("%s primary chunks, %s", humanize.Comma(int64(chunks)), keysName(keys)), Cores: cores, Units: float64(keys)}
				r.Contenders = []Contender{{Name: ourName, WarmUp: fillingRequests(keys, chunks) / cores, Setup: func() Worker {
					tracker := newTracker(2, chunks, 1)
					return streamed(keys, chunks, func() func(*stream, *scan) { return everyCall(tracker) })
				}}}
				for _, l := range peers {
					r.Contenders = append(r.Contenders, Contender{Name: l.name, Setup: func() Worker {
						newRecorder := l.open(1)
						return streamed(keys, chunks, func() func(*stream, *scan) { return onlyLookups(newRecorder(1)) })
					}})
				}
				races = append(races, r)
			}
		}
	}
	return races
}

// fleetRaces has each core take every call of its own engine's requests, with the engines
// in one fleet and apart.
func fleetRaces() (races []Race) {
	for _, chunks := range []int{20_000, 200_000} {
		for _, keys := range []int{20, 300} {
			r := Race{Name: fmt.Sprintf("%s primary chunks each, %s", humanize.Comma(int64(chunks)), keysName(keys)), Cores: 2, Units: float64(keys)}
			for _, name := range []string{ourName, "Lone trackers"} {
				r.Contenders = append(r.Contenders, Contender{Name: name, WarmUp: fillingRequests(keys, chunks), Setup: func() Worker {
					config := trackerConfig(1, chunks, 1)
					if name == ourName {
						config.Fleet = must(tiering.NewFleet(tiering.FleetConfig{}))
					}
					return streamed(keys, chunks, func() func(*stream, *scan) { return everyCall(must(tiering.NewMetricsTracker(config))) })
				}})
			}
			races = append(races, r)
		}
	}
	return races
}

// streamed gives each goroutine a stream, in which the shared half of a request hits.
func streamed(keys, primaryChunks int, newServer func() func(*stream, *scan)) Worker {
	results := slices.Concat(slices.Repeat([]lookup.Result{lookup.Hit}, keys/2), slices.Repeat([]lookup.Result{lookup.Miss}, keys-keys/2))
	return func(id int) func(int) {
		s, serve := newStream(id, keys, primaryChunks), newServer()
		batch := &struct {
			scan
			_ [128]byte
		}{scan: scan{keys: s.keys, results: results}}
		return func(n int) {
			s.next()
			batch.total = time.Duration(keys * (50 + n%1000))
			serve(s, &batch.scan)
		}
	}
}

func everyCall(tracker *tiering.MetricsTracker) func(*stream, *scan) {
	return func(s *stream, batch *scan) {
		cached, computed := s.keys[:len(s.keys)/2], s.keys[len(s.keys)/2:]
		request := tracker.NewRequest(context.Background())
		request.Touch(s.keys)
		request.LookupBatch(tiering.Primary, batch.keys, batch.results, batch.total)
		request.Allocated()
		request.Served(tiering.Reuse{Tokens: len(s.keys) * chunkTokens, Tiers: []int{len(cached) * chunkTokens}, Computed: computed})
		tracker.ChunksStored(tiering.Primary, computed)
		tracker.ChunksLost(tiering.Primary, s.evicted, tiering.Evicted)
		request.Finish()
	}
}

func onlyLookups(rec recorder) func(*stream, *scan) {
	return func(_ *stream, batch *scan) {
		rec.begin(0)
		rec.batched(0, batch)
		rec.end(0)
	}
}
