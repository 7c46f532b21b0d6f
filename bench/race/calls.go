package race

import (
	"context"
	"encoding/json"
	"maps"
	"strconv"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
)

// callRaces has the calls that no metrics library offers, beside what a host would
// write for the same work.
func callRaces() (races []Race) {
	add := func(name string, keys int, ours, plain func() Worker) {
		races = append(races, Race{Name: name, Cores: 1, Units: float64(keys), Contenders: []Contender{{Name: ourName, Setup: ours}, {Name: "By hand", Setup: plain}}})
	}
	for _, keys := range []int{300, 100_000} {
		requests, _ := shape{keys: keys}.requests()
		s := &requests[0][0]
		add("Clone, "+keysName(keys)+"; maps.Clone", keys, cloneRequest(s), cloneMap(s))
	}
	promoted, _ := shape{keys: 20}.requests()
	add("ChunksPromoted, ChunksUsed and ChunksEvicted; simplelru", 20, trackerOutcomes(promoted), lruOutcomes(promoted))
	return races
}

func cloneRequest(s *scan) func() Worker {
	return func() Worker {
		request := newTracker(1, 0, 1).NewRequest(context.Background())
		request.LookupBatch(s.tier, s.keys, s.results, s.total)
		return shared(func(int) { request.Clone().Finish() })
	}
}

func cloneMap(s *scan) func() Worker {
	return func() Worker {
		seen := map[lookup.Key]struct{}{}
		for _, key := range s.keys {
			seen[key] = struct{}{}
		}
		return shared(func(int) { seen = maps.Clone(seen) })
	}
}

// The outcome operations promote a request's keys, use half, and evict an earlier request's.

func trackerOutcomes(requests [][]scan) func() Worker {
	return func() Worker {
		tracker := newTracker(2, 10_000, 1)
		return shared(func(n int) {
			keys := requests[(n+400)%len(requests)][0].keys
			tracker.ChunksPromoted(1, keys)
			tracker.ChunksUsed(keys[:len(keys)/2])
			tracker.ChunksEvicted(requests[n%len(requests)][0].keys)
		})
	}
}

func lruOutcomes(requests [][]scan) func() Worker {
	return func() Worker {
		pending := must(simplelru.NewLRU[lookup.Key, int](10_000, nil))
		return shared(func(n int) {
			keys := requests[(n+400)%len(requests)][0].keys
			for _, key := range keys {
				pending.Add(key, 1)
			}
			for _, settled := range [][]lookup.Key{keys[:len(keys)/2], requests[n%len(requests)][0].keys} {
				for _, key := range settled {
					pending.Remove(key)
				}
			}
		})
	}
}

// snapshotCosts has no peers, because no other library does this work. Its
// contenders are trackers of three sizes.
func snapshotCosts() (races []Race) {
	for _, call := range []struct {
		name  string
		setup func(*busyTracker) func(int)
	}{
		{"TakeStats, after a request on every tier", func(b *busyTracker) func(int) {
			return func(int) { b.stir(); b.TakeStats() }
		}},
		{"Accumulator.Add", func(b *busyTracker) func(int) {
			total, take := new(metrics.Accumulator), b.TakeStats()
			return func(int) { total.Add(take) }
		}},
		{"String", func(b *busyTracker) func(int) {
			snapshot := b.Stats()
			return func(int) { _ = snapshot.String() }
		}},
		{"json.Marshal", func(b *busyTracker) func(int) {
			snapshot := b.Stats()
			return func(int) { must(json.Marshal(snapshot)) }
		}},
		{"json.Unmarshal", func(b *busyTracker) func(int) {
			data := must(json.Marshal(b.Stats()))
			return func(int) { must(0, json.Unmarshal(data, new(metrics.Snapshot))) }
		}},
	} {
		r := Race{Name: call.name, Cores: 1, Units: 1000}
		for _, tiers := range []int{1, 4, 16} {
			r.Contenders = append(r.Contenders, Contender{Name: strconv.Itoa(tiers) + "-tier", Setup: func() Worker { return shared(call.setup(newBusyTracker(tiers))) }})
		}
		races = append(races, r)
	}
	return races
}
