package capacity

import "math/bits"

const (
	ways      = 8
	stampBits = 19 // enough for maxSample × stampsPerKey
	stampMask = 1<<stampBits - 1
)

// index maps a well-mixed key to its latest stamp. Each bucket keeps its eight
// latest keys and drops older ones, so there is no probing and no deleting.
// With at most two cached keys to a bucket on average, about one in a thousand
// is dropped a little early; and since only 21 more bits of a key are stored,
// a few in a million are mistaken for another. Both are far below sampling error.
type index []bucket

// A bucket is ordered by last use, latest first.
type bucket struct {
	tags    uint64       // a byte of each key
	entries [ways]uint32 // the rest of the key, above its stamp
}

func newIndex(keys uint32) index { return make(index, min(1<<bits.Len32(keys-1), maxSample/2)) }

// Sampling looks at a hash's top bits, so the index takes its own from the bottom.
func (x index) bucket(hash uint64) *bucket { return &x[hash>>8&uint64(len(x)-1)] }

// prefetch loads both ends of the keys' buckets, so that their cache misses
// overlap. In swap, mispredicted branches would put them one after another.
func (x index) prefetch(hashes []uint64) (loaded uint32) {
	for _, hash := range hashes {
		b := x.bucket(hash)
		loaded += uint32(b.tags) + b.entries[ways-1]
	}
	return loaded
}

// swap gives the key a new stamp, and returns its last one, or zero.
func (x index) swap(hash uint64, next stamp) (last stamp) {
	const everyByte, topBits = 0x0101010101010101, 0x8080808080808080
	b, tag, rest := x.bucket(hash), hash&0xff, uint32(hash>>3)&^stampMask
	differences := b.tags ^ tag*everyByte
	for found := (differences - everyByte) &^ differences & topBits; found != 0; found &= found - 1 {
		way := bits.TrailingZeros64(found) / 8 % ways
		if entry := b.entries[way]; entry&^stampMask == rest && uint8(differences>>(8*way)) == 0 {
			for ; way > 0; way-- {
				b.entries[way] = b.entries[way-1]
			}
			moved := found ^ (found - 1)
			b.tags, b.entries[0] = b.tags&^moved|b.tags<<8&moved|tag, rest|next
			return entry & stampMask
		}
	}
	e := &b.entries
	b.tags, e[0], e[1], e[2], e[3], e[4], e[5], e[6], e[7] = b.tags<<8|tag, rest|next, e[0], e[1], e[2], e[3], e[4], e[5], e[6]
	return 0
}

// restamp maps the stamps from oldest on, and forgets the others.
func (x index) restamp(oldest stamp, renumbered func(stamp) stamp) {
	for i := range x {
		entries := &x[i].entries
		for way, entry := range entries {
			if entry&stampMask < oldest {
				clear(entries[way:])
				break
			}
			entries[way] = entry&^stampMask | renumbered(entry&stampMask)
		}
	}
}
