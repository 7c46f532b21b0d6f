package bench

import (
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/tierstat/tierstat/lookup"
)

var everyLibrary = slices.Concat([]library{tierstat(1)}, peers)

func keysName(keys int) string { return humanize.Comma(int64(keys)) + " keys" }

func lookupTable() Table {
	t := Table{Title: "Whole requests, ns per key"}
	for i, m := range []mode{single, batched} {
		for cores := 1; cores <= 2; cores++ {
			for _, keys := range []int{20, 300, 5000} {
				t.Races = append(t.Races, shape{keys: keys}.race(keysName(keys), m, cores, float64(2*cores<<i), everyLibrary...))
			}
		}
	}
	return t
}

func clockTable() Table {
	s := shape{keys: 300}
	return Table{"With the host's two clock reads, ns per key", []Race{
		s.race("300 keys, all timed", clocked, 1, 1, everyLibrary...),
		s.race("300 keys, TimeOneIn 16", clocked, 1, 1, slices.Concat([]library{tierstat(16)}, peers)...),
	}}
}

func shapeTable() Table {
	t := Table{Title: "Other shapes of request, ns per lookup"}
	for _, m := range []mode{single, batched} {
		for _, c := range []struct {
			name string
			shape
		}{
			{"1 key", shape{keys: 1}},
			{"100,000 keys", shape{keys: 100_000}},
			{"1,000,000 keys", shape{keys: 1_000_000}},
			{"1 to 10,000 keys", shape{keys: 10_000, mixed: true}},
			{"16 tiers", shape{keys: 300, tiers: 16}},
			{"20 keys, 1 of 16 tiers", shape{keys: 20, idleTiers: 15}},
			{"80% retries, 4 scans", shape{keys: 300, scans: 4, retries: 0.8}},
			{"100 rescans", shape{keys: 300, scans: 100}},
			{"sequential keys", shape{keys: 300, key: func(n uint64) lookup.Key { return n }}},
			{"high-bit keys", shape{keys: 300, key: func(n uint64) lookup.Key { return n << 44 }}},
			{"10,000 requests open", shape{keys: 100, open: 10_000}},
		} {
			t.Races = append(t.Races, c.race(c.name, m, 1, 1, everyLibrary...))
		}
		crowd := shape{keys: 300}.race("64 goroutines", m, 2, 1, everyLibrary...)
		crowd.Goroutines = 64
		scraped := shape{keys: 300, tiers: 4}.race("tierstat alone scraped every 10 ms", m, 2, 1, slices.Concat([]library{scrapedTierstat}, peers)...)
		t.Races = append(t.Races, crowd, scraped)
	}
	return t
}
