package plan

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
	"github.com/tierstat/tierstat/internal/testkit/testenv"
)

const (
	deepSeekV3 = `{"num_hidden_layers": 61, "kv_lora_rank": 512, "qk_rope_head_dim": 64}`
	qwen397B   = "testdata/hybrid.json"
)

type deployedAnswer struct {
	Sizes, Tiers []answerSize
	Disk         map[string]float64
	Assumptions  []struct{ Flag, Text string }
	ReuseWithin  []struct {
		CachedTokens int64 `json:"cached_tokens"`
	} `json:"reuse_within"`
	Fleet struct {
		Engines      int
		Sizes, Tiers []struct {
			RoundRobin   int64 `json:"round_robin"`
			Prefix, Pool int64
			Busiest      float64
		}
	}
	Warnings []string
}

func deploy(t *testing.T, input, flags string, args ...string) (a deployedAnswer) {
	out, _, err := run(t, input, append(strings.Fields(flags+" -json"), args...)...)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal([]byte(out), &a))
	return a
}

// assumed returns the line about a flag, or nothing.
func (a deployedAnswer) assumed(flag string) string {
	for _, line := range a.Assumptions {
		if line.Flag == flag {
			return line.Text
		}
	}
	return ""
}

func TestAFleetOnThePublicTracesGivesItsKnownFigures(t *testing.T) {
	for _, name := range []string{"conversation", "synthetic"} {
		a := deploy(t, "", "-engines 8 -sizes 1000,4000,16000 -gpu 1000 -ram 4000", testenv.Trace(t, name))
		var figures []int64
		for _, s := range a.Fleet.Sizes {
			assert.Greater(t, s.Prefix, s.Pool*85/100, name)
			assert.LessOrEqual(t, s.Busiest, 1.25, name)
			figures = append(figures, s.RoundRobin, s.Pool)
		}
		for _, within := range a.ReuseWithin {
			figures = append(figures, within.CachedTokens)
		}
		if name == "conversation" {
			assert.Equal(t, []int64{
				9_162_240, 27_354_112, 14_626_304, 49_793_024, 19_876_352, 53_973_504,
				15_242_240, 42_452_480, 52_408_832, 54_063_104,
			}, figures)
			assert.EqualValues(t, 14_626_304-9_162_240, a.Fleet.Tiers[1].RoundRobin)
		}
	}
}

func TestCopiesOnEachRankAreCountedOrNamed(t *testing.T) {
	config, trace := filepath.Join(t.TempDir(), "config.json"), testenv.Trace(t, "conversation")
	require.NoError(t, os.WriteFile(config, []byte(deepSeekV3), 0o600))
	one, eight := deploy(t, "", "-sizes 1TiB", "-model", config, trace), deploy(t, "", "-sizes 1TiB -tp 8", "-model", config, trace)
	assert.InDelta(t, 0.339, float64(one.Sizes[0].CachedTokens)/144_793_823, 0.0005)
	assert.InDelta(t, 0.088, float64(eight.Sizes[0].CachedTokens)/144_793_823, 0.0005)
	assert.Regexp(t, `8 times the room, which costs up to 25\.[01] points`, one.assumed("-tp"))
	assert.Empty(t, eight.assumed("-tp"))
	assert.Empty(t, deploy(t, "", "-sizes 1TiB -model "+llama70B, trace).assumed("-tp"), "its 8 heads are not repeated")
}

// rounds is two users who take turns, each sending the same 4 blocks 3 times, 40 s apart.
func rounds(outputTokens int) string {
	var text strings.Builder
	for n := range 6 {
		fmt.Fprintf(&text, `{"timestamp": %d, "input_length": 2048, "output_length": %d, "hash_ids": [%d, 1, 2, 3]}`+"\n", 40_000*n, outputTokens, n%2)
	}
	return text.String()
}

func TestGeneratedTextThatPushesPromptsOutIsCountedOrNamed(t *testing.T) {
	without, with := deploy(t, rounds(2048), "-sizes 8 -"), deploy(t, rounds(2048), "-sizes 8 -cache-output -")
	assert.Equal(t, []int64{4 * 2048, 0}, []int64{without.Sizes[0].CachedTokens, with.Sizes[0].CachedTokens})
	assert.Contains(t, without.assumed("-cache-output"), "66.7 points")
	assert.Empty(t, deploy(t, rounds(10), "-sizes 8 -").assumed("-cache-output"))
	assert.Contains(t, fmt.Sprint(deploy(t, rounds(0), "-cache-output -").Warnings), "-cache-output changes nothing")
}

func TestTiersFollowTheirFlags(t *testing.T) {
	for flags, want := range map[string][]float64{
		"-ram 4 -disk 4":                {0, 0, 24},
		"-ram 4 -disk 4 -exclusive":     {4 * 2048, 16, 20},
		"-ram 4 -disk 8":                {4 * 2048, 16, 8},
		"-ram 4 -disk 8 -store-after 2": {2 * 2048, 8, 8},
		"-ram 4 -disk 8 -store-after 4": {0, 0, 0},
	} {
		a := deploy(t, rounds(0), flags, "-")
		assert.Equal(t, want, []float64{float64(a.Tiers[1].CachedTokens), a.Disk["read_blocks"], a.Disk["written_blocks"]}, flags)
		assert.Equal(t, flags == "-ram 4 -disk 4", a.assumed("-exclusive") != "", flags)
	}
}

func TestTheDisksPeakIsItsBusiestMinute(t *testing.T) {
	// Both first prompts are written in the first minute, and two are read in the third.
	disk := deploy(t, rounds(0), "-token-bytes 30 -disk 8 -").Disk
	assert.Equal(t, []float64{2048, 2048, 614.4, 1228.8}, []float64{
		disk["peak_write_bytes_per_second"], disk["peak_read_bytes_per_second"], disk["write_bytes_per_second"], disk["read_bytes_per_second"],
	})
}

func TestSessionsThatStartTogetherAreNamedOrTakeTurns(t *testing.T) {
	sessions := strings.Repeat(`{"requests": [{"t": 0, "in": 64, "hash_ids": [1]}, {"t": 9, "in": 64, "hash_ids": [1]}]}`+"\n", 3)
	all, one := deploy(t, sessions, "-sizes 1 -"), deploy(t, sessions, "-sizes 1 -sessions 1 -")
	assert.Equal(t, []int64{0, 3 * 64}, []int64{all.Sizes[0].CachedTokens, one.Sizes[0].CachedTokens})
	assert.Contains(t, all.assumed("-sessions"), "3 sessions start together")
}

func TestAHybridModelsHitEndsAtASavedState(t *testing.T) {
	const trace = `{"timestamp": 0, "input_length": 5120, "hash_ids": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]}
		{"timestamp": 1000, "input_length": 5120, "hash_ids": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]}`
	out, _, err := run(t, trace, "-model", qwen397B, "-json", "-")
	require.NoError(t, err)
	assert.Contains(t, out, `"token_bytes":122353,"attention_token_bytes":30720,"state_bytes":192061440,"state_every_tokens":2096,"kv_bits":16,`)
	assert.Contains(t, out, `"unbounded":{"cached_tokens":4192,`)

	out, _, err = run(t, trace, "-model", qwen397B, "-state-every", "4096", "-")
	require.NoError(t, err)
	assert.Contains(t, out, "183 MiB, saved every 4,096 tokens, is 60.4% of a token's bytes. Hits end at a state, which costs 10.0 points\n")

	// The load takes the 9 blocks that reach the second state, and that state alone.
	assert.EqualValues(t, 9*512*30_720+192_061_440, deploy(t, trace, "-disk 10 -model "+qwen397B, "-").Disk["read_bytes_per_second"])
}

func TestThePageHasChartsAndKeepsAFilesNameAsText(t *testing.T) {
	dir := t.TempDir()
	trace, page := filepath.Join(dir, "a&b.jsonl"), filepath.Join(dir, "plan.html")
	require.NoError(t, os.WriteFile(trace, []byte(rounds(0)), 0o600))
	out, _, err := run(t, "", "-engines", "2", "-model", qwen397B, "-disk", "8", "-sessions", "1", "-html", page, trace)
	require.NoError(t, err)
	assert.Contains(t, out, "round-robin  prefix-aware  one pool")
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	for _, part := range []string{"<svg", "a&amp;b.jsonl", "prefix-aware", "Disk traffic a second", "-sessions changes nothing"} {
		assert.Contains(t, string(text), part)
	}
}

func TestTheDiskNamesAGapThatIsMostOfTheTrace(t *testing.T) {
	for hours, want := range map[[4]int]string{
		{0, 720, 721, 722}: "line 1 and standard input: line 2 are timed 720 hours apart",
		{0, 720, 1, 2}:     "line 4 and standard input: line 2 are timed 718 hours apart",
		{720, 721, 0, 722}: "line 3 and standard input: line 1 are timed 720 hours apart",
		{0, 30, 20, 10}:    "",
	} {
		var lines strings.Builder
		for _, hour := range hours {
			fmt.Fprintf(&lines, `{"timestamp": %d, "input_length": 512, "hash_ids": [1]}`+"\n", hour*3600)
		}
		_, warnings, err := run(t, lines.String(), "-disk", "5", "-time-unit", "s", "-")
		require.NoError(t, err)
		assert.Contains(t, warnings, want)
		assert.Equal(t, want != "", strings.Contains(warnings, "count that time as idle"), hours)
	}
}

func TestTheDisksMeansEqualTheFirstVersionsToTheLastDigit(t *testing.T) {
	disk := ask(t, "", "-token-bytes", "320KiB", "-gpu", "40GiB", "-ram", "500GiB", "-disk", "4TiB", testenv.Trace(t, "conversation")).Disk
	assert.Equal(t, "3.3911141232214093e+09 8.746401087158918e+09 7.556890539305305e+14",
		fmt.Sprint(disk["read_bytes_per_second"], disk["write_bytes_per_second"], disk["written_bytes_per_day"]))
}

func TestTheAssumedStatesSayWhatTheyCostAndThatVLLMSkipsSome(t *testing.T) {
	// Eight blocks come twice. A cache of four holds half of them, and all without their states.
	line := `{"input_length": 16768, "block_size": 2096, "hash_ids": [1, 2, 3, 4, 5, 6, 7, 8]}` + "\n"
	out, _, err := run(t, line+line, "-model", qwen397B, "-sizes", "4", "-")
	require.NoError(t, err)
	assert.Contains(t, out, "every 2,096 tokens, vLLM's block; for this model vLLM may skip most of them. Fewer states gain up to 25.0 points")
}

func TestRanksThatDoNotFitAreABadFlag(t *testing.T) {
	_, _, err := run(t, "", "-model", llama70B, "-tp", "3", "-")
	require.ErrorAs(t, err, new(cli.UsageError))
	assert.NotContains(t, err.Error(), "-token-bytes")
}
