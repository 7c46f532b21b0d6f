package race

import (
	"context"
	"math"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/tierstat/tierstat/lookup"
)

// sampledKeys is what the sampling peer holds: enough for one size of the curve.
const sampledKeys = 1 << 14

// curveRaces has Touch cover nine sizes, and each peer only the largest.
func curveRaces() (races []Race) {
	const keys = 300
	for _, chunks := range []int{1000, 20_000} {
		largest, filling := 64*chunks, fillingRequests(keys, chunks)
		contender := func(name string, setup func() func([]lookup.Key)) Contender {
			return Contender{Name: name, WarmUp: filling, Setup: func() Worker {
				touch := setup()
				return streamed(keys, chunks, func() func(*stream, *scan) { return func(s *stream, _ *scan) { touch(s.keys) } })
			}}
		}
		for cores := 1; cores <= 2; cores++ {
			races = append(races, Race{Name: humanize.Comma(int64(chunks)) + " primary chunks", Cores: cores, Units: keys, Contenders: []Contender{
				contender(ourName, func() func([]lookup.Key) { return trackerTouch(chunks) }),
				contender("simplelru, every key", func() func([]lookup.Key) { return lruTouch(largest, largest) }),
				contender("simplelru, sampled", func() func([]lookup.Key) { return lruTouch(largest, sampledKeys) }),
			}})
		}
	}
	return races
}

func trackerTouch(primaryChunks int) func([]lookup.Key) {
	tracker := newTracker(1, primaryChunks, 1)
	return func(keys []lookup.Key) {
		request := tracker.NewRequest(context.Background())
		request.Touch(keys)
		request.Finish()
	}
}

// lruTouch simulates a cache of size keys with held of them. It picks its sample
// before it locks, and locks once a request.
func lruTouch(size, held int) func([]lookup.Key) {
	var mu sync.Mutex
	cache, limit := must(simplelru.NewLRU[lookup.Key, struct{}](held, nil)), math.MaxUint64/uint64(size)*uint64(held)
	return func(keys []lookup.Key) {
		picked := make([]lookup.Key, 0, 512)
		for _, key := range keys {
			if key*0x9e3779b97f4a7c15 <= limit {
				picked = append(picked, key)
			}
		}
		mu.Lock()
		for _, key := range picked {
			cache.Add(key, struct{}{}) // This is its quickest way to refresh or insert.
		}
		mu.Unlock()
	}
}
