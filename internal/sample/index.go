package sample

import (
	"math/bits"
	"math/rand/v2"
)

// MaxRows is the most rows that an Index has.
const MaxRows = 1 << 16

// Index finds the row of a hash in a table that only grows at its end. It never
// deletes: when the table is full, its owner chooses the rows to keep and calls
// Rebuild. The zero Index has no room.
type Index struct {
	// Hashes has the hash of each row. Its capacity is the table's.
	Hashes []uint64
	// slots is open-addressed. Each holds a row below a tag of its hash, or zero.
	slots []uint32
	shift uint8
	// seed is random, so that no prompt can be chosen to collide. No result depends on it.
	seed uint64
}

const rowMask = MaxRows - 1

func (x *Index) locate(hash uint64) (slot uint, tag uint32) {
	spread := hash * x.seed
	return uint(spread >> (x.shift % 64)), uint32(spread>>15)&^rowMask | MaxRows
}

// Slot is where a hash is, or would go.
type Slot struct {
	at  *uint32
	tag uint32
}

// Find returns the row of hash, or -1. The index has been built.
func (x *Index) Find(hash uint64) (row int, slot Slot) {
	i, tag := x.locate(hash)
	for ; ; i++ {
		at := &x.slots[i&uint(len(x.slots)-1)]
		if *at == 0 {
			return -1, Slot{at, tag}
		}
		if row := *at ^ tag; row <= rowMask && x.Hashes[row] == hash {
			return int(row), Slot{at, tag}
		}
	}
}

// Prefetch loads the first slot of hash. Doing so for many hashes in a row
// overlaps their cache misses. The caller keeps the result, or the load is dropped.
func (x *Index) Prefetch(hash uint64) uint32 {
	i, _ := x.locate(hash)
	return x.slots[i]
}

// Set makes the hash that was just looked for lead to row.
func (s Slot) Set(row int) { *s.at = s.tag | uint32(row) }

// Rebuild indexes Hashes, which are distinct, and makes room for so many rows in all.
func (x *Index) Rebuild(rows int) {
	if rows == cap(x.Hashes) {
		clear(x.slots)
	} else {
		log := bits.Len(uint(2*rows - 1))
		x.Hashes = append(make([]uint64, 0, rows), x.Hashes...)
		x.slots, x.shift, x.seed = make([]uint32, 1<<log), uint8(64-log), rand.Uint64()|1
	}
	slots, mask := x.slots, uint(len(x.slots)-1)
	for row, hash := range x.Hashes {
		i, tag := x.locate(hash)
		for slots[i&mask] != 0 {
			i++
		}
		slots[i&mask] = tag | uint32(row)
	}
}
