package load

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/trace"
)

func newTrace(r io.Reader) *trace.Reader { return trace.Options{}.NewReader(r) }

func openTrace(path string) (*Trace, error) { return OpenTrace(path, trace.Options{}) }

func traceFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "trace.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestATraceLongerThanTheReadAheadComesWholeAndInOrder(t *testing.T) {
	const requests = 400
	var text strings.Builder
	for i := range requests {
		fmt.Fprintf(&text, "{\"timestamp\": %d, \"hash_ids\": [1]}%s\n", i, strings.Repeat(" ", 50<<10))
	}
	trace, err := openTrace(traceFile(t, text.String()))
	require.NoError(t, err)
	defer trace.Close()
	assert.Less(t, len(trace.ahead), requests)
	for i := range uint64(requests) {
		assert.InDelta(t, float64(i)/requests, trace.Share(), 0.01)
		request, err := trace.Next()
		require.NoError(t, err)
		require.Equal(t, time.Duration(i)*time.Millisecond, request.At)
	}
	_, err = trace.Next()
	assert.ErrorIs(t, err, io.EOF)
}

func TestABadLineIsFoundBeforeTheRun(t *testing.T) {
	_, err := openTrace(traceFile(t, "{\"hash_ids\": [1]}\n{}\n"))
	assert.ErrorContains(t, err, "trace.jsonl: line 2: hash_ids is missing")
}

func TestAPipeGivesTheWarningsOfItsLaterLines(t *testing.T) {
	lines := `{"hash_ids": [1]}` + "\n" + `{"hash_ids": [1], "input_length": 9000}` + "\n"
	piped, err := OpenTrace("-", trace.Options{Stdin: strings.NewReader(lines)})
	require.NoError(t, err)
	defer piped.Close()
	for err == nil {
		_, err = piped.Next()
	}
	require.ErrorIs(t, err, io.EOF)
	require.Len(t, piped.Warnings(), 1)
	assert.Contains(t, piped.Warnings()[0], "9000 tokens")
}
