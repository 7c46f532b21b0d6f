package enginepage

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/kvevents"
)

type ranks = map[int]kvevents.Counters

const vllm, sglang = kvevents.VLLM, kvevents.SGLang

const vllmPage = `# HELP vllm:prompt_tokens_total Tokens.
# TYPE vllm:prompt_tokens_total counter
vllm:prompt_tokens_total{engine="0",model_name="m"} 182964.0
vllm:prompt_tokens_created{engine="0",model_name="m"} 1.79e+09
vllm:prefix_cache_hits_total{engine="0",model_name="m"} 99999.0
vllm:prompt_tokens_by_source_total{engine="0",model_name="m",source="local_compute"} 135796.0
vllm:prompt_tokens_by_source_total{engine="0",model_name="m",source="local_cache_hit"} 32128.0
vllm:prompt_tokens_by_source_total{engine="0",model_name="m",source="external_kv_transfer"} 15040.0
vllm:cache_config_info{block_size="16",engine="0",num_cpu_blocks="None",num_gpu_blocks="500"} 1.0
`

var vllmCounters = kvevents.Counters{Engine: vllm, PromptTokens: 182964, DeviceTokens: 32128, ExternalTokens: 15040, BlockTokens: 16, DeviceBlocks: 500}

func TestPagesOfEachRelease(t *testing.T) {
	for name, test := range map[string]struct {
		page string
		want ranks
	}{
		"vLLM": {vllmPage, ranks{0: vllmCounters}},
		"as Windows saves it, and with a fault in another series": {
			"\uFEFF" + strings.ReplaceAll(vllmPage[strings.Index(vllmPage, "\nvllm")+1:], "\n", "\r\n") + "\r\nother{ nonsense", ranks{0: vllmCounters},
		},
		"newer vLLM names the tier": {vllmPage + `process_start_time_seconds 1.70000000038e+09
			vllm:prompt_tokens_cached_by_source_total{engine="0",source="device"} 32128
			vllm:prompt_tokens_cached_by_source_total{engine="0",source="host"} 9000
			vllm:prompt_tokens_cached_by_source_total{engine="0",source="disk"} 6000
			vllm:prompt_tokens_cached_by_source_total{engine="0",source="p2p"} 30
			vllm:prompt_tokens_cached_by_source_total{engine="0",source="external_unspecified"} 10
			vllm:kv_offload_config_info{engine="0",tier="1:fs",cpu_num_chunks="",cpu_blocks_per_chunk=""} 1
			vllm:kv_offload_config_info{engine="0",tier="0:primary",cpu_num_chunks="250",cpu_blocks_per_chunk="4"} 1`,
			ranks{0: {
				Engine: vllm, Started: time.Unix(1700000000, 0), PromptTokens: 182964, DeviceTokens: 32128, HostTokens: 9000, StorageTokens: 6000,
				PeerTokens: 30, ExternalTokens: 10, BlockTokens: 16, DeviceBlocks: 500, HostBlocks: 1000,
			}},
		},
		"older vLLM counts lookups, by rank": {`vllm:prompt_tokens_total{engine="2"} 900
			vllm:prefix_cache_queries_total{engine="2"} 1000
			vllm:prefix_cache_hits_total{engine="2"} 300
			vllm:external_prefix_cache_hits_total{engine="2"} 20
			vllm:prompt_tokens_total{engine="3"} 50
			vllm:prefix_cache_hits_total{engine="3"} 0`,
			ranks{2: {Engine: vllm, PromptTokens: 1000, DeviceTokens: 300, ExternalTokens: 20}, 3: {Engine: vllm, PromptTokens: 50}},
		},
		"SGLang repeats its sizes for each tensor-parallel rank": {`sglang:page_size{tp_rank="0"} 64
			sglang:page_size{tp_rank="1"} 64
			sglang:num_pages{tp_rank="0"} 500
			sglang:num_pages{tp_rank="1"} 500
			sglang:hicache_host_total_tokens{tp_rank="0"} 48000
			sglang:hicache_host_total_tokens{tp_rank="1"} 48000
			sglang:fwd_occupancy NaN
			sglang:prompt_tokens_total{is_streaming="true"} 700
			sglang:prompt_tokens_total{is_streaming="false"} 300
			sglang:cached_tokens_total{cache_source="device"} 128
			sglang:cached_tokens_total{cache_source="host"} 64
			sglang:cached_tokens_total{cache_source="storage_HiCacheFile"} 256`,
			ranks{0: {Engine: sglang, PromptTokens: 1000, DeviceTokens: 128, HostTokens: 64, StorageTokens: 256, BlockTokens: 64, DeviceBlocks: 500, HostBlocks: 750}},
		},
		"SGLang before its first request": {"sglang:max_total_num_tokens 4000\nsglang:page_size 1", ranks{0: {Engine: sglang, BlockTokens: 1, DeviceBlocks: 4000}}},
		"SGLang counts once for all its ranks": {`sglang:page_size{dp_rank="0"} 1
			sglang:page_size{dp_rank="1"} 1
			sglang:prompt_tokens_total 101
			sglang:cached_tokens_total{cache_source="total"} 40`,
			ranks{
				0: {Engine: sglang, Shared: true, PromptTokens: 50, UnsplitTokens: 20, BlockTokens: 1},
				1: {Engine: sglang, Shared: true, PromptTokens: 51, UnsplitTokens: 20, BlockTokens: 1},
			},
		},
		"a decode node gets its prompts from a peer": {`sglang:prompt_tokens_total{engine_type="decode"} 100
			sglang:cached_tokens_total{engine_type="decode",cache_source="device"} 40`,
			ranks{0: {Engine: sglang, PromptTokens: 100, PeerTokens: 100}},
		},
	} {
		page, err := Parse(strings.NewReader(test.page))
		require.NoError(t, err, name)
		assert.Equal(t, test.want, page.Ranks, name)
	}
}

func TestWholePagesGiveTheEnginesOwnCounts(t *testing.T) {
	for name, want := range map[string]kvevents.Counters{
		"vllm-paged.1541.prom": {Engine: vllm, PromptTokens: 319667, DeviceTokens: 58640, ExternalTokens: 26736, BlockTokens: 16, DeviceBlocks: 500},
		"sglang-paged.938.prom": {
			Engine: sglang, PromptTokens: 1279403, DeviceTokens: 229632, HostTokens: 222720 - 160512, StorageTokens: 160512,
			BlockTokens: 64, DeviceBlocks: 500, HostBlocks: 750,
		},
	} {
		text, err := os.ReadFile(filepath.Join(os.Getenv("TIERSTAT_TRACES"), "..", "kvevents", "engines", name))
		if err != nil {
			t.Skip("needs the engines' own pages, in kvevents/engines beside TIERSTAT_TRACES")
		}
		page, err := Parse(strings.NewReader(string(text)))
		require.NoError(t, err)
		want.Started = page.Ranks[0].Started
		assert.Equal(t, Page{Model: "made-up-model", Ranks: ranks{0: want}}, page)
	}
}

func TestWrongPagesAreNamed(t *testing.T) {
	var manyRanks strings.Builder
	for rank := range maxRanks + 1 {
		fmt.Fprintf(&manyRanks, "vllm:prompt_tokens_by_source_total{engine=\"%d\"} 1\n", rank)
	}
	for page, want := range map[string]string{
		"":                           "no token counts of vLLM or SGLang",
		"<html><body>It works":       "no token counts of vLLM or SGLang",
		"vllm:prompt_tokens_total 5": "does not count cached tokens",
		"sglang:page_size 64\nsglang:cached_tokens_total 5":     "no prompt tokens",
		"sglang:prompt_tokens_total NaN":                        "not a count",
		"sglang:prompt_tokens_total -1":                         "not a count",
		`sglang:prompt_tokens_total{a="`:                        "not in Prometheus's format",
		`vllm:prompt_tokens_by_source_total{engine="a"} 1`:      "is not a rank",
		vllmPage + `vllm:prompt_tokens_total{model_name="n"} 1`: "mixes 2 models",
		manyRanks.String():                                      "more than 1024 ranks",
		strings.Repeat("x", maxLineBytes+1):                     "a line of over 1 MiB",
	} {
		_, err := Parse(strings.NewReader(page))
		assert.ErrorContains(t, err, want)
	}
}

// readFrom reads a page from a peer that answers with whatever answer writes.
func readFrom(t *testing.T, answer func(io.Writer)) (dials int, err error) {
	client := NewClient(&url.URL{Scheme: "http", User: url.UserPassword("me", "secret"), Host: "engine.invalid", Path: "/metrics"},
		func(context.Context) (net.Conn, error) {
			dials++
			ours, theirs := net.Pipe()
			go func() {
				defer theirs.Close()
				_, _ = theirs.Read(make([]byte, 1<<10))
				answer(theirs)
			}()
			return ours, nil
		})
	defer client.Close()
	_, err = client.Read(t.Context())
	return dials, err
}

func TestAFailedReadingSaysWhy(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\nContent-Length: 99999999\r\n\r\n"
	says := func(text string) func(io.Writer) { return func(w io.Writer) { _, _ = io.WriteString(w, text) } }
	for want, answer := range map[string]func(io.Writer){
		"only with --enable-metrics":       says("HTTP/1.1 404 Not Found\r\n\r\n"),
		"it answered 401 Unauthorized":     says("HTTP/1.1 401 \x1b[2J\r\n\r\n"),
		`a redirect to "http://b.invalid"`: says("HTTP/1.1 302 Found\r\nLocation: http://b.invalid\r\n\r\n"),
		"it was cut off":                   says(ok + vllmPage),
		"it took longer than 5s": func(w io.Writer) {
			says(ok + vllmPage)(w)
			time.Sleep(2 * Patience)
		},
		"it is larger than 64 MiB": func(w io.Writer) {
			says(ok)(w)
			line := []byte("#" + strings.Repeat("-", 1<<15) + "\n")
			for err := error(nil); err == nil; {
				_, err = w.Write(line)
			}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			dials, err := readFrom(t, answer)
			require.ErrorContains(t, err, want)
			assert.NotRegexp(t, "secret|\x1b", err.Error())
			assert.Equal(t, 1, dials)
			time.Sleep(2 * Patience)
		})
	}
}

func BenchmarkParse(b *testing.B) {
	page := strings.Repeat(`vllm:request_prompt_tokens_bucket{engine="0",le="200.0",model_name="made-up-model"} 12.0`+"\n", 700) + vllmPage
	b.SetBytes(int64(len(page)))
	for b.Loop() {
		_, err := Parse(strings.NewReader(page))
		require.NoError(b, err)
	}
}
