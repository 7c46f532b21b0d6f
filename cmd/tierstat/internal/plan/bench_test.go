package plan

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
	"github.com/tierstat/tierstat/internal/testkit/testenv"
)

func BenchmarkConversationTrace(b *testing.B) {
	path := testenv.Trace(b, "conversation")
	info, err := os.Stat(path)
	require.NoError(b, err)
	for name, flags := range map[string]string{"one": "", "fleet": "-engines 8 -model " + qwen397B + " -gpu 100GiB -ram 1TiB -disk 8TiB"} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(info.Size())
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, Run(b.Context(), append(strings.Fields(flags), path), cli.Streams{Out: io.Discard, Err: io.Discard}))
			}
		})
	}
}
