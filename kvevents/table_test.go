package kvevents

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTableAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var got table
	want := map[uint64]uint32{}
	for range 50_000 {
		hash := random.Uint64N(500) << (20 * random.UintN(3))
		switch random.IntN(5) {
		case 0, 1:
			if b, isNew := got.put(hash); !isNew {
				b.copies++
			}
			want[hash]++
		case 2, 3:
			require.Equal(t, want[hash] > 0, got.release(hash) != nil)
			if want[hash] = max(1, want[hash]) - 1; want[hash] == 0 {
				delete(want, hash)
			}
		default:
			got.delete(hash)
			delete(want, hash)
		}
		require.Equal(t, len(want), got.len)
	}
	for b := range got.all() {
		require.Equal(t, want[b.hash], got.find(b.hash).copies)
	}
}
