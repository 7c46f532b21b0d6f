package kvevents_test

import (
	"bytes"
	"math"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tinylib/msgp/msgp"

	"github.com/tierstat/tierstat/internal/testkit/eventtest"
	"github.com/tierstat/tierstat/kvevents"
	"github.com/tierstat/tierstat/metrics"
)

type list = []any

// These follow the classes in SGLang's kv_events.py: signed hashes, an event for
// each page, token pairs for speculative decoding, and later fields of its own.
func TestSGLangsEncoding(t *testing.T) {
	page := func(hash int64, parent any, rest ...any) list {
		return append(list{"BlockStored", list{hash}, parent, list{list{1, 2}, list{2, 3}}, eventtest.BlockTokens, nil}, rest...)
	}
	const a, b, c = -1, math.MinInt64, math.MaxInt64
	salt := map[string]any{"cache_salt": "tenant"}
	o := observer(t, kvevents.Config{},
		eventtest.Encode(1.75e9, list{page(a, nil), page(b, a, "GPU", salt), page(c, int64(b), "GPU", "salt", "session", "adapter", list{})}),
		eventtest.Encode(1.75e9, list{page(a, nil, "CPU_PINNED"), page(c, int64(b), "CPU_PINNED"), page(7, nil, "DISK")}, nil),
		eventtest.Encode(1.75e9, list{list{"BlockRemoved", list{a, int64(b)}}, list{"BlockRemoved", list{int64(c)}, "GPU", "salt"}}, 0, "epoch"),
		eventtest.Encode(1.75e9, list{page(a, nil, "GPU"), page(b, a, "GPU"), page(c, int64(b), "GPU")}),
	)
	assert.Equal(t, figures{
		"computed new": 3, "computed evicted": 1, "computed unused": 1, "loaded 0:primary": 1,
		"holds device": 3, "holds 0:primary": 2, "holds 1:disk": 1,
	}, figuresOf(o.Stats()))
}

func TestAHashIsTheSameInEveryForm(t *testing.T) {
	digest := append(bytes.Repeat([]byte{7}, 24), 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xfe)
	o := play(t, kvevents.Config{},
		stored("GPU", math.MaxUint64-1, math.MaxUint64-1, 0, 300, 1<<20, 5),
		removed("GPU").With("block_hashes", list{digest, -2, 0, []byte{1, 44}, 1 << 20}),
	)
	assert.Equal(t, figures{"computed new": 6, "holds device": 1}, figuresOf(o.Stats()))
}

func TestUnknownTagsAndFieldsAreSkipped(t *testing.T) {
	nested := list{map[string]any{"a": list{1.5, "b", []byte("c"), true, nil, -300, time.Unix(1, 0)}}}
	o := observer(t, kvevents.Config{},
		batch(event{"type": "BlockMoved", "block_hashes": "other", "medium": 5}, stored("GPU", 1).With("future", nested)),
		eventtest.Encode(17, list{list{"BlockMoved", nested}, list{"BlockRemoved", list{}, "GPU", 0, nested}}),
	)
	assert.Equal(t, figures{"computed new": 1, "holds device": 1}, figuresOf(o.Stats()))
}

func TestDecodeGivesTimeAndRank(t *testing.T) {
	var b kvevents.Batch
	require.NoError(t, b.Decode(eventtest.BatchAt(1750000000.25, 3)))
	assert.Equal(t, time.Unix(1750000000, 250e6), b.Time())
	assert.Equal(t, 3, b.Rank())
	require.NoError(t, b.Decode(eventtest.Encode(1.0, list{})))
	assert.Zero(t, b.Rank())
}

func TestABadBatchIsALostOneAndQuotesNoToken(t *testing.T) {
	good := stored("GPU", 5, 6)
	whole := eventtest.BatchAt(1.8e9, 0, removed("GPU", 1), good)
	huge := func(lead byte) msgp.Raw { return msgp.Raw{lead, 0xff, 0xff, 0xff, 0xff} }
	bad := [][]byte{
		append(slices.Clone(whole), 0),
		[]byte(`{"events": []}`),
		eventtest.Encode(1.0),
		eventtest.Encode(math.NaN(), list{}),
		eventtest.Encode(1e300, list{}),
		eventtest.Encode(1.0, list{}, -eventtest.TokenID),
		eventtest.Encode(1.0, list{list{}}),
		eventtest.Encode(1.0, list{eventtest.TokenID}),
		eventtest.Encode(1.0, huge(0xdd)),
		batch(good, event{"block_hashes": list{1}}),
		batch(good, event{"type": "BlockRemoved"}),
		batch(good, good.With("block_size", eventtest.TokenID)),
		batch(good, good.With("block_size", -eventtest.TokenID)),
		batch(good, good.With("medium", eventtest.TokenID)),
		batch(good, good.With("medium", string(make([]byte, 65)))),
		batch(good, good.With("block_hashes", list{1.5})),
		batch(good, good.With("block_hashes", huge(0xdd))),
		batch(good, good.With("token_ids", huge(0xdd))),
		batch(good, good.With("medium", huge(0xdb))),
		batch(good, good.With("parent_block_hash", huge(0xc6))),
		batch(good, good.With("future", huge(0xdf))),
		batch(good, good.With("future", msgp.Raw(bytes.Repeat([]byte{0x92}, 1<<20)))),
		batch(good, removed("GPU").With("block_hashes", msgp.Raw(append(msgp.AppendArrayHeader(nil, 3<<20), make([]byte, 3<<20)...)))),
		make([]byte, kvevents.MaxBatchBytes+1),
	}
	for end := range whole {
		bad = append(bad, whole[:end])
	}
	o := play(t, kvevents.Config{}, stored("GPU", 1, 2))
	var start, end runtime.MemStats
	runtime.ReadMemStats(&start)
	for i, payload := range bad {
		err := o.Feed(payload)
		require.Error(t, err, "batch %d", i)
		require.NotErrorIs(t, err, kvevents.ErrLimit)
		require.NotContains(t, err.Error(), strconv.Itoa(eventtest.TokenID))
	}
	runtime.ReadMemStats(&end)
	assert.Less(t, end.TotalAlloc-start.TotalAlloc, uint64(1<<20), "a length field must not decide an allocation")
	assert.Equal(t, figures{"computed new": 2, "incomplete device": 1}, figuresOf(o.Stats()))
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	// Each batch is a new prompt that pushes an old one out of both tiers.
	const blocks, kept = 32, 50
	var batches [][]byte
	for i := range uint64(2000) {
		prompt, old := span(i*blocks, (i+1)*blocks-1), span((i+2000-kept)%2000*blocks, ((i+2000-kept)%2000+1)*blocks-1)
		batches = append(batches, batch(
			removed("GPU", old...), stored("GPU").With("block_hashes", prompt).With("token_ids", span(1, eventtest.BlockTokens)),
			removed("CPU", old...), offloaded("CPU").With("block_hashes", prompt),
		))
	}
	o := observer(t, kvevents.Config{CurveBlocks: []int{1000}}, slices.Repeat(batches, 3)...)
	next := 0
	assert.Zero(t, testing.AllocsPerRun(1000, func() {
		_ = o.Feed(batches[next])
		next++
	}))
	assert.Equal(t, float64(blocks*kept), o.Stats().Value(metrics.TierChunks, primary))
}

// The tables are seeded at random, so fuzz with -fuzzminimizetime 0: minimizing never settles.
func FuzzFeed(f *testing.F) {
	f.Add(batch(stored("GPU", 1, 2, 3, 4), offloaded("CPU", 2, 4), offloaded("FS", 4)), batch(eventtest.Cleared, stored("GPU", 1, 2), removed("CPU", 4)))
	f.Add(batch(removed("CPU", 9), stored("GPU", 1, 2, 3).After(3), offloaded("CPU", 3)), batch(inGroup(stored("CPU", 1, 2), 1, "full_attention")))
	f.Add(eventtest.Encode(1.0, list{list{"BlockStored", list{-1, []byte("digest")}, nil, list{1}, 1, nil, "DISK"}}), eventtest.Encode(2, list{list{"AllBlocksCleared"}}, 1))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		o := observer(t, kvevents.Config{MaxBlocks: 64, CurveBlocks: []int{8}, TokenBytes: 1})
		for i, payload := range [][]byte{first, second, first, second, first} {
			if i == 3 {
				o.Missed()
			}
			if o.Feed(payload) == nil {
				rest, err := msgp.Skip(payload)
				require.NoError(t, err, "it took what is not msgpack")
				require.Empty(t, rest)
			}
		}
		stats := o.Stats()
		require.LessOrEqual(t, stats.Value(metrics.TierChunks), 64.0)
		require.LessOrEqual(t, stats.Value(metrics.ComputedChunks), stats.Value(metrics.RequestedChunks))
	})
}

func TestOnlyABatchThatNeedsNoEarlierOneCouldBeFirst(t *testing.T) {
	var b kvevents.Batch
	for _, name := range []string{"offload", "hybrid", "sglang-paged"} {
		for i, payload := range cut(t, name)[:2] {
			require.NoError(t, b.Decode(payload))
			assert.Equal(t, i == 0, b.CouldBeFirst(), "batch %d of %s", i, name)
		}
	}
}

// Events that differ only in their hash are read by comparing their bytes.
func TestARowOfEventsEndsWhereOneDiffers(t *testing.T) {
	const a, b, c, d = 1 << 60, 1<<60 + 1, 1<<60 + 2, 1<<60 + 3
	remove := func(hash uint64, medium string) list { return list{"BlockRemoved", list{hash}, medium} }
	o := observer(t, kvevents.Config{}, batch(stored("GPU", a, b, c, d, 5), offloaded("CPU", a, b, c, d, 5)),
		eventtest.Encode(1.75e9, list{remove(a, "GPU"), remove(b, "GPU"), remove(c, "CPU"), remove(5, "CPU"), remove(d, "CPU")}, nil, remove(a, "CPU")),
		eventtest.Encode(1.75e9, list{remove(c, "GPU")}, nil), eventtest.Encode(1.75e9, list{remove(d, "GPU"), remove(5, "GPU")}))
	assert.Equal(t, figures{"computed new": 5, "holds 0:primary": 2}, figuresOf(o.Stats()))
}
