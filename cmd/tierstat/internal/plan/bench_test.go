package plan

import (
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
	"github.com/tierstat/tierstat/internal/testkit/testenv"
)

func BenchmarkConversationTrace(b *testing.B) {
	path := testenv.Trace(b, "conversation")
	info, err := os.Stat(path)
	require.NoError(b, err)
	b.SetBytes(info.Size())
	b.ReportAllocs()
	for b.Loop() {
		require.NoError(b, Run(b.Context(), []string{path}, cli.Streams{Out: io.Discard, Err: io.Discard}))
	}
}
