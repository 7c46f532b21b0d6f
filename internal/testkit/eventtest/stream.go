// Package eventtest gives tests recorded streams of KV events, and builds batches by hand.
package eventtest

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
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

// Recording is a whole stream, and what the engine itself counted while it was recorded.
// For a fleet, it is the sum of its Engines.
type Recording struct {
	Path            string
	BlockTokens     float64 `json:"block_tokens"`
	PromptTokens    float64 `json:"prompt_tokens"`
	GPUHitTokens    float64 `json:"gpu_hit_tokens"`
	GPUStoredBlocks float64 `json:"gpu_stored_blocks"`
	// CPULoadedTokens came from any lower tier, and StorageLoadedTokens are those of them from storage.
	CPULoadedTokens     float64 `json:"cpu_loaded_tokens"`
	StorageLoadedTokens float64 `json:"storage_loaded_tokens"`
	CPUBlocks           int     `json:"cpu_blocks"`
	// The pools of a hybrid model are not given.
	GPUBlocksAtEnd *float64 `json:"gpu_blocks_at_end"`
	CPUBlocksAtEnd *float64 `json:"cpu_blocks_at_end"`
	// These come from running the engine again with a CPU tier of so many blocks.
	LoadedTokensWith         map[int]float64 `json:"loaded_tokens_with_cpu_blocks"`
	LoadedTokensWithRAMAlone map[int]float64 `json:"loaded_tokens_with_cpu_blocks_and_no_storage"`

	ComputedBlocks float64 `json:"computed_blocks"`
	HeldElsewhere  float64 `json:"computed_blocks_held_by_another_engine"`
	NewToTheFleet  float64 `json:"computed_blocks_new_to_the_fleet"`
	Engines        []Recording
}

// Recordings returns the whole streams of one vLLM release, by name. They are in the folder
// kvevents beside the one that TIERSTAT_TRACES names; without that, it skips the test.
func Recordings(tb testing.TB) map[string]Recording {
	tb.Helper()
	return RecordingsIn(tb, ".")
}

// RecordingsIn is [Recordings] for a folder in that one: "engines" or "fleets".
func RecordingsIn(tb testing.TB, folder string) (recordings map[string]Recording) {
	tb.Helper()
	dir := filepath.Join(os.Getenv("TIERSTAT_TRACES"), "..", "kvevents", folder)
	expected, err := os.ReadFile(filepath.Join(dir, "expected.json"))
	if os.Getenv("TIERSTAT_TRACES") == "" || os.IsNotExist(err) {
		tb.Skip("needs whole event streams and their expected.json, in the folder kvevents beside TIERSTAT_TRACES")
	}
	require.NoError(tb, err)
	require.NoError(tb, json.Unmarshal(expected, &recordings))
	for name, r := range recordings {
		r.Path, r.BlockTokens = filepath.Join(dir, name+".msgpack.gz"), cmp.Or(r.BlockTokens, BlockTokens)
		for i := range r.Engines {
			r.Engines[i].Path = filepath.Join(dir, fmt.Sprintf("%s-%d.msgpack.gz", name, i))
		}
		recordings[name] = r
	}
	return recordings
}
