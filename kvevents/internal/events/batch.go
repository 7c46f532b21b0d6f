// Package events decodes the batches of KV events that vLLM and SGLang publish,
// and encodes them again without token ids. It knows nothing of what they mean.
package events

import (
	"strings"
	"time"
)

// MaxBatchBytes is the size of the largest batch that is decoded.
const MaxBatchBytes = 64 << 20

// MaxMedia is the most media that a batch may name.
const MaxMedia = 64

// Batch is one message of an engine. Decoding into it again reuses its memory.
type Batch struct {
	Time   time.Time
	Rank   int
	Events []Event
	// SGLang is whether the batch has a sign of that engine: signed hashes, or its name for RAM.
	SGLang bool

	hashes []uint64 // of all events, in order
	media  []Medium
}

// Action is what an event announces.
type Action uint8

// The actions. Events of any other are left out of a batch.
const (
	unknownAction Action = iota
	Stored
	Removed
	Cleared
)

// NoGroup is the group of an event that names none.
const NoGroup = -1

// Event is one event, or a row of them that differ only in their blocks.
// Engines often send an event for each block.
type Event struct {
	// Parent is the block before the first, if HasParent.
	Parent     uint64
	first, end int32 // in Batch.hashes
	// Width is how many hashes the first event of the row has. Below the GPU, every one has so many.
	Width       int32
	BlockTokens int32
	Group       int32
	// Opening is a digest of the text of a prompt's first block on the GPU, or zero.
	Opening   uint32
	Action    Action
	Medium    uint8 // for Batch.Medium
	HasParent bool
	HasTokens bool
	// FullAttention is whether the event says that its group keeps every block of a prompt.
	FullAttention bool
}

// Medium is where blocks are kept.
type Medium struct {
	// Name is as the engine spells it.
	Name string
	// GPU and RAM are false for storage.
	GPU, RAM bool
	sglang   bool
}

func mediumNamed(name string) Medium {
	pinned := strings.EqualFold(name, "CPU_PINNED")
	return Medium{Name: name, GPU: name == "" || strings.EqualFold(name, "GPU"), RAM: pinned || strings.EqualFold(name, "CPU"), sglang: pinned}
}

// Hashes returns an event's blocks. The caller does not change them.
func (b *Batch) Hashes(e *Event) []uint64 { return b.hashes[e.first:e.end] }

// Medium returns an event's medium.
func (b *Batch) Medium(e *Event) *Medium { return &b.media[e.Medium] }

// StoresOnGPU reports whether an event is a store on the GPU.
func (b *Batch) StoresOnGPU(e *Event) bool { return e.Action == Stored && b.Medium(e).GPU }

// BlockTokens returns the size of the largest blocks that the batch stores on the GPU, or 0.
func (b *Batch) BlockTokens() (tokens int32) {
	for i := range b.Events {
		if e := &b.Events[i]; b.StoresOnGPU(e) {
			tokens = max(tokens, e.BlockTokens)
		}
	}
	return tokens
}

// add appends an event, or joins it to the row before it.
func (b *Batch) add(e *Event) {
	if n := len(b.Events); n > 0 && b.continues(&b.Events[n-1], e) {
		b.Events[n-1].end = e.end
	} else {
		b.Events = append(b.Events, *e)
	}
}

func (b *Batch) continues(row, e *Event) bool {
	switch {
	case e.Action != row.Action || e.Action == Cleared || e.Medium != row.Medium || e.Group != row.Group || e.first != row.end:
		return false
	case e.Action == Removed:
		return true
	case e.Width != row.Width || e.BlockTokens != row.BlockTokens || e.HasTokens != row.HasTokens || e.FullAttention != row.FullAttention:
		return false
	}
	// vLLM sends a lower tier's stores in no order. SGLang sends a prompt's blocks one by one.
	return !b.Medium(e).GPU || e.Width == 1 && e.HasParent && e.Parent == b.hashes[row.end-1]
}

// keptItems is the most room that a buffer keeps for the next batch.
const keptItems = 1 << 16

// Emptied returns buffer with no items, and without the room that one huge batch needed.
func Emptied[T any](buffer []T) []T {
	if cap(buffer) > keptItems {
		return nil
	}
	return buffer[:0]
}
