package trace_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/tierstat/tierstat/internal/trace"
)

const cleanTrace = `{"timestamp": 1000, "input_length": 900, "hash_ids": [0, 1]}
{"timestamp": 1250, "hash_ids": [0, 18446744073709551615]}
`

var lenient, strict = trace.Options{}, trace.Options{Strict: true}

func readAll(r *trace.Reader) (requests []trace.Request, err error) {
	for {
		request, err := r.Next()
		if errors.Is(err, io.EOF) {
			return requests, nil
		} else if err != nil {
			return requests, err
		}
		requests = append(requests, request)
	}
}

func read(o trace.Options, text string) ([]trace.Request, error) {
	return readAll(o.NewReader(strings.NewReader(text)))
}

// outline writes each request as "time tokens/block whole [keys]", with the keys
// numbered in the order in which they first appear.
func outline(requests []trace.Request) (all []string) {
	numbers := map[uint64]int{}
	for _, r := range requests {
		var keys []int
		for _, key := range r.Keys {
			if numbers[key] == 0 {
				numbers[key] = len(numbers) + 1
			}
			keys = append(keys, numbers[key])
		}
		all = append(all, fmt.Sprintf("%v %d/%d %d %v", r.At, r.Tokens, r.BlockTokens, r.Whole, keys))
	}
	return all
}

func gzipped(t *testing.T, text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, text)
	require.NoError(t, errors.Join(err, w.Close()))
	return packed.String()
}

func sample(t testing.TB, name string) string {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return string(text)
}

// folder writes files, given as name and text, and returns their folder.
func folder(t *testing.T, files ...string) string {
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		require.NoError(t, os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600))
	}
	return dir
}

func readPaths(t *testing.T, o trace.Options, paths ...string) ([]string, trace.Summary, error) {
	r, err := o.Open(paths...)
	require.NoError(t, err)
	defer r.Close()
	requests, err := readAll(r)
	return outline(requests), r.Summary(), err
}

func TestEachDialectIsReadInItsOwnUnits(t *testing.T) {
	for name, want := range map[string][]string{
		"bailian.jsonl":            {"0s 40/16 2 [1 2 3]", "1m0s 60/16 3 [1 2 4 5]"},
		"lmcache.jsonl":            {"0s 600/256 2 [1 2]", "1m0s 800/256 3 [1 2 3]"},
		"text-ids.jsonl":           {"0s 128/64 2 [1 2]", "0s 192/64 3 [1 2 3]"},
		"signed-and-missing.jsonl": {"0s 1024/512 2 [1 2]", "30s 300/512 0 []", "1m0s 1100/512 2 [1 2 3]"},
		"unchained.jsonl":          {"0s 1536/512 3 [1 2 3]", "1m0s 1536/512 3 [4 5 6]"},
		"turns.jsonl":              {"0s 1024/512 2 [1 2]", "5s 1024/512 2 [1 3]", "6s 1536/512 3 [1 3 4]", "20s 1536/512 3 [1 2 5]", "1m0s 2048/512 4 [1 2 5 6]"},
		"dynamo.jsonl":             {"0s 128/64 2 [1 2]", "1m0s 192/64 3 [1 2 3]"},
		"token-ids.jsonl":          {"0s 40/16 2 [1 2]", "1m0s 55/16 3 [1 2 3]"},
		"absolute-times.json":      {"0s 64/64 1 [1]", "50s 64/64 1 [2]", "1m0s 128/64 2 [2 3]"},
		"session.json":             {"0s 9/4 2 [1 2]", "10.5s 8/4 2 [3 4]", "20s 13/4 3 [1 2 5]", "30.5s 14/4 3 [1 2 6]"},
	} {
		got, summary, err := readPaths(t, strict, filepath.Join("testdata", name))
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
		assert.True(t, summary.BlockSizeKnown, name)
		assert.NoError(t, summary.TimeDoubt, name)
		assert.Equal(t, name == "signed-and-missing.jsonl", summary.WithoutIDs == 1, name)
	}
}

func TestATraceReadsTheSameHoweverItWasSaved(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanTrace)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":            cleanTrace,
		"gzip":             gzipped(t, cleanTrace),
		"byte-order mark":  "\ufeff" + cleanTrace,
		"joined files":     "\ufeff" + strings.Replace(cleanTrace, "\n", "\n\ufeff", 1),
		"UTF-16":           utf16,
		"CRLF":             strings.ReplaceAll(cleanTrace, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(cleanTrace, "\n", "\r"),
		"indented":         strings.NewReplacer("{", "{\n", ",", " ,\n", "}", "\n}").Replace(cleanTrace),
		"a list":           "[" + strings.Replace(strings.TrimSpace(cleanTrace), "\n", ", ", 1) + "]",
		"an indented list": "[\r\n" + strings.Replace(cleanTrace, "\n", ",\r\n", 1) + "]\r\n",
		"blank lines":      "\n \t\n" + strings.ReplaceAll(cleanTrace, "\n", "\n\r\n"),
		"no final newline": strings.TrimSpace(cleanTrace),
		"upper case":       strings.ToUpper(cleanTrace),
		"escaped names":    strings.ReplaceAll(cleanTrace, "_", `\u005f`),
		"no spaces":        strings.ReplaceAll(cleanTrace, " ", ""),
		"extra fields":     strings.ReplaceAll(cleanTrace, "}", `, "meta": {"hash_ids": ["]\"}"]}, "requests": [1], "t": 9}`),
		"decimal numbers":  strings.NewReplacer("1000", "1.0e3", "1250", "1250.0", "900", "9e2").Replace(cleanTrace),
		"quoted numbers":   strings.NewReplacer("1000", `"1000"`, "900", `"900"`).Replace(cleanTrace),
		"Unix times":       strings.NewReplacer("1000", "1798873001000", "1250", "1798873001250").Replace(cleanTrace),
	} {
		requests, err := readAll(strict.NewReader(iotest.OneByteReader(strings.NewReader(text))))
		require.NoError(t, err, name)
		assert.Equal(t, []string{"0s 900/512 1 [1 2]", "250ms 1024/512 2 [1 3]"}, outline(requests), name)
	}
}

func TestAnIDIsItsValueAndNotItsSpelling(t *testing.T) {
	seen := map[uint64]string{}
	for _, spellings := range [][]string{
		{"0", "-0", "0.0", "0e9", `"0"`},
		{"50", "50.0", "50.00", "5e1", "500E-1", `"50"`, `"50.0"`, `"\u00350"`},
		{"-50", "-5.0e1", `"-50"`, "18446744073709551566"},
		{"9007199254740992"}, {"9007199254740993", "9007199254740993.0", "9.007199254740993e15"},
		{"18446744073709551616", `"18446744073709551616"`}, {"100000000000000000000000", "1e23"},
		{`"050"`}, {`"0x50"`}, {`"5e1"`}, {`"a,b"`},
	} {
		for _, id := range spellings {
			// The list's first, middle and last ids are read by different code.
			request, _, err := strict.ReadRequest(strings.NewReader(fmt.Sprintf(`{"hash_ids": [%s, %[1]s, %[1]s]}`, id)))
			require.NoError(t, err, id)
			if id == spellings[0] {
				require.NotContains(t, seen, request.Keys[2], id)
				seen[request.Keys[2]] = id
			}
			assert.Equal(t, spellings[0], seen[request.Keys[2]], id)
		}
	}
}

func TestABrokenLineGetsItsNumberAndCause(t *testing.T) {
	for line, cause := range map[string]string{
		`{"timestamp": 5}`:                        "hash_ids is missing",
		`{"hash_ids": null}`:                      "hash_ids is missing",
		`{"hash_ids": "1,2"}`:                     "hash_ids must be a list",
		`{"hash_ids": [1, null]}`:                 "hash_ids[1] must be a whole number or text",
		`{"hash_ids": [1.5]}`:                     "hash_ids[0] must be a whole number or text",
		`{"hash_ids": [1e999999999]}`:             "hash_ids[0] must be a whole number or text",
		`{"hash_ids": [[1, 2]]}`:                  "hash_ids[0] must be a whole number or text",
		`{"hash_ids": [1, 2`:                      "not one whole JSON object: it is cut off",
		`{"hash_ids": [1, 2,]}`:                   "not one whole JSON object",
		`{"hash_ids": [1 2]}`:                     "not one whole JSON object",
		`{"hash_ids": [1], "a": tru}`:             "not one whole JSON object",
		`{"timestamp": "noon", "hash_ids": [1]}`:  "timestamp must be a number",
		`{"timestamp": -1, "hash_ids": [1]}`:      "timestamp must be a number",
		`{"timestamp": 1.79e18, "hash_ids": [1]}`: "-time-unit",
		`[{"hash_ids": [1]}]`:                     "want a JSON object",
		`timestamp,hash_ids`:                      "want a JSON object",
	} {
		requests, err := read(lenient, cleanTrace+"\n"+line+"\n"+cleanTrace)
		assert.Len(t, requests, 2, line)
		assert.ErrorContains(t, err, "line 4: ", line)
		assert.ErrorContains(t, err, cause, line)

		_, _, err = lenient.ReadRequest(strings.NewReader(line))
		assert.ErrorContains(t, err, cause, line)
	}
	_, _, err := lenient.ReadRequest(strings.NewReader(cleanTrace))
	assert.ErrorContains(t, err, "not one whole JSON object")
	_, err = read(lenient, strings.Replace(sample(t, "session.json"), "[1, 2, 4]", "[1, 2, true]", 1))
	assert.ErrorContains(t, err, "line 5: hash_ids[2]")
}

func TestADoubtfulLengthStopsAStrictReadAndWarnsInAReplay(t *testing.T) {
	for text, cause := range map[string]string{
		`{"input_length": 130, "hash_ids": [1, 2, 3]}`:                                           "-block-tokens 64",
		`{"input_length": 3000, "hash_ids": [1, 2, 3]}`:                                          "-block-tokens 1024",
		`{"input_length": 64, "block_size": 64, "hash_ids": [1, 2, 3]}`:                          "3 ids do not fit",
		`{"input_length": "long", "hash_ids": [1, 2, 3]}`:                                        "length must be a whole number",
		`{"block_size": 0, "hash_ids": [1, 2, 3]}`:                                               "block size must be from 1",
		`{"block_size": 8, "hash_ids": [1, 2, 3]}` + "\n" + `{"block_size": 4, "hash_ids": [1]}`: "blocks of 4 tokens follow blocks of 8",
	} {
		_, err := read(strict, text)
		assert.ErrorContains(t, err, cause)

		replay := lenient.NewReader(strings.NewReader(text))
		requests, err := readAll(replay)
		require.NoError(t, err, text)
		assert.Equal(t, 3, requests[0].Whole, text)
		assert.Equal(t, 3*requests[0].BlockTokens, requests[0].Tokens, text)
		assert.Contains(t, strings.Join(replay.Summary().Warnings(), "\n"), cause)
	}
}

func withFlags(t *testing.T, line string) trace.Options {
	o, flags := strict, flag.NewFlagSet("", flag.ContinueOnError)
	o.RegisterFlags(flags)
	require.NoError(t, flags.Parse(strings.Fields(line)))
	return o
}

func TestFlagsSettleTheBlockSizeAndTheUnitOfTime(t *testing.T) {
	const text = `{"timestamp": 1, "input_length": 130, "hash_ids": [1, 2, 3]} {"timestamp": 3.5, "input_length": 64, "hash_ids": [1]}`
	r := withFlags(t, "-block-tokens 64 -time-unit s").NewReader(strings.NewReader(text))
	requests, err := readAll(r)
	require.NoError(t, err)
	assert.Equal(t, []string{"0s 130/64 2 [1 2 3]", "2.5s 64/64 1 [1]"}, outline(requests))
	assert.Empty(t, r.Summary().Warnings())

	_, err = read(withFlags(t, "-block-tokens 16"), sample(t, "text-ids.jsonl"))
	assert.ErrorContains(t, err, "a block is 64 tokens, but -block-tokens says 16")
}

func TestTimesThatLookLikeSecondsAreInDoubt(t *testing.T) {
	for timestamp, doubt := range map[string]bool{"10.5": true, "1750000000": true, "1750000000000": false, "10.0": false} {
		r := strict.NewReader(strings.NewReader(`{"hash_ids": [1], "timestamp": ` + timestamp + `}`))
		_, err := readAll(r)
		require.NoError(t, err)
		assert.Equal(t, doubt, strings.Contains(fmt.Sprint(r.Summary().Warnings()), "-time-unit s"), timestamp)
	}
}

func TestAnEarlyOrMissingTimestampKeepsItsPlace(t *testing.T) {
	r := strict.NewReader(strings.NewReader(`{"hash_ids": []} {"timestamp": 9, "hash_ids": [ ]} {"timestamp": 3, "hash_ids": [1]} {"hash_ids": [2]}`))
	requests, err := readAll(r)
	require.NoError(t, err)
	assert.Equal(t, []string{"0s 0/512 0 []", "0s 0/512 0 []", "0s 512/512 1 [1]", "0s 512/512 1 [2]"}, outline(requests))
	assert.EqualValues(t, 1, r.Summary().OutOfOrder)
	assert.Equal(t, 6*time.Millisecond, r.Summary().Span)
	assert.False(t, r.Summary().BlockSizeKnown)
}

func TestModelsShareNoBlocks(t *testing.T) {
	requests, err := read(strict, `{"model": "a", "hash_ids": [1]} {"model_name": "b", "hash_ids": [1]} {"hash_ids": [1], "model": "A "}`)
	require.NoError(t, err)
	assert.Equal(t, []string{"0s 512/512 1 [1]", "0s 512/512 1 [2]", "0s 512/512 1 [1]"}, outline(requests))
}

func TestSessionsStartTogetherAndKeepTheirIDsApart(t *testing.T) {
	session := func(tokens int, scope string) string {
		return fmt.Sprintf(`{"requests": [{"t": 0, "in": %d, "hash_ids": [1]}, {"requests": [{"t": 0, "in": %[1]d, "hash_ids": [1]}], "t": 2}], "block_size": 4, "hash_id_scope": %q}`+"\n", tokens, scope)
	}
	apart := []string{"0s 4/4 1 [1]", "0s 5/4 1 [2]", "2s 4/4 1 [1]", "2s 5/4 1 [2]"}
	dir := folder(t, "b.JSON.gz", gzipped(t, session(5, "local")), "a.json", session(4, "local"), "README.md", "no trace", "._a.json", "\x00")
	for _, paths := range [][]string{
		{dir},
		{filepath.Join(dir, "b.JSON.gz"), filepath.Join(dir, "a.json")},
		{folder(t, "all.jsonl", session(4, "local")+session(5, "local"))},
	} {
		got, summary, err := readPaths(t, strict, paths...)
		require.NoError(t, err)
		assert.Equal(t, apart, got)
		assert.Equal(t, 2, summary.Sessions)
	}

	dir = folder(t, "a.json", session(4, "global"), "b.json", session(5, "global"))
	_, _, err := readPaths(t, strict, dir)
	assert.ErrorContains(t, err, "-id-scope")
	got, _, _ := readPaths(t, withFlags(t, "-id-scope file"), dir)
	assert.Equal(t, apart, got)
	got, _, _ = readPaths(t, withFlags(t, "-id-scope shared"), dir)
	assert.Equal(t, []string{"0s 4/4 1 [1]", "0s 5/4 1 [1]", "2s 4/4 1 [1]", "2s 5/4 1 [1]"}, got)
	got, _, _ = readPaths(t, strict, folder(t, "a.json", session(4, "per_context")))
	assert.Equal(t, []string{"0s 4/4 1 [1]", "2s 4/4 1 [2]"}, got)
}

func TestFilesShareIDsUnlessTheyOverlapAndCountTheirOwn(t *testing.T) {
	pair := func(id string, times ...int) string {
		line := `{"timestamp": %d, "hash_ids": [` + id + "]}\n"
		return folder(t, "a.jsonl", fmt.Sprintf(line+line, times[0], times[1]), "b.jsonl", fmt.Sprintf(line, times[2]))
	}
	shared := []string{"0s 512/512 1 [1]", "1ms 512/512 1 [1]", "2ms 512/512 1 [1]"}
	for _, dir := range []string{pair("7", 0, 1, 2), pair("7", 1, 2, 0), pair(`"c0ffee"`, 0, 2, 1)} {
		got, summary, err := readPaths(t, strict, dir)
		require.NoError(t, err)
		assert.Equal(t, shared, got)
		assert.Contains(t, fmt.Sprint(summary.Warnings()), "-id-scope file")
	}
	overlapping := pair("7", 0, 2, 1)
	_, _, err := readPaths(t, strict, overlapping)
	assert.ErrorContains(t, err, "overlap in time, and their ids are small numbers; give -id-scope")
	got, _, _ := readPaths(t, withFlags(t, "-id-scope shared"), overlapping)
	assert.Equal(t, shared, got)
	got, _, _ = readPaths(t, withFlags(t, "-id-scope file"), overlapping)
	assert.Equal(t, []string{"0s 512/512 1 [1]", "1ms 512/512 1 [2]", "2ms 512/512 1 [1]"}, got)
}

func TestPartsOfALogThatMeetAtOneTimestampFollowOneAnotherWhateverTheirNames(t *testing.T) {
	const line = `{"timestamp": %d, "hash_ids": [%d]}` + "\n"
	dir := folder(t, "part9.jsonl", fmt.Sprintf(line+line, 0, 1, 5, 2), "part10.jsonl", fmt.Sprintf(line+line, 5, 1, 8, 2))
	got, _, err := readPaths(t, strict, dir)
	require.NoError(t, err)
	assert.Equal(t, []string{"0s 512/512 1 [1]", "5ms 512/512 1 [2]", "5ms 512/512 1 [1]", "8ms 512/512 1 [2]"}, got)
}

func TestWholeSecondsInAMooncakeTraceAreGivenAwayByThePace(t *testing.T) {
	warnings := func(o trace.Options, perUnit int) []string {
		var text strings.Builder
		for i := range 2000 {
			fmt.Fprintf(&text, `{"timestamp": %d, "hash_ids": [1]}`+"\n", i/perUnit)
		}
		r := o.NewReader(strings.NewReader(text.String()))
		_, err := readAll(r)
		require.NoError(t, err)
		return r.Summary().Warnings()
	}
	assert.Contains(t, fmt.Sprint(warnings(strict, 3)), "-time-unit s")
	assert.Empty(t, warnings(strict, 1))
	assert.Empty(t, warnings(withFlags(t, "-time-unit ms"), 3))
}

func TestAFailedReadIsNotTheEndOfTheTrace(t *testing.T) {
	r := lenient.NewReader(io.MultiReader(strings.NewReader(`{"hash_ids": [1`), iotest.ErrReader(io.ErrClosedPipe)))
	for range 2 {
		_, err := r.Next()
		assert.ErrorIs(t, err, io.ErrClosedPipe)
		assert.ErrorContains(t, err, "line 1: ")
	}
	packed := gzipped(t, cleanTrace)
	_, err := read(lenient, packed[:len(packed)-4])
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestARequestFromAPipeDoesNotWaitForTheNext(t *testing.T) {
	from, to := io.Pipe()
	defer to.Close()
	go io.WriteString(to, `{"hash_ids": [1]}`+"\n") //nolint:errcheck // The read below shows that it worked.
	request, err := lenient.NewReader(from).Next()
	require.NoError(t, err)
	assert.Len(t, request.Keys, 1)
}

func TestCloseEndsAWaitForStandardInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from, to := io.Pipe()
		defer to.Close()
		r, err := trace.Options{Stdin: from}.Open("-")
		require.NoError(t, err)
		time.AfterFunc(time.Second, func() { r.Close() })
		_, err = r.Next()
		assert.ErrorIs(t, err, io.ErrClosedPipe)
	})
}

func TestTheKeyLimitIsExact(t *testing.T) {
	line := func(keys int) string { return `{"hash_ids": [` + strings.Repeat("7,", keys-1) + "7]}\n" }
	requests, err := read(lenient, line(trace.MaxKeys)+line(trace.MaxKeys+1))
	require.Len(t, requests, 1)
	assert.Len(t, requests[0].Keys, 500_000)
	assert.ErrorIs(t, err, trace.ErrTooLarge)
	assert.EqualError(t, err, "line 2: request too large: the limit is 500000 hash_ids")
}

// repeater reads as its text, again and again.
type repeater struct {
	text string
	read int
}

func (r *repeater) Read(p []byte) (int, error) {
	n := copy(p, r.text[r.read%len(r.text):])
	r.read += n
	return n, nil
}

func TestEndlessInputIsRefusedAtTheLimit(t *testing.T) {
	line, body := &repeater{text: strings.Repeat("1,", 4096)}, &repeater{text: strings.Repeat("1,", 4096)}
	_, err := readAll(lenient.NewReader(io.MultiReader(strings.NewReader(`{"hash_ids": [`), line)))
	assert.EqualError(t, err, "line 1: request too large: the limit is 16 MiB")
	_, _, err = lenient.ReadRequest(body)
	assert.ErrorIs(t, err, trace.ErrTooLarge)
	assert.Less(t, max(line.read, body.read), 17<<20)

	_, err = read(lenient, strings.Repeat(`{"requests": [`, 100_000))
	assert.ErrorContains(t, err, "the limit is 32 levels of subagents")
}

func liveHeap() int64 {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return int64(memory.HeapAlloc)
}

func TestALongSessionKeepsEachBlockOnce(t *testing.T) {
	turn := `{"t": 0, "hash_ids": [` + strings.Repeat("1000000,", 9_999) + `1]},`
	text := `{"requests": [` + strings.Repeat(turn, 220) + `{"t": 1, "hash_ids": []}]}`
	require.Greater(t, len(text), trace.MaxRequestBytes)
	r, err := strict.Open(folder(t, "long.json", text))
	require.NoError(t, err)
	before := liveHeap()
	_, err = r.Next()
	require.NoError(t, err)
	assert.Less(t, liveHeap()-before, int64(64*10_000))

	progress := r.Progress()
	assert.Equal(t, progress.Total, progress.Read)
	assert.Less(t, progress.Taken, progress.Total/50)
	rest, err := readAll(r)
	require.NoError(t, err)
	assert.Len(t, rest, 220)
	assert.Equal(t, progress.Total, r.Progress().Taken)
}

func TestReadingARequestAllocatesNothingWhenKeysAreReused(t *testing.T) {
	for _, name := range []string{"bailian.jsonl", "lmcache.jsonl", "signed-and-missing.jsonl"} {
		r := trace.Options{ReuseKeys: true}.NewReader(&repeater{text: sample(t, name)})
		assert.Zero(t, testing.AllocsPerRun(1, func() {
			for range 1000 {
				if _, err := r.Next(); err != nil {
					t.Fatal(err)
				}
			}
		}), name)
	}
}

// FuzzReader holds the reader against encoding/json's own reading of the text.
func FuzzReader(f *testing.F) {
	for _, name := range []string{"bailian.jsonl", "lmcache.jsonl", "signed-and-missing.jsonl", "session.json", "turns.jsonl", "dynamo.jsonl", "token-ids.jsonl"} {
		f.Add(sample(f, name))
	}
	f.Add(`{"timestamp":1e3,"HASH_IDS":[1 ,20,3], "a":{"b":["\"]",-1.5e3,null]}}`)
	f.Add("\xff\xfe{\x00}\x00")
	f.Fuzz(func(t *testing.T, text string) {
		for _, options := range []trace.Options{lenient, strict} {
			requests, err := read(options, text)
			if err != nil {
				require.Regexp(t, `^line [1-9]\d*: `, err.Error())
			}
			for _, r := range requests {
				require.GreaterOrEqual(t, r.At, time.Duration(0))
				require.Contains(t, []int{0, 1}, len(r.Keys)-r.Whole)
				require.GreaterOrEqual(t, r.Tokens/r.BlockTokens, r.Whole)
			}
		}

		got, _, err := lenient.ReadRequest(strings.NewReader(text))
		if err != nil && json.Valid([]byte(text)) {
			require.NotContains(t, err.Error(), "not one whole JSON object")
		}
		var decoded struct {
			IDs []uint64 `json:"hash_ids"`
		}
		if err != nil || got.Model != "" || json.Unmarshal([]byte(text), &decoded) != nil || len(decoded.IDs) == 0 {
			return
		}
		canonical, err := json.Marshal(decoded)
		require.NoError(t, err)
		want, _, err := lenient.ReadRequest(bytes.NewReader(canonical))
		require.NoError(t, err)
		require.Equal(t, want.Keys, got.Keys)
	})
}
