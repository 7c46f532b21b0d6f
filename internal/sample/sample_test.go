package sample_test

import (
	"maps"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/sample"
)

func TestPicksAreTheKeysThatAPlainLoopWouldChoose(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		keys, filter, slots := make([]uint64, random.IntN(1<<random.IntN(11))), new(sample.Filter), map[uint]uint64{}
		for i := range keys {
			if keys[i] = random.Uint64(); random.IntN(20) == 0 {
				hash := sample.Hash(keys[i])
				filter.Put(hash)
				slots[sample.FilterSlot(hash)] = hash
			}
		}
		shift, from := random.Uint32N(8), random.IntN(len(keys)+1)
		to := from + random.IntN(len(keys)-from+1)
		plain := func(shift uint32, match bool, from, to int) map[int]uint64 {
			chosen := map[int]uint64{}
			for place := from; place < to; place++ {
				if hash := sample.Hash(keys[place]); hash>>1>>(63-shift) == 0 || match && slots[sample.FilterSlot(hash)] == hash {
					chosen[place] = hash
				}
			}
			return chosen
		}
		picks := sample.Pick(keys, shift, nil, sample.Room(len(keys)))
		require.Equal(t, plain(shift, false, 0, len(keys)), maps.Collect(picks.All()))
		picks.Narrow(shift + 2)
		require.Equal(t, plain(shift+2, false, from, to), maps.Collect(picks.Between(from, to)))
		require.Equal(t, len(plain(shift+2, false, 0, len(keys))) > 0, picks.Any())

		picks = sample.Pick(keys, shift, filter, sample.Room(len(keys)))
		require.Equal(t, plain(shift, true, 0, len(keys)), maps.Collect(picks.All()))
		require.Equal(t, len(plain(shift, false, 0, len(keys))) > 0, picks.AnySampled())
	}
}

func TestASampleTakesItsShareOfKeysThatFollowAPattern(t *testing.T) {
	const keys, shift = 1 << 16, 5
	for step := range 48 {
		in := 0.0
		for i := range uint64(keys) {
			in += float64(1 - sample.Outside(sample.Hash(i<<step), sample.Limit(shift)))
		}
		require.InDelta(t, keys>>shift, in, 4*math.Sqrt(keys>>shift), "keys that are 2^%d apart", step)
	}
}

func TestAnIndexAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	var index sample.Index
	rows := map[uint64]int{}
	for range 200_000 {
		if n := len(index.Hashes); n == cap(index.Hashes) {
			index.Hashes = index.Hashes[:n-n/(2+random.IntN(9))]
			index.Rebuild(min(max(2*n, 8), sample.MaxRows))
			clear(rows)
			for row, hash := range index.Hashes {
				rows[hash] = row
			}
		}
		hash := sample.Hash(random.Uint64N(150_000))
		row, slot := index.Find(hash)
		want, known := rows[hash]
		if !known {
			want, rows[hash] = -1, len(index.Hashes)
			slot.Set(len(index.Hashes))
			index.Hashes = append(index.Hashes, hash)
		}
		if row != want {
			t.Fatalf("hash %x is in row %d, not %d", hash, want, row)
		}
	}
}
