package workload_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/examples/workload"
)

func generate(t *testing.T, name string, seed uint64) []workload.Request {
	source, err := workload.Generate(name, seed)
	require.NoError(t, err)
	requests := make([]workload.Request, 3000)
	for i := range requests {
		requests[i], err = source.Next()
		require.NoError(t, err)
	}
	return requests
}

func TestGenerators(t *testing.T) {
	for _, name := range []string{"chat", "Prefixes"} {
		requests := generate(t, name, 1)
		t.Run(name+" repeats with its seed", func(t *testing.T) {
			assert.Equal(t, requests, generate(t, name, 1))
			assert.NotEqual(t, requests[0], generate(t, name, 2)[0])
		})
		t.Run(name+" sends 100 requests a second", func(t *testing.T) {
			assert.InDelta(t, 30*time.Second, requests[len(requests)-1].At, float64(2*time.Second))
		})
		t.Run(name+" reuses most chunks, and only as prefixes", func(t *testing.T) {
			before, total := map[uint64]uint64{}, 0
			for _, request := range requests {
				var previous uint64
				for _, key := range request.Keys {
					if earlier, seen := before[key]; seen && earlier != previous {
						t.Fatalf("key %d follows both %d and %d", key, earlier, previous)
					}
					before[key], previous = previous, key
				}
				total += len(request.Keys)
			}
			assert.InDelta(t, 0.25, float64(len(before))/float64(total), 0.15)
		})
	}
}

func TestAnUnknownWorkloadListsTheKnownOnes(t *testing.T) {
	_, err := workload.Generate("chatty", 1)
	assert.EqualError(t, err, `unknown workload "chatty": want chat or prefixes`)
}

func TestMemoryDoesNotGrowWithTheNumberOfRequests(t *testing.T) {
	heapAfter := func(source workload.Source, requests int) int64 {
		for range requests {
			if _, err := source.Next(); err != nil {
				t.Fatal(err)
			}
		}
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		runtime.KeepAlive(source)
		return int64(memory.HeapAlloc)
	}
	for name, source := range map[string]workload.Source{"chat": workload.Chat(1), "prefixes": workload.SharedPrefixes(1)} {
		early := heapAfter(source, 100)
		assert.Less(t, heapAfter(source, 20_000)-early, int64(100<<10), name)
	}
}
