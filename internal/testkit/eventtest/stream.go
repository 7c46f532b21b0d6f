// Package eventtest gives tests recorded streams of KV events, and builds batches by hand.
package eventtest

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tinylib/msgp/msgp"
)

// ReadFile returns the batches in a gzip file.
func ReadFile(path string) (batches [][]byte, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	all, err := io.ReadAll(unzipped)
	for err == nil && len(all) > 0 {
		var rest []byte
		rest, err = msgp.Skip(all)
		batches, all = append(batches, all[:len(all)-len(rest)]), rest
	}
	return batches, err
}

// Read is [ReadFile] for a test.
func Read(tb testing.TB, path string) [][]byte {
	tb.Helper()
	batches, err := ReadFile(path)
	require.NoError(tb, err)
	return batches
}

// Recording is a whole stream, and what vLLM itself counted while it was recorded.
type Recording struct {
	Path            string
	GPUStoredBlocks float64 `json:"gpu_stored_blocks"`
	CPULoadedTokens float64 `json:"cpu_loaded_tokens"`
	// The pools of a hybrid model are not given.
	GPUBlocksAtEnd *float64 `json:"gpu_blocks_at_end"`
	CPUBlocksAtEnd *float64 `json:"cpu_blocks_at_end"`
	// LoadedTokensWith comes from running vLLM again with a CPU tier of so many blocks.
	LoadedTokensWith map[int]float64 `json:"loaded_tokens_with_cpu_blocks"`
}

// Recordings returns the whole streams, by name. They are in the folder kvevents
// beside the one that TIERSTAT_TRACES names; without that, it skips the test.
func Recordings(tb testing.TB) (recordings map[string]Recording) {
	tb.Helper()
	dir := filepath.Join(os.Getenv("TIERSTAT_TRACES"), "..", "kvevents")
	expected, err := os.ReadFile(filepath.Join(dir, "expected.json"))
	if os.Getenv("TIERSTAT_TRACES") == "" || os.IsNotExist(err) {
		tb.Skip("needs whole event streams and their expected.json, in the folder kvevents beside TIERSTAT_TRACES")
	}
	require.NoError(tb, err)
	require.NoError(tb, json.Unmarshal(expected, &recordings))
	for name, r := range recordings {
		r.Path = filepath.Join(dir, name+".msgpack.gz")
		recordings[name] = r
	}
	return recordings
}
