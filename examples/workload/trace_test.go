package workload_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/tierstat/tierstat/examples/workload"
)

const cleanTrace = `{"timestamp": 1000, "input_length": 900, "hash_ids": [0, 1]}
{"timestamp": 1250, "hash_ids": [0, 18446744073709551615]}
`

func readAll(r io.Reader) (requests []workload.Request, err error) {
	for trace := workload.NewTrace(r); ; {
		request, err := trace.Next()
		if errors.Is(err, io.EOF) {
			return requests, nil
		}
		if err != nil {
			return requests, err
		}
		requests = append(requests, request)
	}
}

func TestATraceReadsTheSameHoweverItWasSaved(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanTrace)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":            cleanTrace,
		"byte-order mark":  "\ufeff" + cleanTrace,
		"joined files":     "\ufeff" + strings.Replace(cleanTrace, "\n", "\n\ufeff", 1),
		"UTF-16":           utf16,
		"CRLF":             strings.ReplaceAll(cleanTrace, "\n", "\r\n"),
		"blank lines":      "\n \t\n" + strings.ReplaceAll(cleanTrace, "\n", "\n\r\n"),
		"no final newline": strings.TrimSpace(cleanTrace),
		"upper case":       strings.ToUpper(cleanTrace),
		"no spaces":        strings.ReplaceAll(cleanTrace, " ", ""),
		"extra fields":     strings.ReplaceAll(cleanTrace, "}", `, "meta": {"hash_ids": ["x"]}}`),
		"decimal times":    strings.NewReplacer("1000", "1.0e3", "1250", "1250.0").Replace(cleanTrace),
		"Unix times":       strings.NewReplacer("1000", "1798873001000", "1250", "1798873001250").Replace(cleanTrace),
	} {
		t.Run(name, func(t *testing.T) {
			requests, err := readAll(iotest.OneByteReader(strings.NewReader(text)))
			require.NoError(t, err)
			assert.Equal(t, []workload.Request{
				{At: 0, Keys: []uint64{0, 1}},
				{At: 250 * time.Millisecond, Keys: []uint64{0, math.MaxUint64}},
			}, requests)
		})
	}
}

func TestABrokenLineGetsItsNumberAndCause(t *testing.T) {
	for line, cause := range map[string]string{
		`{"timestamp": 5}`:                        "hash_ids is missing",
		`{"hash_ids": null}`:                      "hash_ids must be a list",
		`{"hash_ids": "1,2"}`:                     "hash_ids must be a list",
		`{"hash_ids": [1, null]}`:                 "hash_ids[1] must be a whole number",
		`{"hash_ids": [-1]}`:                      "hash_ids[0] must be a whole number",
		`{"hash_ids": [1.5]}`:                     "hash_ids[0] must be a whole number",
		`{"hash_ids": [[1, 2]]}`:                  "hash_ids[0] must be a whole number",
		`{"hash_ids": ["1,2"]}`:                   "hash_ids[0] must be a whole number",
		`{"hash_ids": [18446744073709551616]}`:    "2^64-1",
		`{"hash_ids": [1, 2`:                      "not one whole JSON object",
		`{"hash_ids": [1]} {"hash_ids": [2]}`:     "not one whole JSON object",
		`{"timestamp": "noon", "hash_ids": [1]}`:  "timestamp must be a number",
		`{"timestamp": -1, "hash_ids": [1]}`:      "timestamp must be a number",
		`{"timestamp": 1.79e18, "hash_ids": [1]}`: "timestamp must be a number",
		`null`:               "want a JSON object",
		`timestamp,hash_ids`: "want a JSON object",
	} {
		t.Run(line, func(t *testing.T) {
			requests, err := readAll(strings.NewReader(cleanTrace + "\n" + line + "\n" + cleanTrace))
			assert.Len(t, requests, 2)
			assert.ErrorContains(t, err, "line 4: ")
			assert.ErrorContains(t, err, cause)

			_, err = workload.ReadRequest(strings.NewReader(line))
			assert.ErrorContains(t, err, cause)
		})
	}
}

func TestLinesEndedByCRAloneAreNamedAsTheCause(t *testing.T) {
	_, err := readAll(strings.NewReader(strings.ReplaceAll(cleanTrace, "\n", "\r")))
	assert.ErrorContains(t, err, "line 1: lines must end in LF or CRLF")
}

func TestAFailedReadIsNotTheEndOfTheTrace(t *testing.T) {
	trace := workload.NewTrace(io.MultiReader(strings.NewReader(`{"hash_ids": [1`), iotest.ErrReader(io.ErrClosedPipe)))
	for range 2 {
		_, err := trace.Next()
		assert.ErrorIs(t, err, io.ErrClosedPipe)
		assert.ErrorContains(t, err, "line 1: ")
	}
}

func TestAnEmptyListAndAnEarlyOrMissingTimestampAreValid(t *testing.T) {
	requests, err := readAll(strings.NewReader(`{"timestamp": 9, "hash_ids": [ ]}` + "\n" + `{"timestamp": 3, "hash_ids": [1]}` + "\n" + `{"hash_ids": [2]}`))
	require.NoError(t, err)
	assert.Equal(t, []workload.Request{{Keys: []uint64{}}, {Keys: []uint64{1}}, {Keys: []uint64{2}}}, requests)
}

func TestTheKeyLimitIsExact(t *testing.T) {
	line := func(keys int) string { return `{"hash_ids": [` + strings.Repeat("7,", keys-1) + "7]}" }
	requests, err := readAll(strings.NewReader(line(workload.MaxKeys) + "\n" + line(workload.MaxKeys+1)))
	require.Len(t, requests, 1)
	assert.Len(t, requests[0].Keys, 500_000)
	assert.ErrorIs(t, err, workload.ErrTooLarge)
	assert.ErrorContains(t, err, "line 2: request too large: the limit is 500000 hash_ids")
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
	_, err := readAll(line)
	assert.EqualError(t, err, "line 1: request too large: the limit is 16 MiB")
	_, err = workload.ReadRequest(body)
	assert.ErrorIs(t, err, workload.ErrTooLarge)
	assert.Less(t, max(line.read, body.read), 17<<20)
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
	for name, source := range map[string]workload.Source{
		"trace": workload.NewTrace(&repeater{text: cleanTrace}), "chat": workload.Chat(1), "prefixes": workload.SharedPrefixes(1),
	} {
		early := heapAfter(source, 100)
		assert.Less(t, heapAfter(source, 20_000)-early, int64(100<<10), name)
	}
}

// FuzzTrace holds the reader against encoding/json's own reading of each line.
func FuzzTrace(f *testing.F) {
	f.Add([]byte(cleanTrace))
	f.Add([]byte("\ufeff{\"hash_ids\":[]}\r\n\r\n{\"timestamp\":1e3,\"HASH_IDS\":[1 ,null]}"))
	f.Add([]byte("\xff\xfe{\x00}\x00"))
	f.Fuzz(func(t *testing.T, text []byte) {
		requests, err := readAll(bytes.NewReader(text))
		if err != nil {
			require.Regexp(t, `^line [1-9]\d*: `, err.Error())
		}
		for _, request := range requests {
			require.GreaterOrEqual(t, request.At, time.Duration(0))
		}
		first, _, _ := bytes.Cut(text, []byte("\n"))
		var want struct {
			Keys []uint64 `json:"hash_ids"`
		}
		if len(requests) > 0 && json.Unmarshal(first, &want) == nil {
			require.Equal(t, fmt.Sprint(want.Keys), fmt.Sprint(requests[0].Keys))
		}
	})
}
