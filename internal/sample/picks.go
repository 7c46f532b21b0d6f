// Package sample chooses keys by hash, for the estimates that cannot afford to
// follow every key.
//
// A sample with shift s holds one key in 2^s, and lies inside every sample with
// a smaller shift. A key is in or out for good, so its whole history is seen.
package sample

import (
	"iter"
	"math"
	"math/bits"
)

// MaxShift is the coarsest sample. It keeps a key's weight within 32 bits.
const MaxShift = 30

// Hash is one-to-one, so a hash can stand for its key. It is unseeded, so that
// the same requests always give the same counts. The constants are SplitMix64's.
func Hash(key uint64) uint64 {
	h := key + 0x9e3779b97f4a7c15
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	return (h ^ h>>27) * 0x94d049bb133111eb
}

// Limit returns the largest hash in the sample with this shift.
func Limit(shift uint32) uint64 { return math.MaxUint64 >> (shift % 64) }

// Outside is 1 if hash is above limit, and otherwise 0. A branch on that would
// often be mispredicted.
func Outside(hash, limit uint64) uint64 {
	_, above := bits.Sub64(limit, hash, 0)
	return above
}

// Picks marks the keys of one call that are in a sample. Callers make it before
// they take a lock, and then visit only the marked keys.
type Picks struct {
	keys  []uint64
	marks []uint64 // a bit per key
	found found
}

// found is what kinds of key are marked.
type found uint8

const (
	inSample found = 1 << iota
	inFilter
)

// Room returns zeroed memory for Pick. It is inlined, so all but the largest is on the
// caller's stack.
func Room(keys int) []uint64 {
	if keys <= 8*64 {
		return make([]uint64, 8)
	}
	if keys <= 256*64 {
		return make([]uint64, 256)
	}
	return make([]uint64, (keys+63)/64)
}

// Pick marks the keys that are in the sample with this shift, and those that filter has if
// it is not nil. It is small enough to inline, which spares copying the result.
func Pick(keys []uint64, shift uint32, filter *Filter, room []uint64) Picks {
	return Picks{keys, room, markAll(keys, shift, filter, room)}
}

func markAll(keys []uint64, shift uint32, filter *Filter, marks []uint64) (f found) {
	limit := Limit(shift)
	if filter == nil {
		all := uint64(0)
		for w := range (len(keys) + 63) / 64 {
			marks[w] = mark(keys[w*64:min(len(keys), w*64+64)], limit)
			all |= marks[w]
		}
		return found(min(all, 1))
	}
	// A filter comes with a sample so coarse that a branch for each key is nearly always predicted.
	for i := filter.next(keys, 0, limit); i < len(keys); i = filter.next(keys, i+1, limit) {
		marks[uint(i)/64] |= 1 << (uint(i) % 64)
		f |= inSample << Outside(Hash(keys[i]), limit)
	}
	return f
}

func mark(keys []uint64, limit uint64) uint64 {
	var skipped uint64
	for _, key := range keys {
		skipped, _ = bits.Add64(skipped, skipped, Outside(Hash(key), limit))
	}
	return bits.Reverse64(^skipped) >> (uint(64-len(keys)) % 64)
}

// Narrow unmarks the keys that are not in the sample with this shift.
func (p *Picks) Narrow(shift uint32) {
	if !p.Any() {
		return
	}
	limit, all := Limit(shift), uint64(0)
	for w, marks := range p.marks[:(len(p.keys)+63)/64] {
		for left := marks; left != 0; left &= left - 1 {
			marks ^= left & -left & -Outside(Hash(p.keys[w*64+bits.TrailingZeros64(left)]), limit)
		}
		p.marks[w], all = marks, all|marks
	}
	p.found = found(min(all, 1))
}

// Len returns the number of keys, picked or not.
func (p *Picks) Len() int { return len(p.keys) }

// Any reports whether a key was picked.
func (p *Picks) Any() bool { return p.found != 0 }

// AnySampled reports whether a key was picked for being in the sample.
func (p *Picks) AnySampled() bool { return p.found&inSample != 0 }

// All yields the place and hash of each picked key, in order.
func (p *Picks) All() iter.Seq2[int, uint64] { return p.Between(0, len(p.keys)) }

// Between is All for the places from one up to, but not at, another.
func (p *Picks) Between(from, to int) iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		for first, skip := uint(from)&^63, uint(from)%64; first < uint(to); first, skip = first+64, 0 {
			for marks := p.marks[first/64] >> skip << skip; marks != 0; marks &= marks - 1 {
				place := int(first) + bits.TrailingZeros64(marks)
				if place >= to || !yield(place, Hash(p.keys[place])) {
					return
				}
			}
		}
	}
}
