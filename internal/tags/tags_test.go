package tags_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/tags"
)

func slotsOf(s tags.Set) (slots []int) {
	for ; s != 0; s = s.Rest() {
		slots = append(slots, s.First())
	}
	return slots
}

func TestAGroupAgreesWithAnArrayOfTags(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var group tags.Group
	var plain [tags.Slots]tags.Tag
	for range 5000 {
		// Neighbouring tags are the ones that a search can confuse.
		slot, tag := random.IntN(tags.Slots), tags.Of(random.Uint64N(4)+126)
		if plain[slot] == 0 {
			group.Take(slot, tag)
			plain[slot] = tag
		} else {
			group.Release(slot)
			plain[slot] = 0
		}
		var free, taken, alike []int
		for i, own := range plain {
			if own == 0 {
				free = append(free, i)
			} else if taken = append(taken, i); own == tag {
				alike = append(alike, i)
			}
		}
		require.Equal(t, free, slotsOf(group.Free()))
		require.Equal(t, taken, slotsOf(group.Taken()))
		require.Subset(t, slotsOf(group.Matching(tag)), alike)
		require.Subset(t, taken, slotsOf(group.Matching(tag)))
		require.Equal(t, alike == nil, group.Matching(tag) == 0)
	}
}
