package keyset

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tierstat/tierstat/lookup"
)

func TestASetBehavesLikeAMap(t *testing.T) {
	pool := NewPool(new(Reserve))
	rapid.Check(t, func(t *rapid.T) {
		set, model := pool.NewSet(), map[lookup.Key]int64{}
		run := func(t *rapid.T) (keys []lookup.Key) {
			first, stride := rapid.Uint64Range(0, 500).Draw(t, "first"), rapid.SampledFrom([]uint64{0, 1, 1 << 50, math.MaxUint64}).Draw(t, "stride")
			for i := range rapid.Uint64Range(0, 300).Draw(t, "keys") {
				keys = append(keys, first+i*stride)
			}
			return keys
		}
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				for i, key := range run(t) {
					want, had := model[key]
					place, added := set.Place(key)
					if added {
						set.Values()[place], model[key], want = int64(i), int64(i), int64(i)
					}
					if got := set.Values()[place]; added == had || got != want {
						t.Fatalf("key %d: added %v with %d; had %v with %d", key, added, got, had, want)
					}
				}
			},
			"reset": func(*rapid.T) {
				set.Reset()
				clear(model)
			},
			"copy": func(*rapid.T) {
				copied := pool.NewSet()
				copied.CopyFrom(&set)
				set.giveBack()
				set = copied
			},
			"": func(t *rapid.T) { require.Len(t, model, set.Len()) },
		})
	})
}

func TestASetForgetsItsKeysWhenItsCounterStartsOver(t *testing.T) {
	set := NewPool(new(Reserve)).NewSet()
	add(&set, 0)
	set.Reset()
	set.base = math.MaxInt32 - MaxKeys - 5
	for range 10 {
		require.True(t, add(&set, 1))
		require.True(t, add(&set, 2))
		require.False(t, add(&set, 1))
		set.Reset()
	}
	require.Less(t, set.base, uint32(100))
}

func TestATinySetDoesNotInheritAHugeTable(t *testing.T) {
	set := NewPool(new(Reserve)).NewSet()
	for key := range lookup.Key(100_000) {
		add(&set, key)
	}
	set.Reset()
	add(&set, 1)
	require.Len(t, set.keys, 1<<minClass)
}

func TestPatternedKeysSpreadOverTheTable(t *testing.T) {
	for seed := range uint64(5) {
		for shift := range 52 {
			set := (&Pool{seed: seed * 0x1234567deadbeef, reserve: new(Reserve)}).NewSet()
			for n := range uint64(4000) {
				add(&set, n<<shift)
			}
			displaced := 0
			for _, key := range set.keys[:set.len] {
				for i := set.hash(key); &set.slots[i%uint(len(set.slots))] != set.Slot(key); i++ {
					displaced++
				}
			}
			require.Less(t, displaced, set.Len(), "over one extra probe a key: seed %d, keys n<<%d", seed, shift)
		}
	}
}

func add(s *Set, key lookup.Key) bool {
	_, added := s.Place(key)
	return added
}
