package race

import (
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/tierstat/tierstat/lookup"
)

var everyLibrary = slices.Concat([]library{tierstat(1)}, peers)

func keysName(keys int) string {
	if keys == 1 {
		return "1 key"
	}
	return humanize.Comma(int64(keys)) + " keys"
}

func lookupRaces() (races []Race) {
	for _, m := range []mode{single, batched} {
		for _, keys := range []int{20, 300, 5000} {
			for cores := 1; cores <= 2; cores++ {
				races = append(races, shape{keys: keys}.race(keysName(keys), m, cores, append(slices.Clip(everyLibrary), otelPeer)...))
			}
		}
	}
	return races
}

// timedRaces shows each saving on the clock beside peers without it, and beside
// peers whose host makes the same saving by hand.
func timedRaces() (races []Race) {
	for _, c := range []struct {
		name      string
		keys      int
		timeOneIn int
		peers     timing
	}{
		{"20 keys; peers call Now and Since", 20, 1, timing{}},
		{"300 keys; peers call Now and Since", 300, 1, timing{}},
		{"300 keys; peers time laps too", 300, 1, timing{laps: true}},
		{"300 keys, TimeOneIn 16; peers time all with Now and Since", 300, 16, timing{}},
		{"300 keys, TimeOneIn 16; peers time laps of 1 in 16 too", 300, 16, timing{laps: true, oneIn: 16}},
	} {
		libraries := slices.Concat([]library{tierstat(c.timeOneIn)}, peersWith(c.peers))
		races = append(races, shape{keys: c.keys}.race(c.name, clocked, 1, libraries...))
	}
	return races
}

type namedShape struct {
	name string
	shape
}

// shapeRaces runs each shape with single lookups, and then batched.
func shapeRaces(shapes ...namedShape) (races []Race) {
	for _, m := range []mode{single, batched} {
		for _, s := range shapes {
			races = append(races, s.race(s.name, m, 1, everyLibrary...))
		}
	}
	return races
}

func retryRaces() []Race {
	return shapeRaces(
		namedShape{"300 keys, 80% retries, 4 scans", shape{keys: 300, scans: 4, retries: 0.8}},
		namedShape{"20 keys, all retries, 10 scans", shape{keys: 20, scans: 10, retries: 1}},
		namedShape{"5,000 keys, 50% retries, 2 scans", shape{keys: 5000, scans: 2, retries: 0.5}})
}

func tinyRaces() []Race {
	return shapeRaces(namedShape{"1 key", shape{keys: 1}}, namedShape{"4 keys", shape{keys: 4}})
}

func otherShapeRaces() []Race {
	races := shapeRaces(
		namedShape{"100,000 keys", shape{keys: 100_000}},
		namedShape{"1,000,000 keys", shape{keys: 1_000_000}},
		namedShape{"1 to 10,000 keys", shape{keys: 10_000, mixed: true}},
		namedShape{"16 tiers", shape{keys: 300, tiers: 16}},
		namedShape{"20 keys, 1 of 16 tiers", shape{keys: 20, idleTiers: 15}},
		namedShape{"100 rescans", shape{keys: 300, scans: 100}},
		namedShape{"sequential keys", shape{keys: 300, key: func(n uint64) lookup.Key { return n }}},
		namedShape{"high-bit keys", shape{keys: 300, key: func(n uint64) lookup.Key { return n << 44 }}},
		namedShape{"100 keys, 10,000 requests open", shape{keys: 100, open: 10_000}})
	for _, m := range []mode{single, batched} {
		crowd := shape{keys: 300}.race("64 goroutines", m, 2, everyLibrary...)
		crowd.Goroutines = 64
		scraped := shape{keys: 300, tiers: 4}.race("tierstat alone scraped every 10 ms", m, 2, slices.Concat([]library{scrapedTierstat}, peers)...)
		races = append(races, crowd, scraped)
	}
	return races
}
