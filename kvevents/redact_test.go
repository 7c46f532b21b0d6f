package kvevents_test

import (
	"bytes"
	"encoding/binary"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tinylib/msgp/msgp"

	"github.com/tierstat/tierstat/internal/testkit/eventtest"
	"github.com/tierstat/tierstat/kvevents"
	"github.com/tierstat/tierstat/metrics"
)

func redacted(tb testing.TB, batches [][]byte) (rewritten [][]byte) {
	tb.Helper()
	var redactor kvevents.Redactor
	var b kvevents.Batch
	for _, payload := range batches {
		require.NoError(tb, b.Decode(payload))
		rewritten = append(rewritten, redactor.Append(nil, &b))
	}
	return rewritten
}

func TestARedactedStreamCountsTheSame(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.msgpack.gz")
	require.NoError(t, err)
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.Contains(path, "round-robin") }) {
		batches := eventtest.Read(t, path)
		want, got := observer(t, kvevents.Config{}, batches...), observer(t, kvevents.Config{}, redacted(t, batches)...)
		if !strings.Contains(path, "-p1-") {
			assert.Equal(t, want.String(), got.String(), path)
		}
		// Scrambled hashes give another sample, but the same exact figures.
		for _, m := range []metrics.Metric{metrics.CachedTokens, metrics.ComputedChunks, metrics.StoredChunks, metrics.LostChunks, metrics.TierChunks} {
			assert.Equal(t, want.Stats().Value(m), got.Stats().Value(m), "%s of %s", m, path)
		}
		assert.Equal(t, want.Stats().Value(metrics.EngineKind, "sglang"), got.Stats().Value(metrics.EngineKind, "sglang"), path)
	}
}

func TestARedactedBatchKeepsItsTimeAndRankButNoText(t *testing.T) {
	const hash = 0x1122334455667788
	for blockTokens, keepsHash := range map[int]bool{16: true, 1: false} {
		store := stored("GPU", hash).With("block_size", blockTokens).With("lora_name", "secret").With("extra_keys", list{list{"secret"}})
		payload := redacted(t, [][]byte{eventtest.BatchAt(1750000000.25, 3, store, store.With("medium", "CPU"))})[0]
		assert.NotContains(t, string(payload), "secret")
		assert.False(t, bytes.Contains(payload, msgp.AppendUint32(nil, eventtest.TokenID)[1:]))
		assert.Equal(t, keepsHash, bytes.Contains(payload, binary.BigEndian.AppendUint64(nil, hash)))
		var b kvevents.Batch
		require.NoError(t, b.Decode(payload))
		assert.Equal(t, int64(1750000000250), b.Time().UnixMilli())
		assert.Equal(t, 3, b.Rank())
	}
}
