package eventtest

import (
	"maps"

	"github.com/tinylib/msgp/msgp"
)

// BlockTokens is the block size in recordings and in the events that are built here.
const BlockTokens = 16

// TokenID is every token in the events that are built here. No output may contain it.
const TokenID = 987654321

// Event is an event as newer vLLM sends it. Its keys are encoded in random order.
type Event map[string]any

// Cleared is the event of a reset.
var Cleared = Event{"type": "AllBlocksCleared"}

// Stored is a store that lists its blocks, at the start of a prompt.
func Stored(medium string, hashes ...uint64) Event {
	tokens := make([]int, BlockTokens*len(hashes))
	for i := range tokens {
		tokens[i] = TokenID
	}
	return Event{
		"type": "BlockStored", "block_hashes": hashes, "parent_block_hash": nil, "token_ids": tokens,
		"block_size": BlockTokens, "lora_id": nil, "medium": medium,
	}
}

// Offloaded is a store as vLLM's connector announces it by default: with nothing but the hash of each chunk's last block.
func Offloaded(medium string, hashes ...uint64) Event {
	return Stored(medium, hashes...).With("token_ids", []int{}).With("block_size", 0)
}

// Removed is a removal.
func Removed(medium string, hashes ...uint64) Event {
	return Event{"type": "BlockRemoved", "block_hashes": hashes, "medium": medium}
}

// With returns a copy with one field changed.
func (e Event) With(key string, value any) Event {
	e = maps.Clone(e)
	e[key] = value
	return e
}

// After returns a copy that continues a prompt.
func (e Event) After(parent uint64) Event { return e.With("parent_block_hash", parent) }

// Batch encodes events of rank 0, at a fixed time.
func Batch(events ...Event) []byte { return BatchAt(1.75e9, 0, events...) }

// BatchAt encodes events.
func BatchAt(seconds float64, rank int, events ...Event) []byte {
	list := make([]any, len(events))
	for i, e := range events {
		list[i] = map[string]any(e)
	}
	return Encode(seconds, list, rank)
}

// Encode returns a msgpack array of any values.
func Encode(values ...any) []byte {
	encoded, err := msgp.AppendIntf(nil, values)
	if err != nil {
		panic(err)
	}
	return encoded
}

// Span returns the hashes from first to last.
func Span(first, last uint64) (hashes []uint64) {
	for hash := first; hash <= last; hash++ {
		hashes = append(hashes, hash)
	}
	return hashes
}
