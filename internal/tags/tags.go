// Package tags lets a hash table search eight slots at once, with no branch to
// mispredict.
package tags

import "math/bits"

// Slots is how many slots a Group describes.
const Slots = 8

const everyByte, topBits = 0x0101010101010101, 0x8080808080808080

// Tag is seven bits of a hash, under a top bit that marks a slot as taken.
type Tag uint64

// Of returns the tag for the lowest bits of hash.
func Of(hash uint64) Tag { return Tag(hash&0x7f | 0x80) }

// Group has a byte for each slot: its Tag, or zero if it is free.
type Group uint64

// Matching returns the slots that have tag, and rarely another taken one too.
func (g Group) Matching(tag Tag) Set {
	differences := Set(g) ^ Set(tag)*everyByte
	return (differences - everyByte) &^ differences & topBits
}

// Free returns the slots that have no tag.
func (g Group) Free() Set { return Set(^g & topBits) }

// Taken returns the slots that have one.
func (g Group) Taken() Set { return Set(g & topBits) }

// Take gives tag to a slot that is free, or has it already.
func (g *Group) Take(slot int, tag Tag) { *g |= Group(tag) << (8 * slot & 63) }

// Release frees a slot.
func (g *Group) Release(slot int) { *g &^= 0xff << (8 * slot & 63) }

// Set is some of a group's slots. The empty one is zero.
type Set uint64

// First returns the lowest slot, or 0 if there is none.
func (s Set) First() int { return bits.TrailingZeros64(uint64(s)) >> 3 & (Slots - 1) }

// Rest returns the set without its first slot.
func (s Set) Rest() Set { return s & (s - 1) }
