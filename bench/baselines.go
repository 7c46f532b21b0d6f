package bench

import (
	"context"
	"encoding/json"
	"hash/fnv"
	"io"
	"maps"
	"strconv"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	dto "github.com/prometheus/client_model/go"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/tierstat/tierstat/lookup"
	"github.com/tierstat/tierstat/metrics"
)

// baselineTable has the calls that no peer offers, beside what a host would
// otherwise write.
func baselineTable() Table {
	t := Table{Title: "Other calls beside a plain way to do the same, ns"}
	add := func(name string, units float64, ours, plain func() func(int)) {
		t.Races = append(t.Races, Race{Name: name, Cores: 1, Units: units, Target: 1, Contenders: []Contender{
			{ourName, func() Worker { return shared(ours()) }},
			{"baseline", func() Worker { return shared(plain()) }},
		}})
	}
	blockHash := make([]byte, 32)
	add("KeyOf 32 bytes; FNV-1a", 1,
		func() func(int) { return func(int) { blockHash[0] = byte(lookup.KeyOf(blockHash)) } },
		func() func(int) { return func(int) { blockHash[0] = byte(fnvOf(blockHash)) } })
	for _, keys := range []int{300, 100_000} {
		requests, _ := shape{keys: keys}.requests()
		s := &requests[0][0]
		add("Clone per key, "+keysName(keys)+"; maps.Clone", float64(keys), cloneRequest(s), cloneMap(s))
	}
	promoted, _ := shape{keys: 20}.requests()
	add("ChunksPromoted, Used and Evicted per key; golang-lru", 20, trackerOutcomes(promoted), lruOutcomes(promoted))
	for _, tiers := range []int{1, 16} {
		name := " a " + strconv.Itoa(tiers) + "-tier snapshot; a Gather's JSON"
		add("MarshalJSON of"+name, 1, encodeSnapshot(tiers, metrics.Snapshot.MarshalJSON), encodeGather(tiers))
		add("json.Marshal of"+name, 1, encodeSnapshot(tiers, func(s metrics.Snapshot) ([]byte, error) { return json.Marshal(s) }), encodeGather(tiers))
		add("json.Unmarshal of"+name, 1, decodeSnapshot(tiers), decodeGather(tiers))
	}
	add("Accumulator.Add of a 4-tier take; one Gather", 1, accumulate, func() func(int) {
		registry := vectorRegistry(newFleet(1, 4), 0)
		return func(int) { must(registry.Gather()) }
	})
	add("String of a 4-tier snapshot; one scrape", 1, func() func(int) {
		snapshot := newBusyTracker(4).Stats()
		return func(int) { _ = snapshot.String() }
	}, func() func(int) {
		registry := vectorRegistry(newFleet(1, 4), 0)
		return func(int) { scrape(registry) }
	})
	add("Reporter.Flush of 4 tiers as JSON Lines; a Gather and its JSON", 1, flushReport, func() func(int) {
		fleet := newFleet(1, 4)
		registry := vectorRegistry(fleet, 1.1)
		return func(int) {
			stir(fleet)
			must(json.Marshal(must(registry.Gather())))
		}
	})
	add("A traced request of 20 keys; client_golang and one span", 1, tracedRequest, tracedPeerRequest)
	return t
}

func fnvOf(data []byte) uint64 {
	h := fnv.New64a()
	must(h.Write(data))
	return h.Sum64()
}

func cloneRequest(s *scan) func() func(int) {
	return func() func(int) {
		request := newTracker(1, 0, 1).NewRequest(context.Background())
		request.LookupBatch(s.tier, s.keys, s.results, s.total)
		return func(int) { request.Clone().Finish() }
	}
}

func cloneMap(s *scan) func() func(int) {
	return func() func(int) {
		seen := map[lookup.Key]struct{}{}
		for _, key := range s.keys {
			seen[key] = struct{}{}
		}
		return func(int) { seen = maps.Clone(seen) }
	}
}

// The outcome operations promote a request's keys, use half, and evict an earlier request's.

func trackerOutcomes(requests [][]scan) func() func(int) {
	return func() func(int) {
		tracker := newTracker(2, 10_000, 1)
		return func(n int) {
			keys := requests[(n+400)%len(requests)][0].keys
			tracker.ChunksPromoted(1, keys)
			tracker.ChunksUsed(keys[:len(keys)/2])
			tracker.ChunksEvicted(requests[n%len(requests)][0].keys)
		}
	}
}

func lruOutcomes(requests [][]scan) func() func(int) {
	return func() func(int) {
		pending := must(lru.New[lookup.Key, int](10_000))
		return func(n int) {
			keys := requests[(n+400)%len(requests)][0].keys
			for _, key := range keys {
				pending.Add(key, 1)
			}
			for _, settled := range [][]lookup.Key{keys[:len(keys)/2], requests[n%len(requests)][0].keys} {
				for _, key := range settled {
					pending.Remove(key)
				}
			}
		}
	}
}

func encodeSnapshot(tiers int, encode func(metrics.Snapshot) ([]byte, error)) func() func(int) {
	return func() func(int) {
		snapshot := newBusyTracker(tiers).Stats()
		return func(int) { must(encode(snapshot)) }
	}
}

func encodeGather(tiers int) func() func(int) {
	return func() func(int) {
		families := must(vectorRegistry(newFleet(1, tiers), 1.1).Gather())
		return func(int) { must(json.Marshal(families)) }
	}
}

func decodeSnapshot(tiers int) func() func(int) {
	return func() func(int) {
		data := must(json.Marshal(newBusyTracker(tiers).Stats()))
		return func(int) { must(0, json.Unmarshal(data, new(metrics.Snapshot))) }
	}
}

func decodeGather(tiers int) func() func(int) {
	return func() func(int) {
		data := must(json.Marshal(must(vectorRegistry(newFleet(1, tiers), 1.1).Gather())))
		return func(int) { must(0, json.Unmarshal(data, new([]*dto.MetricFamily))) }
	}
}

func accumulate() func(int) {
	var total metrics.Accumulator
	take := newBusyTracker(4).TakeStats()
	return func(int) { total.Add(take) }
}

func flushReport() func(int) {
	fleet := newFleet(1, 4)
	reporter := must(metrics.NewReporter(fleet[0], metrics.NewJSONLinesSink(io.Discard), metrics.ReporterOptions{Interval: time.Hour}))
	return func(int) {
		stir(fleet)
		must(0, reporter.Flush(context.Background()))
	}
}

func tracedRequest() func(int) {
	ctx, _ := sdktrace.NewTracerProvider().Tracer("bench").Start(context.Background(), "serve")
	rec := newTrackerRecorder(newTracker(1, 0, 1), 1)
	requests, _ := shape{keys: 20}.requests()
	return func(n int) {
		rec.requests[0] = rec.tracker.NewRequest(ctx)
		rec.single(0, &requests[n%len(requests)][0])
		rec.end(0)
	}
}

// tracedPeerRequest keeps no exemplars.
func tracedPeerRequest() func(int) {
	tracer := sdktrace.NewTracerProvider().Tracer("bench")
	ctx, _ := tracer.Start(context.Background(), "serve")
	rec := newPeerRecorder(bindClientGolang(1), 1)
	requests, _ := shape{keys: 20}.requests()
	return func(n int) {
		_, span := tracer.Start(ctx, "request")
		rec.single(0, &requests[n%len(requests)][0])
		rec.end(0)
		span.SetAttributes(attribute.Float64("wait", 1), attribute.Int("queries", n), attribute.Int("hits", n), attribute.Int("retries", n))
		span.End()
	}
}
