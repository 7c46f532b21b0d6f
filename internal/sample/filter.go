package sample

import "sync/atomic"

// FilterSlots is how many keys a Filter has room for. They fit in a core's fastest cache.
const FilterSlots = 1 << 12

// Filter is a set of hashes in which each has one slot, and pushes out the one that
// was there. It is read with no lock held. It mistakes one hash in 2^31 for a member.
type Filter [FilterSlots]atomic.Uint32

// FilterSlot returns the slot of a hash. It uses none of the bits that choose a sample.
func FilterSlot(hash uint64) uint { return uint(hash>>20) % FilterSlots }

func filterTag(hash uint64) uint32 { return uint32(hash>>32) | 1 }

// Has reports whether hash is in the set.
func (f *Filter) Has(hash uint64) bool { return f[FilterSlot(hash)].Load() == filterTag(hash) }

// next returns the first place from a given one whose hash is in the set or within limit.
// It stands apart so that its few variables stay in registers.
//
//go:noinline
func (f *Filter) next(keys []uint64, from int, limit uint64) int {
	_ = f[0].Load()
	for i := uint(from); i < uint(len(keys)); i++ {
		if hash := Hash(keys[i]); hash <= limit || f.Has(hash) {
			return int(i)
		}
	}
	return len(keys)
}

// Put adds hash to the set.
func (f *Filter) Put(hash uint64) { f[FilterSlot(hash)].Store(filterTag(hash)) }
