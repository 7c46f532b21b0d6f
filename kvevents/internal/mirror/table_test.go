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
	for _, hashes := range []uint64{50, 5000} {
		for range 6 * hashes {
			hash := random.Uint64N(hashes) << (20 * random.UintN(3))
			if n := random.IntN(4); n == 1 {
				slots := got.searchAll([]uint64{hash + 1, hash, hash}, true, nil)
				require.Equal(t, slots[1], slots[2])
				require.Equal(t, slots, got.searchAll([]uint64{hash + 1, hash, hash}, false, nil))
				got.slots[slots[0]].value++
				got.slots[slots[1]].value++
				want[hash+1]++
				want[hash]++
			} else if n > 0 {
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
}
