// Package bench holds the benchmarks that go test runs, for benchstat and the
// profiler. The races themselves are in package race.
package bench

import (
	"fmt"
	"testing"

	"github.com/tierstat/tierstat/bench/race"
)

func BenchmarkRaces(b *testing.B) {
	for _, table := range race.Tables() {
		b.Run(table.Name, func(b *testing.B) { benchmark(b, table.Races()) })
	}
}

func BenchmarkOTLP(b *testing.B) { benchmark(b, race.OTLP()) }

func benchmark(b *testing.B, races []race.Race) {
	for _, r := range races {
		for _, contender := range r.Contenders {
			b.Run(fmt.Sprintf("%s/cores=%d/%s", r.Name, r.Cores, contender.Name), func(b *testing.B) {
				b.ReportAllocs()
				b.ReportMetric(r.Repeat(contender, b.N, b.ResetTimer), "ns/unit")
			})
		}
	}
}
