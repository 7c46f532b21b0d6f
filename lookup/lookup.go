// Package lookup names what a scheduler asks a cache tier, and what the tier
// answers.
package lookup

import (
	"strconv"

	"github.com/cespare/xxhash/v2"
)

// Key identifies a chunk. Any value will do, including zero and sequential ids.
type Key = uint64

// KeyOf derives a well-mixed key from a block hash of any length. The same
// bytes give the same key in every process.
func KeyOf(hash []byte) Key {
	return xxhash.Sum64(hash)
}

// Result is a tier's answer about one chunk. The zero Result is not valid.
type Result uint8

const (
	// Miss means that the tier does not have the chunk.
	Miss Result = iota + 1
	// Hit means that the tier has the chunk, ready to read.
	Hit
	// HitPending means that the chunk is still being written. It records nothing.
	HitPending
	// Retry means that the tier does not know yet. The wait until it answers
	// Hit or Miss is the lookup's async delay.
	Retry
)

// String returns "miss", "hit", "hit_pending" or "retry".
func (r Result) String() string {
	switch r {
	case Miss:
		return "miss"
	case Hit:
		return "hit"
	case HitPending:
		return "hit_pending"
	case Retry:
		return "retry"
	}
	return "Result(" + strconv.Itoa(int(r)) + ")"
}
