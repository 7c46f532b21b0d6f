package mirror

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTableAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var got table[int]
	want := map[uint64]int{}
	// The last range takes the table past the size from which it fills up further.
	for _, hashes := range []uint64{500, 20_000} {
		for range 6 * hashes {
			hash := random.Uint64N(hashes) << (20 * random.UintN(3))
			if random.IntN(4) > 0 {
				*got.put(hash)++
				want[hash]++
			} else {
				got.delete(hash)
				delete(want, hash)
			}
		}
		all := map[uint64]int{}
		for slot := range got.all() {
			hash := got.slots[slot].hash
			all[hash] = *got.find(hash)
		}
		require.Equal(t, want, all)
		require.Equal(t, len(want), got.len)
	}
	require.Greater(t, len(got.buckets), sparseBuckets)
}
