package trace_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/trace"
)

// understand returns the outline of a strict read, and its warnings.
func understand(t *testing.T, o trace.Options, lines ...string) ([]string, string) {
	r := o.NewReader(strings.NewReader(strings.Join(lines, "\n")))
	requests, err := readAll(r)
	require.NoError(t, err)
	return outline(requests), strings.Join(r.Summary().Warnings(), "\n")
}

func TestTurnsGiveWhatALogOfTheirWholePromptsDoes(t *testing.T) {
	const block = 4
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var turns, log []string
		fresh := 1000
		for session := range 5 {
			var history []string
			for turn := range 1 + random.IntN(5) {
				// An id stands for the same tokens wherever it is. Sessions share some of their first.
				tokens, output := block+random.IntN(3*block), random.IntN(2)*random.IntN(3*block)
				var ids []string
				for at := range tokens {
					if at%block == 0 {
						if fresh++; turn == 0 && at+block <= tokens && random.IntN(4) > 0 {
							ids = append(ids, fmt.Sprint(at))
						} else {
							ids = append(ids, fmt.Sprint(fresh))
						}
					}
					history = append(history, fmt.Sprintf(`"%s.%d"`, ids[len(ids)-1], at%block))
				}
				when := `"delay": 10.0`
				if turn == 0 {
					when = fmt.Sprintf(`"timestamp": %d`, 100*session)
				}
				turns = append(turns, fmt.Sprintf(`{"session_id": "s%d", "input_length": %d, "output_length": %d, "hash_ids": [%s], %s}`, session, tokens, output, strings.Join(ids, ","), when))
				log = append(log, fmt.Sprintf(`{"timestamp": %d, "prompt_token_ids": [%s]}`, 100*session+10*turn, strings.Join(history, ",")))
				fresh++
				history = append(history, slices.Repeat([]string{fmt.Sprint(fresh)}, output)...)
			}
		}
		o := trace.Options{Strict: true, BlockTokens: block}
		want, _ := understand(t, o, log...)
		got, warnings := understand(t, o, turns...)
		require.Equal(t, want, got, "seed %d", seed)
		require.Empty(t, warnings)
	}
}

func TestTheIDsTellWholePromptsFromNewTokens(t *testing.T) {
	const first = `{"session_id": 7, "timestamp": 0.0, "input_length": 512, "hash_ids": [1]}`
	for second, want := range map[string][2]string{
		`{"session_id": "7", "delay": 2.5, "input_length": 512, "hash_ids": [2]}`:                                             {"2.5ms 1024/512 2 [1 2]"},
		`{"session_id": 7, "timestamp": 2, "delay": 1, "input_length": 512, "hash_ids": [2]}`:                                 {"2ms 1024/512 2 [1 2]"},
		`{"session_id": 7, "delay": 2, "input_length": 512}`:                                                                  {"2ms 1024/512 2 [1 2]"},
		`{"session_id": 7, "delay": 2, "input_length": 1024, "hash_ids": [1, 2]}`:                                             {"2ms 1024/512 2 [1 2]"},
		`{"session_id": 7, "timestamp": 2, "input_length": 1024, "hash_ids": [1, 2]}`:                                         {"2ms 1024/512 2 [1 2]"},
		`{"session_id": 7, "timestamp": 2, "input_length": 512, "hash_ids": [2]}`:                                             {"2ms 512/512 1 [2]", "context_mode"},
		`{"session_id": 7, "timestamp": 2, "input_length": 512, "hash_ids": [2], "context_mode": "deltas_without_responses"}`: {"2ms 1024/512 2 [1 2]"},
		`{"session_id": 7, "delay": 2, "input_length": 512, "hash_ids": [2], "context_mode": "message_array_with_responses"}`: {"2ms 512/512 1 [2]"},
	} {
		got, warnings := understand(t, strict, first, second)
		assert.Equal(t, []string{"0s 512/512 1 [1]", want[0]}, got, second)
		assert.Contains(t, warnings, want[1], second)
		assert.Equal(t, want[1] == "", warnings == "", second)
	}
	_, err := read(strict, `{"hash_ids": [1]}`+"\n"+first+"\n"+`{"session_id": 7, "delay": 2, "hash_ids": [2]}`)
	assert.ErrorContains(t, err, "line 3: a turn with a delay")
}

func TestALogWithSessionsKeepsItsOrderAfterItWasReadAhead(t *testing.T) {
	const line = `{"session_id": %q, "timestamp": %d, "hash_ids": [%s]}`
	got, warnings := understand(t, strict, fmt.Sprintf(line, "a", 0, "1"), fmt.Sprintf(line, "b", 2, "2"), fmt.Sprintf(line, "a", 1, "1, 3"), fmt.Sprintf(line, "b", 3, "2, 4"))
	assert.Equal(t, []string{"0s 512/512 1 [1]", "2ms 512/512 1 [2]", "1ms 1024/512 2 [1 3]", "3ms 1024/512 2 [2 4]"}, got)
	assert.Contains(t, warnings, "1 of the requests are timed before")
}

func TestDynamosRequestsGoByArrivalAndItsOtherEventsAreSkipped(t *testing.T) {
	const ended = `{"event_type": "request_end", "event_time_unix_ms": 1800000009000, "request": {"request_received_ms": %d, "input_tokens": 8%s}}`
	const replay = `, "replay": {"trace_block_size": 4, "input_length": 8, "input_sequence_hashes": [18446744073709551615, %d]}`
	got, warnings := understand(t, strict,
		`{"event_type": "tool_end", "event_time_unix_ms": 1800000000000, "tool": {"tool_class": "shell"}}`,
		fmt.Sprintf(ended, int64(1800000002000), fmt.Sprintf(replay, 5)),
		`{"timestamp": 12, "event": `+fmt.Sprintf(ended, int64(1800000001000), fmt.Sprintf(replay, 6))+`}`,
		`{"timestamp": 13, "event": {"event_type": "request_payload", "event_time_unix_ms": 1800000000000}}`,
		fmt.Sprintf(ended, int64(1800000003000), ""),
		`{"event_type": "request_end", "event_time_unix_ms": 1800000004000, "request": {"request_id": "failed"}}`)
	assert.Equal(t, []string{"0s 8/4 2 [1 2]", "1s 8/4 2 [1 3]", "2s 8/4 0 []", "3s 0/4 0 []"}, got)
	assert.Equal(t, "2 of the requests had no ids, and counted as uncached", warnings)
}

func TestTokenIDsAreCutIntoTheBlocksThatAFlagAsksFor(t *testing.T) {
	got, _ := understand(t, withFlags(t, "-block-tokens 2"), `{"prompt_token_ids": [1, 2, 3, 4, 5], "block_size": 16}`, `{"input_ids": [1, 2, 3, 9]}`)
	assert.Equal(t, []string{"0s 5/2 2 [1 2]", "0s 4/2 2 [1 3]"}, got)
}

func TestAdaptersAndSaltsShareNoBlocks(t *testing.T) {
	got, _ := understand(t, strict, `{"hash_ids": [1]}`, `{"hash_ids": [1], "cache_salt": "a"}`, `{"hash_ids": [1], "lora_name": "a"}`,
		`{"cache_salt": "a", "hash_ids": [1]}`, `{"hash_ids": [1], "cache_salt": null, "lora_name": ""}`)
	assert.Equal(t, []string{"0s 512/512 1 [1]", "0s 512/512 1 [2]", "0s 512/512 1 [3]", "0s 512/512 1 [2]", "0s 512/512 1 [1]"}, got)
}

func TestAMemberThatWouldChangeTheAnswerGetsAWarning(t *testing.T) {
	for members, name := range map[string]string{
		`"hash_ids": [1], "arrival_time": 5`:               "arrival_time",
		`"hash_ids": [1], "prompt_tokens": 5`:              "prompt_tokens",
		`"hash_ids": [1], "output_length": -1`:             "output_length",
		`"hash_ids": [1], "page_size": 64`:                 "page_size",
		`"hash_ids": [1], "delay": 5`:                      "delay",
		`"hash_ids": [1], "wait_for": ["a"]`:               "wait_for",
		`"prompt_token_ids": [1], "mm_hashes": ["c0ffee"]`: "mm_hashes",
	} {
		_, warnings := understand(t, strict, `{"timestamp": 0, "block_size": 512, "hash_ids": [1]}`, "{"+members+"}")
		assert.Contains(t, warnings, fmt.Sprintf("line 2: %q is not understood", name))
	}
	_, warnings := understand(t, strict, `{"timestamp": 0, "arrival_time": 5, "input_length": 512, "prompt_tokens": 512, "hash_ids": [1], "wait_for": [], "user": 3}`)
	assert.Empty(t, warnings)
}

func TestATimeThatIsYearsOffIsInDoubtByItsLine(t *testing.T) {
	const unix, zero = `{"timestamp": 1800000000000, "hash_ids": [1]}`, `{"timestamp": 0, "hash_ids": [1]}`
	for want, lines := range map[string][]string{
		"line 1 and line 2 are timed 57 years apart": {zero, unix, unix},
		"line 3 and line 1 are timed 57 years apart": {unix, unix, zero, unix},
		"line 4 and line 2 are timed 57 years apart": {"[", unix + ",", unix + ",", zero, "]"},
	} {
		r := strict.NewReader(strings.NewReader(strings.Join(lines, "\n")))
		_, err := readAll(r)
		require.NoError(t, err)
		assert.ErrorContains(t, r.Summary().TimeDoubt, want)
	}
}

func TestAFolderGivesItsRotatedLogsAndNamesWhatItSkips(t *testing.T) {
	line := func(at int) string { return fmt.Sprintf(`{"timestamp": %d, "hash_ids": [%[1]d]}`, at) }
	got, summary, err := readPaths(t, withFlags(t, "-id-scope shared"), folder(t,
		"t.jsonl", line(3), "t.jsonl.1", line(2), "t.jsonl.2.gz", gzipped(t, line(1)), "t.jsonl-20270101", line(0), "t.jsonl.zst", "", "README.md", ""))
	require.NoError(t, err)
	assert.Equal(t, []string{"0s 512/512 1 [1]", "1ms 512/512 1 [2]", "2ms 512/512 1 [3]", "3ms 512/512 1 [4]"}, got)
	require.Len(t, summary.Warnings(), 1)
	assert.Regexp(t, `^skipped \S+t\.jsonl\.zst: `, summary.Warnings()[0])
}

func TestRotatedLogsWithoutTimesAreReadFromOldToNew(t *testing.T) {
	for _, names := range [][]string{
		{"t.jsonl.10", "t.jsonl.2", "t.jsonl.1", "t.jsonl"},
		{"t.jsonl-20261231", "t.jsonl-20270101", "t.jsonl", "u.jsonl"},
	} {
		var files []string
		for i, name := range names {
			files = append(files, name, fmt.Sprintf(`{"input_length": %d, "hash_ids": [1]}`, i+1))
		}
		got, _, err := readPaths(t, withFlags(t, "-id-scope shared"), folder(t, files...))
		require.NoError(t, err)
		assert.Equal(t, []string{"0s 1/512 0 [1]", "0s 2/512 0 [1]", "0s 3/512 0 [1]", "0s 4/512 0 [1]"}, got, names)
	}
}

func TestAnAdapterThatIsNotUnderstoodIsNamed(t *testing.T) {
	_, warnings := understand(t, strict, `{"input_ids": [1], "adapter": "a"}`)
	assert.Contains(t, fmt.Sprint(warnings), `"adapter" is not understood, so requests for different adapters share blocks`)
	_, warnings = understand(t, strict, `{"input_ids": [1], "lora_int_id": 1, "lora_name": "a"}`)
	assert.Empty(t, warnings)
}

func TestTheNextSessionBeginsWhenOneEnds(t *testing.T) {
	const session = `{"requests": [{"t": 0, "in": 64, "hash_ids": [1]}, {"t": %d, "in": 64, "hash_ids": [1]}]}`
	got, _ := understand(t, trace.Options{Sessions: 2}, fmt.Sprintf(session, 10), fmt.Sprintf(session, 3), fmt.Sprintf(session, 4), fmt.Sprintf(session, 5))
	assert.Equal(t, []string{
		"0s 64/64 1 [1]", "0s 64/64 1 [2]", "3s 64/64 1 [2]", "3s 64/64 1 [3]", "7s 64/64 1 [3]", "7s 64/64 1 [4]", "10s 64/64 1 [1]", "12s 64/64 1 [4]",
	}, got)
}
