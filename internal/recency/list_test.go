package recency_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/recency"
)

func TestAListAgreesWithASlice(t *testing.T) {
	for seed := range uint64(10) {
		random, list := rand.New(rand.NewPCG(seed, 1)), recency.New(int(seed))
		var oldestFirst []uint64
		for range 2000 {
			key := random.Uint64N(1<<seed) << 32
			at := slices.Index(oldestFirst, key)
			switch luck := random.IntN(8); {
			case luck == 0 && len(oldestFirst) > 0:
				require.EqualValues(t, oldestFirst[0]>>32, list.DropOldest())
				oldestFirst = oldestFirst[1:]
			case luck > 2 && at < 0:
				list.Push(key, uint32(key>>32))
				oldestFirst = append(oldestFirst, key)
			default:
				tag, found := list.Take(key)
				if require.Equal(t, at >= 0, found); found {
					require.EqualValues(t, key>>32, tag)
					oldestFirst = slices.Delete(oldestFirst, at, at+1)
				}
			}
			require.Equal(t, len(oldestFirst), list.Len())
		}
	}
}
