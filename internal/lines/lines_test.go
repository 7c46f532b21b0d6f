package lines_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/lines"
)

// numbered returns each line after its number, with "long" for one past the limit.
func numbered(t *testing.T, text string, limit int) (all []string) {
	for reader := lines.NewReader(iotest.HalfReader(strings.NewReader(text)), limit); ; {
		line, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			return all
		case errors.Is(err, lines.ErrTooLong):
			line = []byte("long")
		default:
			require.NoError(t, err)
		}
		all = append(all, fmt.Sprint(reader.Number(), " ", string(line)))
	}
}

func TestLinesKeepTheirNumbersHoweverTheFileWasSaved(t *testing.T) {
	for _, text := range []string{"a\n\nb\n", "a\n \t\n b", "\ufeffa\r\n\r\n\ufeffb\r\n\r\n", "\xff\xfea\x00\n\x00\n\x00b\x00"} {
		assert.Equal(t, []string{"1 a", "3 b"}, numbered(t, text, 10), "%q", text)
	}
}

func TestTheLimitIsExactAndALongLineSpoilsNoOther(t *testing.T) {
	for _, limit := range []int{3, 4095, 4096, 10_000} {
		full := strings.Repeat("x", limit)
		text := full + "\r\n" + full + "x\n" + strings.Repeat(full, 9) + "\nend\n" + full + full
		assert.Equal(t, []string{"1 " + full, "2 long", "3 long", "4 end", "5 long"}, numbered(t, text, limit))
	}
}

func TestRestGivesTheCurrentLineWholeWithAllAfterIt(t *testing.T) {
	document := strings.Repeat("x", 10_000) + "\n y"
	for limit, want := range map[int]error{len(document): nil, len(document) - 1: lines.ErrTooLong} {
		reader := lines.NewReader(strings.NewReader("\n"+document), 10)
		_, err := reader.Next()
		require.ErrorIs(t, err, lines.ErrTooLong)
		rest, err := reader.Rest(limit)
		assert.Equal(t, want, err)
		assert.Equal(t, want == nil, string(rest) == document)
	}
}

func TestAFailedReadIsNotTheEndOfALine(t *testing.T) {
	_, err := lines.NewReader(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrClosedPipe)), 10).Next()
	assert.ErrorIs(t, err, io.ErrClosedPipe)
}
