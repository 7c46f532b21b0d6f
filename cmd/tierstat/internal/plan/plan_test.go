package plan

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
	"github.com/tierstat/tierstat/internal/testkit/testenv"
)

const (
	dialects = "../../../../internal/trace/testdata/"
	llama70B = "../sizing/testdata/config.json"
)

func run(t *testing.T, input string, args ...string) (out, warnings string, err error) {
	var stdout, stderr strings.Builder
	err = Run(t.Context(), args, cli.Streams{In: strings.NewReader(input), Out: &stdout, Err: &stderr})
	return stdout.String(), stderr.String(), err
}

// answer is the part of the JSON that tests compare.
type answer struct {
	Requests     int64
	PromptTokens int64 `json:"prompt_tokens"`
	BlockTokens  int64 `json:"block_tokens"`
	Sizes, Tiers []answerSize
	Unbounded    answerSize
	Disk         map[string]float64
}

type answerSize struct {
	Blocks       int
	CachedTokens int64 `json:"cached_tokens"`
}

func ask(t *testing.T, input string, args ...string) (a answer) {
	out, _, err := run(t, input, append(args, "-json")...)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal([]byte(out), &a))
	return a
}

func TestThePublicTracesGiveTheirKnownFigures(t *testing.T) {
	conversation := testenv.Trace(t, "conversation")
	for path, want := range map[string]answer{
		conversation: {
			Requests: 12_031, PromptTokens: 144_793_823, BlockTokens: 512, Unbounded: answerSize{0, 54_063_104},
			Sizes: []answerSize{{1000, 6_650_880}, {10_000, 31_746_560}, {30_000, 48_812_544}},
		},
		testenv.Trace(t, "synthetic"): {
			Requests: 3993, PromptTokens: 61_194_628, BlockTokens: 512, Unbounded: answerSize{0, 39_802_880},
			Sizes: []answerSize{{1000, 5_309_440}, {10_000, 27_111_424}, {30_000, 39_091_200}},
		},
		// Sessions 2, 7, 15, 16, 30, 34, 37, 38, 40, 43, 44, 48, 54, 60, 68 and 291 of
		// github.com/callanjfox/kv-cache-tester, at commit 94f6046.
		filepath.Join(filepath.Dir(conversation), "sessions"): {
			Requests: 349, PromptTokens: 27_534_273, BlockTokens: 64, Unbounded: answerSize{0, 24_682_688},
			Sizes: []answerSize{{1000, 4_673_280}, {2000, 7_344_448}, {8000, 18_488_960}},
		},
	} {
		t.Run(filepath.Base(path), func(t *testing.T) {
			if _, err := os.Stat(path); err != nil && filepath.Base(path) == "sessions" {
				t.Skip("needs the sessions in a folder beside the Mooncake traces")
			}
			sizes := fmt.Sprintf("%d,%d,%d", want.Sizes[0].Blocks, want.Sizes[1].Blocks, want.Sizes[2].Blocks)
			assert.Equal(t, want, ask(t, "", "-sizes", sizes, path))
		})
	}
}

func TestEachDialectGivesItsTokens(t *testing.T) {
	for name, want := range map[string][]int64{
		"bailian": {16, 100, 32}, "lmcache": {256, 1400, 512}, "text-ids": {64, 320, 128},
		"signed-and-missing": {512, 2424, 1024}, "unchained": {512, 3072, 0},
		"turns": {512, 7168, 4096}, "dynamo": {64, 320, 128}, "token-ids": {16, 95, 32},
	} {
		a := ask(t, "", dialects+name+".jsonl")
		assert.Equal(t, want, []int64{a.BlockTokens, a.PromptTokens, a.Unbounded.CachedTokens}, name)
		assert.Equal(t, want[2], a.Sizes[len(a.Sizes)-1].CachedTokens, "the last size holds all of %s", name)
	}
}

func TestATraceOfManyBatchesIsCountedWholeAndInOrder(t *testing.T) {
	// Each block is asked for twice in a row, so the smallest cache hits half.
	const pairs = batchKeys
	var text strings.Builder
	for i := range 2 * pairs {
		fmt.Fprintf(&text, `{"hash_ids": [%d]}`+"\n", (i+1)/2)
	}
	assert.Equal(t, []answerSize{{1, pairs - 1}}, ask(t, text.String(), "-block-tokens", "1", "-sizes", "1", "-").Sizes)
}

func TestTheJSONLeavesOutWhatIsUnknown(t *testing.T) {
	out, _, err := run(t, `{"input_length": 1024, "hash_ids": [1, 2]} {"input_length": 1536, "hash_ids": [1, 2, 3]}`, "-json", "-sizes", "4", "-")
	require.NoError(t, err)
	assert.JSONEq(t, `{"version": 1, "format": "Mooncake", "files": 1, "requests": 2, "requests_without_ids": 0,
		"prompt_tokens": 2560, "block_tokens": 512, "distinct_blocks": 3,
		"assumptions": [{"flag": "-engines", "text": "One cache serves every request. Engines behind a round-robin router hit far less."}],
		"sizes": [{"blocks": 4, "cached_tokens": 1024, "hit_rate": 0.4, "filled": false}],
		"unbounded": {"cached_tokens": 1024, "hit_rate": 0.4},
		"smallest": [
			{"percent_of_best": 50, "blocks": 1, "cached_tokens": 512, "hit_rate": 0.2, "filled": true},
			{"percent_of_best": 90, "blocks": 2, "cached_tokens": 1024, "hit_rate": 0.4, "filled": true},
			{"percent_of_best": 99, "blocks": 2, "cached_tokens": 1024, "hit_rate": 0.4, "filled": true}]}`, out)

	out, _, err = run(t, "", "-json", "-sizes", "1000", "-model", llama70B, dialects+"unchained.jsonl")
	require.NoError(t, err)
	assert.Contains(t, out, `"sizes":[{"blocks":1000,"bytes":167772160000,"cached_tokens":0,`)
}

func TestTheTableShowsAWholePurchase(t *testing.T) {
	// A block is 1 GiB. The second request finds one block on the GPU and one in
	// RAM, and the last finds four that only the disk still has.
	const trace = `{"timestamp": 0, "input_length": 1024, "hash_ids": [1, 2]}
		{"timestamp": 1000, "input_length": 2048, "hash_ids": [1, 2, 3, 4]}
		{"timestamp": 2000, "input_length": 1024, "hash_ids": [5, 6]}
		{"timestamp": 4000, "input_length": 2304, "hash_ids": [1, 2, 3, 4, 7]}`
	out, warnings, err := run(t, trace, strings.Fields("-token-bytes 2MiB -gpu 1 -ram 2.5GiB -disk 8GiB -prefill-rate 512 -")...)
	require.NoError(t, err)
	assert.Empty(t, warnings)
	assert.Equal(t, `Trace    Mooncake: 4 requests, over 4 s (timed in ms), 6,400 prompt tokens
Blocks   512 tokens each, 6 distinct
Model    2,097,152 bytes a token (from -token-bytes), 1 GiB a block

Without        it is assumed that:
-engines       One cache serves every request. Engines behind a round-robin router hit far less.
-store-after   The disk takes every new block. Waiting for a second use spares it, and loses that use's hit.

     blocks  GiB  hit rate                             tokens saved  GPU time saved
          1    1      8.0%  ██                                  512             1 s
          2    2     16.0%  ████                              1,024             2 s
          4    4     32.0%  ████████                          2,048             4 s
          8    8    ≥48.0%  ████████████                      3,072             6 s
  unbounded    -    ≥48.0%  ████████████                      3,072             6 s
≥ marks a lower bound: the trace was too short to fill that size.

50% of the best hit rate takes 3 GiB (3 blocks).
90% of the best hit rate takes 6 GiB (6 blocks).
99% of the best hit rate takes 6 GiB (6 blocks).

  time to live  hit rate                             share of all reuse
          60 s    ≥48.0%  ████████████                           100.0%
         5 min    ≥48.0%  ████████████                           100.0%
        15 min    ≥48.0%  ████████████                           100.0%
        60 min    ≥48.0%  ████████████                           100.0%
These are for one cache that never fills. A use renews a block's life.

  tier  blocks  GiB  hit rate                             tokens saved  GPU time saved  share of hits
   GPU       1    1      8.0%  ██                                  512             1 s          16.7%
   RAM       2  2.5      8.0%  ██                                  512             1 s          16.7%
  disk       8    8    ≥32.0%  ████████                          2,048             4 s          66.7%
   all                 ≥48.0%  ████████████                      3,072             6 s
Each tier keeps a copy of every new block, and serves what the tiers above it lack.

  disk reads  busiest minute  disk writes  busiest minute  written a day  times its size
     1 GiB/s         1 GiB/s    1.5 GiB/s       1.5 GiB/s        127 TiB          16,200
`, out)
}

func TestAFigureThatWouldRestOnAGuessIsRefusedOrLeftOut(t *testing.T) {
	const idsOnly, seconds = `{"hash_ids": [1]}`, `{"timestamp": 0.5, "input_length": 512, "hash_ids": [1]} {"timestamp": 9, "hash_ids": [1]}`
	for _, c := range []struct{ input, args, cause string }{
		{idsOnly, "-token-bytes 1 -", "-block-tokens"},
		{seconds, "-disk 5 -", "-time-unit s"},
		{`{"input_length": 130, "hash_ids": [1, 2, 3]}`, "-", "standard input: line 1: 3 ids do not fit"},
		{`{"input_length": 900, "ids": [1, 2]}`, "-", "no request has ids"},
		{"\n", "-", "holds no requests"},
		{seconds, "-token-bytes 1MiB -ram 1MiB -", "less than one block"},
		{seconds, "-token-bytes 1MiB -sizes 68719476736 -", "a size without a unit is in blocks"},
		{"", "-disk 1TiB -", "needs -model or -token-bytes"},
		{"", "-prefill-rate NaN -", "tokens a second"},
		{"", "-json", "give a trace"},
		{"", "-engines 0 -", "from 1 to 4096"},
		{"", "-html a.jsonl b.jsonl", "overwrites no trace; got a.jsonl"},
		{"", "-html t.jsonl.1 t.jsonl", "overwrites no trace; got t.jsonl.1"},
		{"", "-html a.log b.log", "overwrites no trace; got a.log"},
		{`{"timestamp": 0, "hash_ids": [1]}` + "\n" + `{"timestamp": 1800000000000, "hash_ids": [1]}`, "-disk 5 -", "line 2 are timed 57 years apart"},
	} {
		out, _, err := run(t, c.input, strings.Fields(c.args)...)
		assert.ErrorContains(t, err, c.cause)
		assert.Empty(t, out)
	}
	out, warnings, err := run(t, idsOnly, "-")
	require.NoError(t, err)
	assert.Contains(t, out, "512 tokens each (assumed")
	assert.Contains(t, warnings, "-block-tokens")

	out, warnings, err = run(t, seconds, "-json", "-")
	require.NoError(t, err)
	assert.NotContains(t, out, "span_seconds")
	assert.Contains(t, warnings, "-time-unit s")
}

func TestALongRunShowsProgressAndStopsWhenTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from, to := io.Pipe()
		defer to.Close()
		go io.WriteString(to, `{"hash_ids": [1]}`+"\n") //nolint:errcheck // The progress shows that it worked.
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Hour, cancel)
		var stdout, stderr bytes.Buffer
		assert.ErrorIs(t, Run(ctx, []string{"-"}, cli.Streams{In: from, Out: &stdout, Err: &stderr}), context.Canceled)
		assert.Empty(t, stdout.String())
		assert.InDelta(t, 60, strings.Count(stderr.String(), "reading: 18 B\n"), 10, "about a line a minute")
	})
}

func TestTheManualListsEveryFlag(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/plan.md")
	require.NoError(t, err)
	help, _, err := run(t, "", "-h")
	require.ErrorIs(t, err, flag.ErrHelp)
	flags := regexp.MustCompile(`(?m)^  (-[a-z-]+)`).FindAllStringSubmatch(help, -1)
	require.NotEmpty(t, flags)
	for _, name := range flags {
		assert.Contains(t, string(manual), "`"+name[1]+"`")
	}
}
