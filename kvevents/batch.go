package kvevents

import (
	"fmt"
	"time"

	"github.com/tierstat/tierstat/kvevents/internal/events"
)

// MaxBatchBytes is the size of the largest batch that is decoded.
const MaxBatchBytes = events.MaxBatchBytes

// Batch is one decoded message of an engine. It is for programs that must read
// the rank before they can choose an [Observer]; others call [Observer.Feed].
// The zero Batch is empty, and decoding into one again reuses its memory.
type Batch struct{ decoded events.Batch }

// Decode replaces b with the batch in payload, or empties b and returns an
// error. It keeps no part of payload, and its errors quote none.
func (b *Batch) Decode(payload []byte) error {
	if err := b.decoded.Decode(payload); err != nil {
		return fmt.Errorf("kvevents: %w", err)
	}
	return nil
}

// Time returns when the engine made the batch, by its own clock.
func (b *Batch) Time() time.Time { return b.decoded.Time }

// Rank returns the engine's data-parallel rank, or 0 if the batch names none.
func (b *Batch) Rank() int { return b.decoded.Rank }

// BlockTokens returns the size of the largest blocks that the batch stores on the GPU, or 0 if
// it stores none. With it, a program can choose a fleet before the first store is counted.
func (b *Batch) BlockTokens() int { return int(b.decoded.BlockTokens()) }

// CouldBeFirst reports whether an engine could have begun with this batch: it removes,
// continues or offloads no block that it did not itself store on the GPU. That tells a
// publisher that numbers its batches from 1 from one whose batch 0 was lost.
func (b *Batch) CouldBeFirst() bool {
	stored := map[uint64]bool{}
	for i := range b.decoded.Events {
		e := &b.decoded.Events[i]
		onGPU := b.decoded.StoresOnGPU(e)
		if onGPU && e.HasParent && !stored[e.Parent] {
			return false
		}
		for _, hash := range b.decoded.Hashes(e) {
			if !onGPU && !stored[hash] {
				return false
			}
			stored[hash] = true
		}
	}
	return true
}

// Redactor rewrites one engine's batches for a recording. The zero Redactor is ready to use.
//
// It leaves out token ids, adapters' names and all else that counting does not need. It keeps
// the hashes of blocks, and a 31-bit digest of each prompt's first block. With those, someone
// who can guess a prompt's beginning can confirm the guess. The hash of a block of under 8
// tokens would give them away, so it is scrambled with a key that only this process has.
type Redactor struct{ redactor events.Redactor }

// Append adds b to dst as a msgpack batch that counts as b does. An empty Batch adds nothing.
func (r *Redactor) Append(dst []byte, b *Batch) []byte {
	if b.Time().IsZero() {
		return dst
	}
	return r.redactor.Append(dst, &b.decoded)
}
