package kvcache_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tierstat/tierstat/examples/kvcache"
	"github.com/tierstat/tierstat/examples/workload"
	"github.com/tierstat/tierstat/internal/testkit/testenv"
	"github.com/tierstat/tierstat/internal/trace"
	"github.com/tierstat/tierstat/metrics"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const chunkBytes = 20

// open returns a cache that must, at the end of the test, close with no job
// left and with its tally equal to the tracker's figures.
func open(t testing.TB, primary, disk int, options ...func(*kvcache.Config)) *kvcache.Cache {
	config := kvcache.DefaultConfig()
	config.PrimaryChunks, config.DiskChunks, config.ChunkBytes, config.Dir = primary, disk, chunkBytes, t.TempDir()
	for _, option := range options {
		option(&config)
	}
	cache, err := kvcache.Open(config)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, cache.Close())
		assert.NoError(t, cache.Tracker().CheckIdle())
		assertTallyMatches(t, cache.Tally(), cache.Tracker().Stats())
	})
	return cache
}

func synchronous(c *kvcache.Config) { c.Synchronous = true }
func admitAll(c *kvcache.Config)    { c.Backpressure = false }

func assertTallyMatches(t testing.TB, tally kvcache.Tally, stats metrics.Snapshot) {
	primary, disk := stats.Tier(0), stats.Tier(kvcache.DiskTier)
	assert.Equal(t, tally, kvcache.Tally{
		Requests: tally.Requests, Cascades: tally.Cascades, // these have no series

		RequestedChunks: stats.Requested(),
		PromptTokens:    stats.Reuse().PromptTokens, PrimaryTokens: primary.CachedTokens, DiskTokens: disk.CachedTokens,
		UncachedChunks: primary.Refused,
		PrimaryQueries: primary.Queries, PrimaryHits: primary.Hits,
		DiskQueries: disk.Queries, DiskHits: disk.Hits,
		ReadBytes: disk.Promotions.Bytes, WrittenBytes: disk.Cascades.Bytes,
		Promotions: disk.PromotionLatency.Count(), PromotionFailures: disk.Promotions.Failures,
		CascadeFailures:    disk.Cascades.Failures,
		AllocationFailures: uint64(stats.Value(metrics.AllocationFailures)),
		DroppedStores:      disk.StoresDropped, DroppedChunks: disk.ChunksDropped,
		PromotedUsed: disk.ChunksUsed, PromotedWasted: disk.ChunksWasted,
		AbandonedRetries: primary.AbandonedRetries + disk.AbandonedRetries,
	})
	assert.Equal(t, tally.PrimaryTokens+tally.DiskTokens, stats.Reuse().CachedTokens)
	if primary.Clears == 0 {
		assert.EqualValues(t, primary.Stored-primary.Evicted, primary.Usage.Chunks)
	}
	assert.Zero(t, stats.Value(metrics.Misuse))
}

// span returns count keys from first on.
func span(first, count uint64) []uint64 {
	keys := make([]uint64, count)
	for i := range keys {
		keys[i] = first + uint64(i)
	}
	return keys
}

// serve returns an outcome without its tokens, which reuse_test.go checks.
func serve(t testing.TB, cache *kvcache.Cache, keys ...uint64) kvcache.Outcome {
	outcome, err := cache.Serve(t.Context(), keys)
	require.NoError(t, err)
	outcome.Tokens, outcome.PrimaryTokens, outcome.DiskTokens = 0, 0, 0
	return outcome
}

func generated(t testing.TB, source workload.Source, requests int) (all [][]uint64) {
	for range requests {
		request, err := source.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		all = append(all, request.Keys)
	}
	return all
}

func publicTrace(t testing.TB, name string) [][]uint64 {
	file, err := os.Open(testenv.Trace(t, name))
	require.NoError(t, err)
	defer file.Close()
	return generated(t, trace.Options{}.NewReader(file), 1<<30)
}

func hitsOf(t testing.TB, cache *kvcache.Cache, requests [][]uint64) int {
	for _, keys := range requests {
		serve(t, cache, keys...)
	}
	return int(cache.Tracker().Stats().Hits())
}

// exactLRUHits is the curve's model: a request hits its leading cached chunks,
// and then its chunks become the most recent, the first one last.
func exactLRUHits(t *testing.T, capacity int, requests [][]uint64) (hits int) {
	lru, err := simplelru.NewLRU[uint64, bool](capacity, nil)
	require.NoError(t, err)
	for _, keys := range requests {
		for _, key := range keys {
			if !lru.Contains(key) {
				break
			}
			hits++
		}
		for _, key := range slices.Backward(keys) {
			lru.Add(key, true)
		}
	}
	return hits
}

func TestARequestScansPromotesStoresAndCascades(t *testing.T) {
	cache := open(t, 4, 100, synchronous)
	assert.Equal(t, kvcache.Outcome{Chunks: 3, Computed: 3}, serve(t, cache, 1, 2, 3))
	assert.Equal(t, kvcache.Outcome{Chunks: 3, Computed: 3}, serve(t, cache, 7, 8, 9)) // evicts 3 and 2
	assert.Equal(t, kvcache.Outcome{Chunks: 5, PrimaryHits: 1, DiskHits: 2, Computed: 2}, serve(t, cache, 1, 2, 3, 4, 5))
	assert.Equal(t, kvcache.Tally{
		Requests: 3, RequestedChunks: 11,
		PromptTokens: 11 * 512, PrimaryTokens: 512, DiskTokens: 2 * 512,
		PrimaryQueries: 6, PrimaryHits: 1, DiskQueries: 5, DiskHits: 2,
		Promotions: 1, ReadBytes: 2 * chunkBytes, PromotedUsed: 2,
		Cascades: 3, WrittenBytes: 8 * chunkBytes,
	}, cache.Tally())
}

func TestThreeHitsAndAMissOfTenChunksAreThirtyPercent(t *testing.T) {
	cache := open(t, 100, 0)
	serve(t, cache, span(0, 3)...)
	cache.Tracker().TakeStats()
	serve(t, cache, span(0, 10)...)
	stats := cache.Tracker().TakeStats()
	assert.InDelta(t, 0.75, stats.Tier(0).HitRate(), 1e-9)
	assertHitRate(t, 0.3, stats)
}

func TestEmptyRequestsAndRepeatedKeysAreServed(t *testing.T) {
	cache := open(t, 2, 10, synchronous)
	assert.Equal(t, kvcache.Outcome{}, serve(t, cache))
	keys := []uint64{5, 5, 6, 5}
	assert.Equal(t, kvcache.Outcome{Chunks: 2, Computed: 2}, serve(t, cache, keys...))
	assert.Equal(t, kvcache.Outcome{Chunks: 2, PrimaryHits: 2}, serve(t, cache, keys...))
	assert.Equal(t, []uint64{5, 5, 6, 5}, keys)
}

func TestWithRoomOnDiskEveryRepeatIsAHitWhateverThePrimarySize(t *testing.T) {
	requests := append(generated(t, workload.Chat(3), 150), generated(t, workload.SharedPrefixes(3), 100)...)
	want := exactLRUHits(t, 1<<20, requests)
	require.Greater(t, want, 500)
	for _, primary := range []int{1, 7, 300, 1 << 20} {
		t.Run(fmt.Sprint(primary), func(t *testing.T) {
			cache := open(t, primary, 1<<20, synchronous, admitAll)
			assert.Equal(t, want, hitsOf(t, cache, requests))
			assert.Zero(t, cache.Tally().AllocationFailures+cache.Tally().UncachedChunks+cache.Tally().PromotionFailures)
		})
	}
}

func TestWithoutADiskThePrimaryTierIsAnExactLRU(t *testing.T) {
	requests := generated(t, workload.Chat(4), 1000)
	for _, primary := range []int{5, 60, 2000} {
		cache := open(t, primary, 0)
		assert.Equal(t, exactLRUHits(t, primary, requests), hitsOf(t, cache, requests), "%d chunks", primary)
		assert.Len(t, cache.Tracker().Stats().Tiers(), 1)
	}
}

func TestPublicTracesGiveTheirKnownHits(t *testing.T) {
	for _, c := range []struct {
		trace               string
		primary, disk, hits int
	}{
		{"conversation", 1000, 200_000, 105_710},
		{"synthetic", 1000, 200_000, 77_953},
		{"synthetic", 200_000, 200_000, 77_953},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			assert.Equal(t, c.hits, hitsOf(t, open(t, c.primary, c.disk, synchronous, admitAll), publicTrace(t, c.trace)))
		})
	}
}

func TestTheCurvePredictsWhatMoreRAMAchieves(t *testing.T) {
	t.Parallel()
	requests := publicTrace(t, "conversation")
	small := open(t, 2500, 0)
	hitsOf(t, small, requests)
	predicted := small.Tracker().Stats().CapacityCurve()[4]
	require.EqualValues(t, 10_000, predicted.Chunks)

	hits := hitsOf(t, open(t, 10_000, 0), requests)
	assert.Equal(t, exactLRUHits(t, 10_000, requests), hits)
	assert.InDelta(t, predicted.HitRate, float64(hits)/288_500, 0.015)
}

func TestOnlyTimedRequestsReachTheDelayHistogram(t *testing.T) {
	cache := open(t, 10, 0, func(c *kvcache.Config) { c.TimeOneIn = 10 })
	for range 2000 {
		serve(t, cache, 1)
	}
	primary := cache.Tracker().Stats().Tier(0)
	assert.EqualValues(t, 2000, primary.Queries)
	assert.InDelta(t, 200, primary.SyncDelay.Count(), 100)
}

func TestOpenRemovesOnlyAbandonedFolders(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	in := func(c *kvcache.Config) { c.Dir = dir }
	open(t, 1, 1, in)
	plant := func(folder string, names ...string) {
		require.NoError(t, os.MkdirAll(folder, 0o700))
		for _, name := range names {
			require.NoError(t, os.WriteFile(filepath.Join(folder, name), nil, 0o600))
		}
	}
	plant(filepath.Join(dir, "kvcache-starting"), "lock")
	plant(filepath.Join(dir, "kvcache-without-a-lock"), "0.chunks")
	plant(filepath.Join(dir, "another-name"), "lock", "0.chunks")
	plant(elsewhere, "lock", "0.chunks")
	if runtime.GOOS != "windows" {
		require.NoError(t, os.Symlink(elsewhere, filepath.Join(dir, "kvcache-link")))
	}
	kept, err := filepath.Glob(filepath.Join(dir, "*", "*"))
	require.NoError(t, err)
	plant(filepath.Join(dir, "kvcache-abandoned"), "lock", "0.chunks", "7.chunks")

	open(t, 1, 0, in)
	left, err := filepath.Glob(filepath.Join(dir, "*", "*"))
	require.NoError(t, err)
	assert.Equal(t, kept, left)
	assert.NoDirExists(t, filepath.Join(dir, "kvcache-abandoned"))
}

func chunkFiles(t *testing.T, dir string) []string {
	files, err := filepath.Glob(filepath.Join(dir, "kvcache-*", "*.chunks"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	return files
}

func TestTheFolderIsBoundedAndKeepsTheMostRecentChunks(t *testing.T) {
	dir := t.TempDir()
	cache := open(t, 5, 700, synchronous, func(c *kvcache.Config) { c.Dir = dir })
	for first := uint64(0); first < 2000; first += 100 {
		serve(t, cache, span(first, 100)...)
	}
	var size int64
	for _, file := range chunkFiles(t, dir) {
		info, err := os.Stat(file)
		require.NoError(t, err)
		size += info.Size()
	}
	assert.EqualValues(t, 700*chunkBytes, size)
	assert.Zero(t, serve(t, cache, span(1300, 700)...).Computed)
	assert.Equal(t, 1, serve(t, cache, 1299).Computed)
}

func TestAChunkDamagedOnDiskIsCaughtAndComputedAgain(t *testing.T) {
	dir := t.TempDir()
	cache := open(t, 4, 100, synchronous, func(c *kvcache.Config) { c.Dir = dir })
	serve(t, cache, 1, 2, 3, 4)
	serve(t, cache, 5, 6, 7, 8)
	file := chunkFiles(t, dir)[0]
	stored, err := os.ReadFile(file)
	require.NoError(t, err)
	stored[2*chunkBytes] ^= 1
	require.NoError(t, os.WriteFile(file, stored, 0o600))

	assert.Equal(t, kvcache.Outcome{Chunks: 4, DiskHits: 4, Computed: 2}, serve(t, cache, 1, 2, 3, 4))
	assert.EqualValues(t, 1, cache.Tally().PromotionFailures)
	assert.EqualValues(t, 2*chunkBytes, cache.Tally().ReadBytes)

	serve(t, cache, 5, 6, 7, 8)
	assert.Equal(t, kvcache.Outcome{Chunks: 4, DiskHits: 4}, serve(t, cache, 1, 2, 3, 4))
}

func TestCloseRemovesOnlyWhatTheCacheMade(t *testing.T) {
	dir := t.TempDir()
	in := func(c *kvcache.Config) { c.Dir = dir }
	first := open(t, 4, 100, in)
	foreign := filepath.Join(filepath.Dir(chunkFiles(t, dir)[0]), "notes.txt")
	require.NoError(t, os.WriteFile(foreign, nil, 0o600))
	second := open(t, 4, 100, in)

	require.NoError(t, errors.Join(first.Close(), second.Close()))
	left, err := filepath.Glob(filepath.Join(dir, "*", "*"))
	require.NoError(t, err)
	assert.Equal(t, []string{foreign}, left)
	folders, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, folders, 1)

	_, err = first.Serve(t.Context(), []uint64{1})
	assert.ErrorIs(t, err, kvcache.ErrClosed)
}

// The cleanup of open makes the comparison.
func TestTheTallyMatchesTheTrackerUnderFaultsAndCancellation(t *testing.T) {
	for _, size := range []struct{ primary, disk int }{{3, 1}, {40, 60}, {300, 5000}} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			cache := open(t, size.primary, size.disk, func(c *kvcache.Config) {
				c.Backpressure = size.disk > 1000
				c.Patience, c.JobTimeout, c.Faults.SlowDelay = 2*time.Millisecond, 10*time.Millisecond, time.Millisecond
			})
			faults := []kvcache.Fault{kvcache.Healthy, kvcache.Healthy, kvcache.Healthy, kvcache.Slow, kvcache.Hung, kvcache.Full}
			var users sync.WaitGroup
			for user := range uint64(8) {
				users.Go(func() {
					random := rand.New(rand.NewPCG(user, 0))
					for range 250 {
						if random.IntN(40) == 0 {
							cache.SetFault(faults[random.IntN(len(faults))])
						}
						if size.disk == 60 && random.IntN(100) == 0 {
							cache.Clear()
						}
						ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(5000))*time.Microsecond)
						_, err := cache.Serve(ctx, span(100*random.Uint64N(40), random.Uint64N(20)))
						cancel()
						if err != nil {
							assert.ErrorIs(t, err, context.DeadlineExceeded)
						}
					}
				})
			}
			users.Wait()

			// No pin is left: the whole primary tier can be filled again.
			cache.SetFault(kvcache.Healthy)
			require.NoError(t, cache.Drain(t.Context()))
			all := span(1<<40, uint64(size.primary))
			serve(t, cache, all...)
			assert.Equal(t, size.primary, serve(t, cache, all...).PrimaryHits)
		})
	}
}

func BenchmarkReplay(b *testing.B) {
	requests := publicTrace(b, "conversation")
	for b.Loop() {
		hitsOf(b, open(b, 1000, 200_000, synchronous, func(c *kvcache.Config) { c.ChunkBytes = 1024 }), requests)
	}
}

func TestChunksThatAreNotKeptStillCostTheirComputation(t *testing.T) {
	const size = 1 << 20
	cache := open(t, 2, 100, admitAll, func(c *kvcache.Config) { c.ChunkBytes = size })
	cache.SetFault(kvcache.Hung)
	serve(t, cache, 1, 2) // their cascade pins all of RAM

	// Key 2 is in RAM, but after a miss.
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	assert.Equal(t, kvcache.Outcome{Chunks: 4, Computed: 4}, serve(t, cache, 3, 2, 4, 5))
	runtime.ReadMemStats(&after)
	assert.GreaterOrEqual(t, after.TotalAlloc-before.TotalAlloc, uint64(4*size))
}

// impatient is a context that ends after it has been asked a number of times.
type impatient struct {
	context.Context
	asks int
}

func (c *impatient) Err() error {
	if c.asks--; c.asks < 0 {
		return context.Canceled
	}
	return nil
}

func TestACancelledRequestStopsComputingAndFreesItsRoom(t *testing.T) {
	cache := open(t, 100, 0)
	_, err := cache.Serve(&impatient{t.Context(), 20}, span(0, 100))
	require.ErrorIs(t, err, context.Canceled)
	assert.InDelta(t, 15, serve(t, cache, span(0, 100)...).PrimaryHits, 10)

	serve(t, cache, span(1000, 100)...)
	assert.Equal(t, 100, serve(t, cache, span(1000, 100)...).PrimaryHits)
}

func TestDefaultSizesShrinkToFitLargeChunks(t *testing.T) {
	for args, want := range map[string][2]int{
		"":                        {2500, 200_000},
		"-chunk-bytes 4194304":    {256, 2048},
		"-chunk-bytes 1073741824": {1, 8},
		"-chunk-bytes 0":          {2500, 200_000},
		"-chunk-bytes 4194304 -primary-chunks 2500 -disk-chunks 200000": {2500, 200_000},
	} {
		config, flags := kvcache.DefaultConfig(), flag.NewFlagSet("", flag.ContinueOnError)
		config.RegisterFlags(flags)
		require.NoError(t, flags.Parse(strings.Fields(args)))
		config.FitDefaults(flags)
		assert.Equal(t, want, [2]int{config.PrimaryChunks, config.DiskChunks}, args)
	}
}
