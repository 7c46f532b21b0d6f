package sample

import (
	"math/bits"
	"math/rand/v2"

	"github.com/tierstat/tierstat/internal/tags"
)

// MaxRows is the most rows that an Index has.
const MaxRows = 1 << 16

// Index finds the row of a hash in a table that only grows at its end. It never
// deletes: when the table is full, its owner chooses the rows to keep and calls
// Rebuild. The zero Index has no room.
type Index struct {
	// Hashes has the hash of each row. Its capacity is the table's.
	Hashes []uint64
	groups []group
	shift  uint8
	// seed is random, so that no prompt can be chosen to collide. No result depends on it.
	seed uint64
}

// A group is eight slots that are searched at once. It is at most half full on
// average, so a search nearly always ends in the first, which the CPU predicts.
type group struct {
	tags tags.Group
	rows [tags.Slots]uint16
}

func (x *Index) locate(hash uint64) (group uint, tag tags.Tag) {
	spread := hash * x.seed
	return uint(spread >> (x.shift % 64)), tags.Of(spread >> 32)
}

// Slot is where a hash is, or would go.
type Slot struct {
	group *group
	way   int
	tag   tags.Tag
}

// Find returns the row of hash, or -1. The index has been built.
func (x *Index) Find(hash uint64) (row int, slot Slot) {
	i, tag := x.locate(hash)
	for ; ; i++ {
		g := &x.groups[i&uint(len(x.groups)-1)]
		for alike := g.tags.Matching(tag); alike != 0; alike = alike.Rest() {
			if way := alike.First(); x.Hashes[g.rows[way]] == hash {
				return int(g.rows[way]), Slot{g, way, tag}
			}
		}
		if free := g.tags.Free(); free != 0 {
			return -1, Slot{g, free.First(), tag}
		}
	}
}

// Set makes the hash that was just looked for lead to row.
func (s Slot) Set(row int) {
	s.group.tags.Take(s.way, s.tag)
	s.group.rows[s.way&(tags.Slots-1)] = uint16(row)
}

// Prefetch loads the first group of hash. Doing so for many hashes in a row
// overlaps their cache misses. The caller keeps the result, or the load is dropped.
func (x *Index) Prefetch(hash uint64) uint64 {
	i, _ := x.locate(hash)
	g := &x.groups[i]
	return uint64(g.tags) + uint64(g.rows[tags.Slots-1]) // A group may lie in two cache lines.
}

// Rebuild indexes Hashes, which are distinct, and makes room for so many rows in all.
func (x *Index) Rebuild(rows int) {
	if rows == cap(x.Hashes) {
		clear(x.groups)
	} else {
		log := bits.Len(uint(rows-1) / 4)
		x.Hashes = append(make([]uint64, 0, rows), x.Hashes...)
		x.groups, x.shift, x.seed = make([]group, 1<<log), uint8(64-log), rand.Uint64()|1
	}
	groups, mask := x.groups, uint(len(x.groups)-1)
	for row, hash := range x.Hashes {
		i, tag := x.locate(hash)
		for groups[i&mask].tags.Free() == 0 {
			i++
		}
		g := &groups[i&mask]
		Slot{g, g.tags.Free().First(), tag}.Set(row)
	}
}
