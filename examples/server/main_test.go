package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	ossignal "os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/examples/kvcache"
	"github.com/tierstat/tierstat/examples/workload"
	"github.com/tierstat/tierstat/internal/testkit/servertest"
	"github.com/tierstat/tierstat/internal/testkit/testenv"
	"github.com/tierstat/tierstat/metrics"
)

// binary is this test program acting as the server, which saves a build and
// puts the server under the race detector too.
var binary = servertest.Binary{Path: os.Args[0], Env: []string{"TIERSTAT_BE_SERVER=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1"}}

func TestMain(m *testing.M) {
	if os.Getenv("TIERSTAT_BE_SERVER") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func stop(t *testing.T, server *servertest.Server, signal os.Signal) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("a test cannot send signals on Windows")
	}
	require.Zero(t, server.Stop(t, signal))
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "trace.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// generatedTrace also returns the number of its chunks, and of distinct ones.
func generatedTrace(t *testing.T, requests int) (path string, chunks, distinct int) {
	var text strings.Builder
	source, seen := workload.Chat(7), map[uint64]bool{}
	for range requests {
		request, err := source.Next()
		require.NoError(t, err)
		require.NoError(t, json.NewEncoder(&text).Encode(map[string]any{"timestamp": request.At.Milliseconds(), "hash_ids": request.Keys}))
		for _, key := range request.Keys {
			seen[key] = true
		}
		chunks += len(request.Keys)
	}
	return writeFile(t, text.String()), chunks, len(seen)
}

// sample sums the lines of a /metrics page that start with a pattern.
func sample(t require.TestingT, page []byte, pattern string) (sum float64) {
	matches := regexp.MustCompile(`(?m)^(?:vllm:kv_offload_tiering_)?`+pattern+`\S* (\S+)$`).FindAllSubmatch(page, -1)
	require.NotEmpty(t, matches, pattern)
	for _, match := range matches {
		value, err := strconv.ParseFloat(string(match[1]), 64)
		require.NoError(t, err)
		sum += value
	}
	return sum
}

func TestPrometheusScrapesTheExactCountsOfAReplay(t *testing.T) {
	t.Parallel()
	trace, chunks, distinct := generatedTrace(t, 600)
	server := binary.Start(t, "-trace", trace, "-speed", "0", "-concurrency", "1", "-backpressure=false",
		"-primary-chunks", "100", "-chunk-bytes", "64", "-model-name", `a "quoted" model`, "-engine", "3")
	server.Await(t, fmt.Sprintf(`(?s)replaying: \d+%%.*0:primary.*replay done: 600 requests, %d hits in %d chunks`, chunks-distinct, chunks))
	page := server.Get(t, "/metrics")
	assert.Positive(t, sample(t, page, "go_goroutines"))
	assert.Contains(t, string(page), `engine="3"`)

	var tally kvcache.Tally
	require.NoError(t, json.Unmarshal(server.Get(t, "/tally"), &tally))
	prometheus := servertest.StartPrometheus(t, servertest.PrometheusConfig{Targets: []string{server.Addr}})
	for query, want := range map[string]float64{
		`sum(vllm:kv_offload_tiering_chunk_hits_total{model_name='a "quoted" model', engine="3"})`: float64(chunks - distinct),
		`sum(tierstat_prompt_tokens_total)`:                                         float64(chunks * 512),
		`sum(tierstat_cached_tokens_total)`:                                         float64((chunks - distinct) * 512),
		`tierstat_requested_chunks_total`:                                           float64(chunks),
		`vllm:kv_offload_tiering_write_bytes_total{tier="1:fs"}`:                    float64(distinct * 64),
		`vllm:kv_offload_tiering_read_bytes_total{tier="1:fs"}`:                     float64(tally.DiskHits * 64),
		`vllm:kv_offload_tiering_chunk_queries_total{tier="0:primary"}`:             float64(tally.PrimaryQueries),
		`count(vllm:kv_offload_tiering_lookup_sync_delay_seconds_bucket{le="1.0"})`: 2,
		`sum(tierstat_misuse_total)`:                                                0,
	} {
		prometheus.AwaitValue(t, query, want)
	}
}

func TestThePublicSyntheticTraceGivesItsKnownHits(t *testing.T) {
	t.Parallel()
	server := binary.Start(t, "-trace", testenv.Trace(t, "synthetic"), "-speed", "0", "-concurrency", "1", "-backpressure=false", "-chunk-bytes", "16")
	server.Await(t, "replay done: 3993 requests")
	assert.InDelta(t, 77_953, sample(t, server.Get(t, "/metrics"), "chunk_hits_total"), 0)
	assert.EqualValues(t, 61_194_628, server.Stats(t).Reuse().PromptTokens)
}

func TestAHealthyDiskIsNotShedAtFullSpeed(t *testing.T) {
	t.Parallel()
	trace, _, distinct := generatedTrace(t, 1500)
	server := binary.Start(t, "-trace", trace, "-speed", "0")
	server.Await(t, "replay done")
	disk := server.Stats(t).Tier(kvcache.DiskTier)
	assert.Less(t, float64(disk.ChunksDropped), 0.01*float64(distinct))
	assert.Zero(t, disk.Cascades.Active)
}

func TestByDefaultItRunsAWorkloadAndPrintsTheTable(t *testing.T) {
	t.Parallel()
	server := binary.Start(t, "-interval", "100ms")
	server.Await(t, `(?s)\d+ requests in .*0:primary +1:fs.*hit rate`)
	assert.Contains(t, string(server.Get(t, "/")), "hit rate")
}

func TestThePeriodicTableShowsAFallAtOnce(t *testing.T) {
	t.Parallel()
	server := binary.Start(t, "-workload", "none", "-interval", "20ms")
	for range 20 {
		server.Post(t, 1)
	}
	server.Await(t, "20 in all")
	server.Post(t, 2)
	server.Await(t, `(?s)\n1 requests in the last 20ms, 21 in all.*hit rate +0\.0% of 512 `)
}

func TestLargeChunksAloneGetTiersThatFitAMachine(t *testing.T) {
	t.Parallel()
	binary.Start(t, "-workload", "none", "-chunk-bytes", "4194304").Await(t, "cache: 256 chunks in RAM and 2048 on disk")
}

func TestAnOperatorSeesAHangBeginAndEnd(t *testing.T) {
	t.Parallel()
	// Admitting every store for the 5 s of the hang would pin all 2,500 chunks.
	server := binary.Start(t, "-fault", "hung", "-fault-after", "500ms", "-fault-for", "5s")
	var peakUsage float64
	watch := func(what string, seen func(age, dropped, written float64) bool) {
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			page := server.Get(t, "/metrics")
			peakUsage = max(peakUsage, sample(t, page, "primary_read_usage_perc"))
			assert.True(t, seen(
				sample(t, page, `tierstat_oldest_job_age_seconds\S*kind="cascade"`),
				sample(t, page, "backpressure_stores_dropped_total"),
				sample(t, page, "write_bytes_total")))
		}, servertest.Timeout, 5*servertest.Tick, what)
	}

	var droppedBefore, writtenBefore float64
	watch("the age rises and drops begin", func(age, dropped, _ float64) bool { return age > 2 && dropped > 0 })
	watch("the stuck jobs end", func(age, dropped, written float64) bool {
		droppedBefore, writtenBefore = dropped, written
		return age < 1
	})
	assert.Greater(t, peakUsage, 0.02)
	assert.Less(t, peakUsage, 0.75)
	watch("300 chunks are stored with no drop between", func(_, dropped, written float64) bool {
		if dropped > droppedBefore {
			droppedBefore, writtenBefore = dropped, written
		}
		return written-writtenBefore > 300*1024
	})
	assert.Regexp(t, `(?s)disk fault: hung.*disk fault: none`, server.Output())
}

func TestASignalStopsItCleanlyEvenWithAHungDisk(t *testing.T) {
	t.Parallel()
	for signal, concurrency := range map[os.Signal]string{os.Interrupt: "8", syscall.SIGTERM: "1", syscall.SIGHUP: "2"} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			if signal == syscall.SIGHUP && ossignal.Ignored(signal) {
				t.Skip("the server inherits nohup from this test")
			}
			dir := filepath.Dir(writeFile(t, "not the server's"))
			server := binary.Start(t, "-fault", "hung", "-dir", dir, "-concurrency", concurrency)
			require.EventuallyWithT(t, func(t *assert.CollectT) {
				assert.Positive(t, server.Stats(t).Tier(kvcache.DiskTier).Cascades.Active)
			}, servertest.Timeout, servertest.Tick)

			stop(t, server, signal)
			left, err := filepath.Glob(filepath.Join(dir, "*"))
			require.NoError(t, err)
			assert.Equal(t, []string{filepath.Join(dir, "trace.jsonl")}, left)
		})
	}
}

func TestTheReportAddsUpToEverythingServedAcrossARestart(t *testing.T) {
	t.Parallel()
	report := filepath.Join(t.TempDir(), "report.jsonl")
	for _, interval := range []string{"10ms", "1h"} {
		server := binary.Start(t, "-workload", "none", "-report", report, "-interval", interval, "-engine", "5")
		server.Post(t, 1, 2, 3)
		server.Post(t, 1, 2, 4, 5)
		stop(t, server, os.Interrupt)
	}
	file, err := os.Open(report)
	require.NoError(t, err)
	defer file.Close()
	var total metrics.Accumulator
	for record, err := range metrics.ReadReports(file) {
		require.NoError(t, err)
		assert.Equal(t, "5", record.Metadata["engine"])
		total.Add(record.Delta)
	}
	assert.EqualValues(t, 14, total.Stats().Requested())
	assert.EqualValues(t, 4, total.Stats().Hits())
}

func TestAFailureEndsItWithTheCauseAndNoFilesLeft(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	dir := t.TempDir()
	for cause, flags := range map[string][]string{
		"trace.jsonl: line 2: hash_ids is missing": {"-trace", writeFile(t, "{\"hash_ids\": [1]}\n{}\n")},
		"holds no requests":                        {"-trace", writeFile(t, "\r\n")},
		"-trace: stat":                             {"-trace", filepath.Join(dir, "absent")},
		"holds no .json or .jsonl files":           {"-trace", t.TempDir()},
		"-listen: ":                                {"-listen", taken.Addr().String()},
		"-report: ":                                {"-report", filepath.Join(dir, "absent", "report")},
	} {
		process := binary.Run(t, append(flags, "-dir", dir)...)
		assert.Equal(t, 1, process.Wait(t), cause)
		assert.Contains(t, process.Output(), cause)
		assert.NotContains(t, process.Output(), "replay done")
	}
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestBadFlagsAreRefusedByName(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"-concurrency 0":                   "-concurrency must be at least 1",
		"-speed -1":                        "-speed must be",
		"-speed NaN":                       "-speed must be",
		"-interval 0":                      "-interval must be positive",
		"-listen=":                         "-listen needs an address",
		"-trace=":                          "-trace needs a file name",
		"-workload talk":                   "want chat or prefixes, or none",
		"-trace x -workload chat":          "not both",
		"-trace main.go -report ./main.go": "would write into the -trace file",
		"-backpressure false":              "-backpressure=false",
		"-primary-chunks many":             "-primary-chunks",
		"-primary-chunks -5":               "-primary-chunks must be at least 1",
	} {
		_, err := parseOptions(strings.Fields(args), io.Discard)
		assert.ErrorContains(t, err, want, args)
	}
	assert.Equal(t, 2, binary.Run(t, "-no-such-flag").Wait(t))
}

func TestTheManualListsEveryFlag(t *testing.T) {
	t.Parallel()
	help := binary.Run(t, "-h")
	require.Zero(t, help.Wait(t))
	manual, err := os.ReadFile("../../docs/example-server.md")
	require.NoError(t, err)
	flags := regexp.MustCompile(`(?m)^  (-[a-z-]+)`).FindAllStringSubmatch(help.Output(), -1)
	require.Greater(t, len(flags), 10)
	for _, flag := range flags {
		assert.Regexp(t, "\\| `"+flag[1]+"[` ]", string(manual))
	}
}
